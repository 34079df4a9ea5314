"""Tells the user's code from ours, and from installed libraries."""

import ast
import os
from pathlib import Path

OUR_PACKAGES = ("reinforce", "sweeps")
_STANDARD_LIBRARY = str(Path(ast.__file__).parent) + os.sep
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def is_installed(file: str | Path) -> bool:
    """Whether the file belongs to Python or to a library. It works on text, since it is asked of every module."""
    file = os.fspath(file)
    return file.startswith(_STANDARD_LIBRARY) or not _LIBRARY_FOLDERS.isdisjoint(file.split(os.sep))  # noqa: PTH206
