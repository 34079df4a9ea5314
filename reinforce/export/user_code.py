"""Finds what the user's module needs in order to be imported elsewhere."""

import logging
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

from reinforce.config.imports import IN_PROCESS
from reinforce.sources.modules import find_sources

log = logging.getLogger(__name__)


def user_code(import_path: str) -> tuple[dict[Path, bytes], set[str]]:
    """The user's own files that this imported object draws on, by relative path, and the installed packages."""
    top = re.split("[.:]", import_path)[0]
    if top in ("__main__", IN_PROCESS):
        log.warning("The exported model cannot carry %s. Define it in a file of its own.", import_path)
        return {}, set()
    # A package may have imported its parts by names that it computed.
    sources = find_sources(name for name in list(sys.modules) if name.partition(".")[0] == top)
    files = {Path(relative): path.read_bytes() for path, relative in sources.files.items()}
    own = Path(getattr(sys.modules[top], "__file__", None) or "").absolute()
    if own in sources.files and own.stem not in (top, "__init__"):  # a file given by path may go by another name
        files[Path(f"{top}.py")] = files.pop(Path(sources.files[own]))
    needed = sources.packages & sys.modules.keys()  # training never needed the others
    installed = packages_distributions()
    return files, {installed[name][0] for name in needed if name in installed}
