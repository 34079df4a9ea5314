"""Decides what to train, and what the results mean. The names in `__all__` are the Python API."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweeps.api import Results, list_results, load, resume, sweep, tag, train

__all__ = ["Results", "list_results", "load", "resume", "sweep", "tag", "train"]


def __getattr__(name: str) -> Any:
    """Imports on first use, since the command line and the workers load this package too."""
    if name not in __all__:
        raise AttributeError(f"module 'sweeps' has no attribute {name!r}")
    from sweeps import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
