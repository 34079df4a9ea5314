"""Compiles kernels with numba, and caches them under a digest of all the source that they depend on.

numba's own cache notices edits to a kernel's file, but not to the functions that it calls in other files.
Kernels allocate nothing, so they are built without numba's reference counting, which would double a step's cost.
"""

import functools
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.types.containers import BaseNamedTuple
from numba.extending import overload_method, register_jitable

from reinforce.cache import CACHE

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger(__name__)
OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: F, *, also_depends_on: str | None = None) -> F:
    """A compiled function that Python calls. `also_depends_on` names a module whose code reaches it as an argument."""
    modules = _imported_by(function.__module__) | _imported_by(also_depends_on or __name__)
    sources = [getattr(sys.modules.get(name), "__file__", None) for name in sorted(modules)]
    if not all(source and Path(source).is_file() for source in sources):  # a notebook's code has no file to digest
        return cast(F, numba.njit(nogil=True, **OPTIONS)(function))
    digest = hashlib.sha256(b"".join(Path(str(source)).read_bytes() for source in sources)).hexdigest()[:16]
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE / "kernels" / digest)
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = others


def inlined(function: F) -> F:
    """A function that kernels call, and that is merged into them."""
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))


def subroutine(function: F) -> F:
    """A function that kernels call, too large to be worth merging into each."""
    return cast(F, register_jitable(**OPTIONS)(function))


def offer_method(prototype: Callable[..., Any]) -> None:
    """Lets kernels call the method of this name on any NamedTuple that has one, resolved at compile time."""

    @functools.wraps(prototype, assigned=())  # numba reads the parameters from it
    def resolve(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, prototype.__name__, None)

    options = {"forceinline": True, **OPTIONS}
    overload_method(BaseNamedTuple, prototype.__name__, strict=False, jit_options=options)(resolve)


def _imported_by(module: str) -> set[str]:
    """The module, and those of its own package and of this one that it has taken names from, at any depth."""
    packages = {"reinforce", module.partition(".")[0]}
    found, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name in found:
            continue
        found.add(name)
        for value in list(vars(sys.modules[name]).values()) if name in sys.modules else []:
            origin = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
            if isinstance(origin, str) and origin.partition(".")[0] in packages:
                waiting.append(origin)
    return found


class _Announcer(event.Listener):
    """Explains the one slow start."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("reinforce."):
            self.announced = True
            log.info("Compiling the training kernels. This takes some seconds, once: they are cached.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
