"""Guesses the folders that a file adds to `sys.path`, without running it."""

import ast
from collections.abc import Iterator
from pathlib import Path

_ADDING_CALLS = ("sys.path.insert", "sys.path.append", "site.addsitedir")
_LEVELS_UP = 4


def added_folders(tree: ast.AST, file: Path) -> Iterator[str]:
    """Joins the texts in each such call, and looks for that path from the file's folder upwards and in this folder."""
    variables = {ast.unparse(node.targets[0]): node.value for node in ast.walk(tree) if isinstance(node, ast.Assign)}
    starts = [*file.resolve().parents[:_LEVELS_UP], Path.cwd()]
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node.args and ast.unparse(node.func) in _ADDING_CALLS:
            joined = "/".join(_texts(node.args[-1], variables))
            candidates = [Path(joined), *(start / joined.lstrip("/") for start in starts)]
            yield from (str(folder.resolve()) for folder in candidates if folder.is_dir())


def _texts(node: ast.AST, variables: dict[str, ast.expr]) -> Iterator[str]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, ast.Name) and node.id in variables:
        others = {name: value for name, value in variables.items() if name != node.id}  # as in `root = root.parent`
        yield from _texts(variables[node.id], others)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _texts(child, variables)
