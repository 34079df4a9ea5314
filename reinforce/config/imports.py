"""Finds the user's own code, which may lie in the current folder."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from reinforce.errors import InputError


def import_named(key: str, path: str) -> Any:
    """The module or object at `path`, which the setting `key` gave."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a stray file there cannot shadow a library
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{key} names {path}, which cannot be imported: {error}. It must be installed or lie in the current folder."
        ) from error
