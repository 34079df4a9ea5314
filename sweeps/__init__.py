"""Decides what to train, and what the results mean. `train`, `sweep`, `resume` and `load` are the Python API."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweeps.api import Results, load, resume, sweep, train

__all__ = ["Results", "load", "resume", "sweep", "train"]


def __getattr__(name: str) -> Any:
    """Imports on first use, since the command line and the workers load this package too."""
    if name not in __all__:
        raise AttributeError(f"module 'sweeps' has no attribute {name!r}")
    from sweeps import api

    return getattr(api, name)
