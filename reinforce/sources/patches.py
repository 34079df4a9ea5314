"""Finds what a script or notebook has set in an imported module, as in `maze.REWARD = 5`."""

import ast
import inspect
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from reinforce.sources.loaded import loaded_from
from reinforce.sources.modules import parse

_MUTATING = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear", "sort", "reverse"}


def patches(paths: Collection[Path]) -> Iterator[tuple[str, Any]]:
    """The literals and functions of these files that have another value in this process, each after its name."""
    trees = {path.resolve(): parse(path) or ast.Module([], []) for path in paths}
    # What the files themselves write to is their state, which changes as the code runs.
    state = {name for tree in trees.values() for name in _written_names(tree)}
    for module in loaded_from(trees):
        path = Path(str(module.__file__)).resolve()
        yield from _differences(trees[path], module, path.stem, state)


def _differences(
    scope: ast.Module | ast.ClassDef, holder: Any, prefix: str, state: set[str]
) -> Iterator[tuple[str, Any]]:
    bindings = Counter(_bound_names(scope))
    for node in scope.body:
        for name, written in _definitions(node):
            if name in state or bindings[name] > 1 or name not in vars(holder):
                continue
            value = vars(holder)[name]
            if isinstance(written, ast.ClassDef) and type(value).__module__ != "enum" and isinstance(value, type):
                yield from _differences(written, value, f"{prefix}.{name}", state)
            if _is_replaced(written, value):
                yield f"{prefix}.{name}", value


def _definitions(node: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            yield name, node
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=ast.expr() as value):
            yield name, value
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            yield from ((ast.unparse(target), value) for target, value in zip(targets, values, strict=True))


def _is_replaced(written: ast.AST, value: Any) -> bool:
    if isinstance(written, ast.FunctionDef | ast.ClassDef):
        return getattr(value, "__module__", None) == "__main__"
    try:
        literal = ast.literal_eval(written)
    except (ValueError, TypeError):
        return False
    if inspect.isdatadescriptor(value):  # a slot or a named tuple's field stands where its default was written
        return False
    if type(value) is not type(literal):
        return True
    if isinstance(literal, list | dict) and not literal:  # other code fills it
        return False
    if isinstance(literal, set):  # its order may differ
        return bool(value != literal)
    return repr(value) != repr(literal)


def _bound_names(scope: ast.AST) -> Iterator[str]:
    """Once for each statement of this scope that binds the name."""
    for node in ast.iter_child_nodes(scope):
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.alias(name, other_name):
                yield other_name or name
            case _:
                yield from _bound_names(node)


def _written_names(tree: ast.Module) -> Iterator[str]:
    """The variables and attributes that the code assigns from elsewhere, or changes in place."""
    for node in ast.walk(tree):
        match node:
            case ast.Global(names):
                yield from names
            case ast.Attribute(ast.Name("self"), ctx=ast.Store()):  # which leaves the class's value as it is
                pass
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield _variable_of(node)
            case ast.Call(ast.Attribute(holder, method)) if method in _MUTATING:
                yield _variable_of(holder)


def _variable_of(node: ast.expr) -> str:
    """`table` in `module.table[row][column]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return ast.unparse(node).rpartition(".")[2]
