"""Describes classes and functions that have no file of their own, such as those of a script or a notebook.

It reads the live objects, so that comments, line numbers and unrelated cells play no part.
"""

import dis
import functools
import hashlib
import inspect
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from reinforce.sources.modules import is_installed

_LAYOUT_ONLY = ("NOP", "EXTENDED_ARG")
_COLLECTING = ("append", "appendleft", "extend", "add")


class Definition:
    """`text` covers an object and all that it refers to. `modules` are those in which the rest is defined."""

    def __init__(self, value: Any) -> None:
        self.modules: set[str] = set()
        self._seen: dict[int, Any] = {}  # holds each object, so that its id is not used again
        self.text = repr(self._describe(value))

    def _describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            return repr(value)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, type | FunctionType) and _has_file(value):
            self.modules.add(value.__module__)
            return f"{value.__module__}:{value.__qualname__}"
        if isinstance(value, tuple):
            return [self._describe(item) for item in value]
        if id(value) in self._seen:
            return "as above"
        self._seen[id(value)] = value
        return self._describe_parts(value)

    def _describe_parts(self, value: Any) -> Any:
        match value:
            case FunctionType():
                return self._function(value)
            case type():
                own = {name: part for name, part in sorted(vars(value).items()) if _is_written(name, part)}
                return self._describe((value.__bases__, own))
            case functools.partial():
                return self._describe((value.func, value.args, value.keywords))
            case MethodType():
                return self._describe((value.__func__, value.__self__))
            case property():
                return self._describe((value.fget, value.fset))
            case functools.cached_property():
                return self._describe(value.func)
            case dict():
                return self._describe(tuple(value.items()))
            case list():
                return self._describe(tuple(value))
            case set() | frozenset():
                return self._describe(tuple(sorted(value, key=_without_addresses)))
            case np.ndarray() if value.dtype != object:
                return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if "__wrapped__" in dir(value):  # a static method, a cache, or a function that numba compiles
            return self._describe(value.__wrapped__)
        if not _has_file(type(value)):
            return self._describe((type(value), getattr(value, "__dict__", None)))
        return self._describe(type(value)), _without_addresses(value)

    def _function(self, function: FunctionType) -> Any:
        steps = list(_all_instructions(function.__code__))
        self.modules.update(_imported(steps))
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        # A counter or a log changes as the code runs, which is no change of the code.
        read -= {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        read -= {step.argval for step, following in itertools.pairwise(steps) if following.argval in _COLLECTING}
        used = {name: function.__globals__[name] for name in sorted(read & function.__globals__.keys())}
        bound = tuple(map(_contents, function.__closure__ or ()))
        return instructions(function.__code__), self._describe(
            (used, bound, function.__defaults__, function.__kwdefaults__)
        )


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
    return not is_local or is_installed(Path(getattr(sys.modules[module], "__file__", None) or ""))


def _is_written(name: str, part: Any) -> bool:
    """False for the entries of a class that Python keeps by itself, such as `__doc__`."""
    return inspect.isfunction(part) or not name.startswith(("__", "_abc_"))


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # its variable has no value yet
        return None


def _without_addresses(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))
