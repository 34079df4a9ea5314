"""A digest of all that an object holds, which is equal in two processes where the contents are."""

import contextlib
import functools
import gc
import hashlib
import logging
import math
import types
import warnings
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_CACHED_FUNCTION = type(functools.cache(len))
# A logger keeps caches, and a mapped file may be huge. MuJoCo's data keeps solver statistics that change no step.
_OPAQUE_TYPES = (logging.Logger, logging.Handler, np.memmap, types.ModuleType)
_OPAQUE_LIBRARIES = ("mujoco.",)
_SEALED = "<sealed>"

LookInto = Callable[[Any], tuple[str, Iterable[Any]]]  # takes the place of `contents`


class TooLarge(Exception):
    """It leads to more objects than the caller is willing to look at."""


def fingerprint(
    root: Any, modules: Collection[str] = (), most_objects: float = math.inf, look_into: LookInto | None = None
) -> str:
    """Functions and classes count by name, and those of these `modules` also by the variables that they hold."""
    digest = hashlib.blake2b(digest_size=12)
    for label, _ in _walk(root, modules, most_objects, look_into):
        digest.update(f"{label};".encode(errors="replace"))
    return digest.hexdigest()


def sealed_objects(root: Any) -> dict[int, Any]:
    """By id, the objects in `root` whose contents no fingerprint can see, such as a physics engine's world."""
    return {id(value): value for label, value in _walk(root, (), math.inf) if label == _SEALED}


def objects_in(root: Any, modules: Collection[str], most_objects: int) -> list[Any]:
    """The objects nearest to `root`, in an order that is the same in any process."""
    found = []
    with contextlib.suppress(TooLarge):
        for _, value in _walk(root, modules, most_objects):
            found.append(value)
    return found


def _walk(
    root: Any, modules: Collection[str], most_objects: float, look_into: LookInto | None = None
) -> Iterator[tuple[str, Any]]:
    """Each object that `root` leads to, after its label."""
    seen: dict[int, tuple[int, Any]] = {}  # it keeps each object alive, so that no id is used twice
    waiting = deque([root])
    with warnings.catch_warnings(action="ignore"):
        while waiting:
            if len(seen) > most_objects:
                raise TooLarge
            value = waiting.popleft()
            if type(value) in _PLAIN or isinstance(value, np.generic):
                label = repr(value) if not isinstance(value, int) else hex(value)
            elif id(value) in seen:
                label = f"@{seen[id(value)][0]}"
            else:
                seen[id(value)] = len(seen), value
                label, parts = look_into(value) if look_into else contents(value, modules)
                waiting.extend(parts)
            yield label, value


def variables(namespace: Any) -> dict[str, Any]:
    """The variables of a module or a class, without those that Python keeps there."""
    return {name: value for name, value in vars(namespace).items() if not name.startswith(("__", "_abc_"))}


def module_of(code: Any) -> str:
    return str(getattr(code, "__module__", ""))  # some classes that are written in C have none


def contents(value: Any, modules: Collection[str]) -> tuple[str, Iterable[Any]]:
    """A label, and the objects inside."""
    kind = type(value)
    if kind in (list, tuple):
        if set(map(type, value)) <= _PLAIN:
            return repr(value), ()
        return f"{kind.__name__}{len(value)}", value
    if kind is dict:
        return "dict", (tuple(value), tuple(value.values()))
    if kind in (set, frozenset):  # their order differs from process to process
        return repr(sorted(fingerprint(member, modules) for member in value)), ()
    if isinstance(value, _OPAQUE_TYPES) or module_of(kind).startswith(_OPAQUE_LIBRARIES):
        return kind.__name__, ()
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return str(value.shape), (value.tolist(),)
        checksum = zlib.crc32(np.ascontiguousarray(value).ravel().view(np.uint8).data)
        return f"{value.dtype.str}{value.shape}{checksum}", ()
    if hasattr(kind, "__torch_function__") and hasattr(kind, "detach"):
        return "tensor", (value.detach().cpu().to_dense().double().numpy(),)
    if isinstance(value, type | types.FunctionType):
        return value.__qualname__, _held_by_code(value) if module_of(value) in modules else ()
    if isinstance(value, classmethod | staticmethod):
        return kind.__name__, (value.__func__,)
    if isinstance(value, _CACHED_FUNCTION):
        return "cache", gc.get_referents(value)  # nothing else shows the results that it holds
    if isinstance(value, types.GeneratorType):
        frame = value.gi_frame
        return "generator", (frame.f_lasti, dict(frame.f_locals), _loop_iterators(value)) if frame else ()
    return _contents_of_object(value)


def _loop_iterators(generator: Any) -> list[Any]:
    """The iterator of a `for` loop in a generator is no local variable, and only the garbage collector sees it."""
    return [held for held in gc.get_referents(generator) if hasattr(type(held), "__next__")]


def _held_by_code(code: Any) -> list[Any]:
    if isinstance(code, type):
        special_methods = [held for name, held in vars(code).items() if name.startswith("__") and callable(held)]
        return [variables(code), special_methods, code.__bases__]
    closure = [gc.get_referents(cell) for cell in code.__closure__ or ()]  # nothing, for a cell that is still empty
    return [closure, code.__defaults__, code.__kwdefaults__, vars(code)]


def _contents_of_object(value: Any) -> tuple[str, list[Any]]:
    """What pickling would save, which includes the state of many objects that are written in C."""
    name, attributes = type(value).__name__, [type(value), getattr(value, "__dict__", None)]
    if isinstance(value, gym.Env):  # many environments pickle only their arguments
        return name, attributes
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        return _SEALED, attributes
    if isinstance(reduced, str):  # a global, which pickling saves by name
        return reduced, attributes
    return name, [*reduced[1:3], *(list(items or ()) for items in reduced[3:5])]
