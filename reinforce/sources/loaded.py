"""Notices a file that was edited after this process imported it, as happens in notebooks."""

import ast
import inspect
import logging
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from reinforce.sources.definitions import code_objects, instructions
from reinforce.sources.modules import parse

# When `logging` was imported, which is about when the process started. This module may be imported much later.
_STARTED = time.time() - logging.makeLogRecord({}).relativeCreated / 1000
# A file's digest when its module was first seen here. Reloading a module gives it another spec.
_first_seen: dict[Path, tuple[Any, str]] = {}


def stale_files(digests: dict[Path, str]) -> set[Path]:
    """Those of these files whose module in this process is not what they hold now."""
    by_real_path = {path.resolve(): path for path in digests}
    stale, live = set(), defaultdict(list)
    for module in loaded_from(by_real_path):
        path = by_real_path[Path(str(module.__file__)).resolve()]
        if path not in _first_seen or _first_seen[path][0] is not module.__spec__:
            if _constants_differ(module, path):
                stale.add(path)
                continue
            _first_seen[path] = module.__spec__, digests[path]
        if _first_seen[path][1] != digests[path]:
            stale.add(path)
        for code in _functions(vars(module)):  # also those that it took from another module before that was reloaded
            live[code.co_filename].append(code)
    for file, functions in live.items():
        source = by_real_path.get(Path(file).resolve())
        if source and _functions_differ(functions, source):
            stale.add(source)
    return stale


def loaded_from(paths: Collection[Path]) -> Iterator[ModuleType]:
    """The modules of these files, if Python compiled them as they are: pytest, for one, rewrites what it imports."""
    if not paths:
        return
    names = {path.name for path in paths}
    for name, module in list(sys.modules.items()):
        found = vars(module) if type(module) is ModuleType and name != "__main__" else {}
        file = found.get("__file__") or ""
        is_plain = type(found.get("__loader__")) is SourceFileLoader
        if is_plain and file.endswith(tuple(names)) and Path(file).resolve() in paths:
            yield module


def _functions(namespace: dict[str, Any]) -> Iterator[CodeType]:
    for value in list(namespace.values()):
        for member in vars(value).values() if isinstance(value, type) else [value]:
            function = member.fget if isinstance(member, property) else member
            function = inspect.getattr_static(function, "__wrapped__", function)
            function = member.__func__ if isinstance(member, staticmethod | classmethod) else function
            if inspect.isfunction(function):
                yield function.__code__


def _functions_differ(functions: list[CodeType], path: Path) -> bool:
    try:
        compiled = list(code_objects(compile(path.read_bytes(), path, "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return True
    for function in functions:
        namesakes = [code for code in compiled if code.co_qualname == function.co_qualname]
        if namesakes and function not in namesakes and instructions(function) not in map(instructions, namesakes):
            return True
    return False


def _constants_differ(module: ModuleType, path: Path) -> bool:
    """Whether a literal such as `REWARD = 2` has another value in the module, and the file was written lately."""
    tree = parse(path)
    if tree is None or path.stat().st_mtime < _STARTED:
        return False
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    assigned = [node.id for node in names]
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            with suppress(ValueError, TypeError):  # it is no literal, or one that may change as the code runs
                value = ast.literal_eval(node.value)
                hash(value)  # raises for a list, a dict or a set
                if assigned.count(name) == 1 and repr(vars(module).get(name)) != repr(value):
                    return True
    return False
