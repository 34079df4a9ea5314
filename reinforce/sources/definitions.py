"""Describes classes and functions that have no file of their own, such as those of a script or a notebook.

It reads the live objects, so that comments, line numbers and unrelated cells play no part.
"""

import dis
import functools
import inspect
import io
import itertools
import random
import sys
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from reinforce.generators import SEED_LIMIT
from reinforce.isolation.fingerprint import contents, fingerprint
from reinforce.isolation.libraries import is_installed

_LAYOUT_ONLY = ("NOP", "EXTENDED_ARG")
_COLLECTING = ("append", "appendleft", "extend", "add")


class Definition:
    """`digest` covers an object and all that it refers to. `modules` are those in which the rest is defined."""

    def __init__(self, value: Any) -> None:
        self.modules: set[str] = set()
        self.digest = fingerprint(value, look_into=self._contents)

    def _contents(self, value: Any) -> tuple[str, Iterable[Any]]:
        """A label, and the objects inside. Unlike in a plain fingerprint, code counts by what it does."""
        match value:
            case ModuleType():
                self.modules.add(value.__name__)
                return value.__name__, ()
            case type() | FunctionType() if _has_file(value):
                self.modules.add(value.__module__)
                return f"{value.__module__}:{value.__qualname__}", ()
            case FunctionType():
                return repr(instructions(value.__code__)), self._used_by(value)
            case type():
                own = {name: part for name, part in sorted(vars(value).items()) if _is_written(name, part)}
                return "class", (own, *value.__bases__)
            case MethodType():
                return "method", (value.__func__, value.__self__)
            case property():
                return "property", (value.fget, value.fset)
            case functools.cached_property():
                return "cached", (value.func,)
            case set() | frozenset():
                return f"set{len(value)}", sorted(value, key=fingerprint)
            case io.IOBase() if hasattr(value, "name"):
                return f"file {value.name}", ()
            case np.memmap():
                return "mapped", (np.asarray(value),)
            case np.random.Generator() | np.random.RandomState() | random.Random():
                return f"generator{_seed_of(value)}", ()
        if "__wrapped__" in dir(value):  # a static method, a cache, or a function that numba compiles
            return "wrapped", (value.__wrapped__,)
        label, parts = contents(value, ())
        # A class of the script may pickle less than it holds.
        attributes = None if _has_file(type(value)) else getattr(value, "__dict__", None)
        return label, (type(value), attributes, *parts)

    def _used_by(self, function: FunctionType) -> tuple[Any, ...]:
        steps = list(_all_instructions(function.__code__))
        self.modules.update(_imported(steps))
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        # A counter or a log changes as the code runs, which is no change of the code.
        read -= {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        read -= {step.argval for step, following in itertools.pairwise(steps) if following.argval in _COLLECTING}
        used = {name: function.__globals__[name] for name in sorted(read & function.__globals__.keys())}
        bound = list(map(_value_in, function.__closure__ or ()))
        return used, bound, list(function.__defaults__ or ()), function.__kwdefaults__


def instructions(code: CodeType) -> list[Any]:
    """What the code does, without its docstring and its line numbers."""
    kept = [step for step in dis.get_instructions(code) if step.opname not in _LAYOUT_ONLY]
    described: list[Any] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    for step in kept:
        if isinstance(step.argval, CodeType):
            argument: Any = instructions(step.argval)
        elif isinstance(step.argval, frozenset):
            argument = sorted(map(repr, step.argval))
        elif step.opcode in dis.hasjrel:
            argument = sum(other.offset < step.argval for other in kept)
        else:
            argument = repr(step.argval)
        described.append((step.opname, argument))
    return described


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """This one, and those of all that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def _all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for part in code_objects(code):
        yield from dis.get_instructions(part)


def _imported(steps: list[dis.Instruction]) -> Iterator[str]:
    module = ""
    for step in steps:
        if step.opname == "IMPORT_NAME":
            module = step.argval
            yield module
        elif step.opname == "IMPORT_FROM":
            yield f"{module}.{step.argval}"


def _has_file(definition: type | FunctionType) -> bool:
    """Whether it is found by name in a module that can be imported."""
    module = definition.__module__
    if module == "__main__" or module not in sys.modules:
        return False
    is_local = "<locals>" in definition.__qualname__  # the values that it was made with count too
    return not is_local or is_installed(getattr(sys.modules[module], "__file__", None) or "")


def _is_written(name: str, part: Any) -> bool:
    """False for the entries of a class that Python keeps by itself, such as `__doc__`."""
    return inspect.isfunction(part) or not name.startswith(("__", "_abc_"))


def _value_in(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # its variable has no value yet
        return None


def _seed_of(generator: Any) -> int | None:
    """The seed that it was given, if it tells. Its state does not count, as an unseeded one's is new each time."""
    sequence = getattr(getattr(generator, "bit_generator", None), "seed_seq", None)
    seed = getattr(sequence, "entropy", None)
    return seed if isinstance(seed, int) and seed < SEED_LIMIT else None
