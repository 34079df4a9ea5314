"""Finds what the user's module needs in order to be imported elsewhere."""

import ast
import logging
import re
import sys
from collections.abc import Iterator
from importlib.metadata import packages_distributions
from pathlib import Path

from reinforce.config.imports import IN_PROCESS

log = logging.getLogger(__name__)
_NEVER = {"reinforce", "sweeps", *sys.stdlib_module_names}


def user_code(import_path: str) -> tuple[dict[Path, bytes], set[str]]:
    """The user's own files that this imported object draws on, by relative path, and the installed packages."""
    files: dict[Path, bytes] = {}
    packages: set[str] = set()
    waiting, seen = [re.split("[.:]", import_path)[0]], set(_NEVER)
    if waiting[0] in ("__main__", IN_PROCESS):
        log.warning("The exported model cannot carry %s. Define it in a file of its own.", import_path)
        return files, packages
    installed = packages_distributions()
    while waiting:
        name = waiting.pop()
        if name in seen or name not in sys.modules:  # training never needed it
            continue
        seen.add(name)
        sources = dict(_sources(name))
        if all(path.parent.name in ("site-packages", "dist-packages") for path in sources.values()):
            packages.update(installed.get(name, ())[:1])
            continue
        for relative, root in sources.items():
            carried = relative if root.is_dir() else Path(f"{name}.py")  # a file given by path may go by another name
            files[carried] = (root.parent / relative).read_bytes()
            waiting += _imports(files[carried])
    return files, packages


def _sources(name: str) -> Iterator[tuple[Path, Path]]:
    """Each imported file of a top-level module or package, relative to its folder, with that module's own path."""
    top = sys.modules[name]
    roots = [Path(root) for root in getattr(top, "__path__", None) or [getattr(top, "__file__", None) or ""]]
    for full_name, module in list(sys.modules.items()):
        if full_name.partition(".")[0] == name and (file := vars(module).get("__file__") or "").endswith(".py"):
            yield from (
                (Path(file).relative_to(root.parent), root) for root in roots if Path(file).is_relative_to(root)
            )


def _imports(source: bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
