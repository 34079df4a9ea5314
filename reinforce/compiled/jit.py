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

from reinforce.config.cache import CACHE

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger(__name__)
OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: F, *, also_depends_on: str | None = None) -> F:
    """A compiled function that Python calls. `also_depends_on` names a module whose code reaches it as an argument."""
    roots = (function.__module__, also_depends_on or __name__)
    if not all(map(_is_ours, roots)):  # no digest could follow a user's constants into other modules and data files
        return cast(F, numba.njit(nogil=True, **OPTIONS)(function))
    sources = (Path(inspect.getfile(sys.modules[name])) for name in sorted(_imported_by(*roots)))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(CACHE / "kernels" / digest)
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = previous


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


def _is_ours(module: Any) -> bool:
    return isinstance(module, str) and module.startswith("reinforce.")


def _imported_by(*modules: str) -> set[str]:
    """These modules, and those of this package that they have taken functions or classes from, at any depth."""
    found, waiting = set(), list(modules)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            values = list(vars(sys.modules[name]).values())
            origins = (v.__name__ if inspect.ismodule(v) else getattr(v, "__module__", None) for v in values)
            waiting += [str(origin) for origin in origins if _is_ours(origin)]
    return found


class _Announcer(event.Listener):
    """Says once that kernels are compiling, so that the first run does not seem to hang."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and _is_ours(started.data["dispatcher"].py_func.__module__):
            self.announced = True
            log.info("Compiling the training kernels. This takes some seconds; the built-in ones are then cached.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
