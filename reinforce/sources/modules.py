"""Finds the user's files behind a name, and all that they import. It imports nothing itself."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from reinforce.config.imports import IN_PROCESS
from reinforce.config.settings import Settings
from reinforce.isolation.libraries import OUR_PACKAGES, is_installed
from reinforce.sources.added_folders import added_folders

_IMPORTING_CALLS = ("import_module", "__import__")


@dataclass
class Sources:
    files: dict[Path, str] = field(default_factory=dict)  # the user's own, each with its path below the import path
    programs: set[Path] = field(default_factory=set)  # those of the files that are run or read, not imported
    packages: set[str] = field(default_factory=set)  # the installed ones, by their top-level module


def code_names(settings: Settings) -> list[tuple[str, str]]:
    """Each key that names code, with that name."""
    if settings.is_own_trainer:
        named = ("trainer", settings.trainer) if settings.trainer else ("script", str(settings.script))
        return [named, *(("sources", file) for file in settings.sources)]
    names = [("env", settings.env.id), *(("env.wrappers", wrapper["_target_"]) for wrapper in settings.env.wrappers)]
    names += [(module.key, module.name) for module in settings.modules]
    if settings.loss.is_users:
        names.append(("loss", settings.loss.name))
    if settings.reference:
        names.append(("reference", settings.reference))
    return names


def named_module(key: str, name: str) -> str | None:
    """The module or file in a name; None for a bare Gymnasium id. A dotted name keeps its attribute."""
    return name.rpartition(":")[0] or (None if key == "env" else name)


def find_sources(modules: Iterable[str], programs: Iterable[Path] = ()) -> Sources:
    """Follows imports to any depth, also those inside functions. A module may be given as `path/file.py`."""
    sources, folders = Sources(), [str(Path.cwd())]
    waiting: list[str] = []
    for program in programs:
        path = program.absolute()
        sources.files[path] = path.name if program.is_absolute() else program.as_posix()
        sources.programs.add(path)
        if path.suffix == ".py":
            folders.append(str(path.resolve().parent))
            parent = "" if program.is_absolute() else ".".join(program.parent.parts)  # its package, under `python -m`
            waiting += _imports(path, parent, folders, as_program=True)
    for module in modules:
        if module.endswith(".py"):
            path = Path(module).expanduser().absolute()
            sources.files[path] = path.name
            folders.append(str(path.resolve().parent))
            waiting += _imports(path, "", folders)
        else:
            waiting.append(module)
    seen = set()
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        for parts, spec in _specs(name, folders):
            if not spec.has_location:  # built in, or a folder without __init__.py
                continue
            path = Path(str(spec.origin)).absolute()
            if is_installed(path):
                sources.packages.update({parts[0]} - sys.stdlib_module_names)
                break
            if path not in sources.files:
                package = parts[:-1] if spec.submodule_search_locations is None else parts
                sources.files[path] = "/".join([*package, path.name])
                waiting += _imports(path, ".".join(package), folders)
    return sources


def parse(path: Path, as_program: bool = False) -> ast.Module | None:
    """What importing or running the file would run. None if it is no Python source."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None
    tree.body = [node for node in tree.body if as_program or not _runs_only_as_script(node)]
    return tree


def _runs_only_as_script(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"


def _specs(name: str, folders: Sequence[str]) -> Iterator[tuple[list[str], ModuleSpec]]:
    """The spec of each package on the way to a dotted name, and then the module's own."""
    top, *rest = name.split(".")
    if top in ("", "__main__", IN_PROCESS, *OUR_PACKAGES):
        return
    spec = None
    with suppress(ValueError):  # a module that was made by hand has no spec
        spec = importlib.util.find_spec(top)
    if spec is None or not (spec.has_location or spec.origin):  # a bare folder gives way to a module further on
        spec = PathFinder.find_spec(top, [*sys.path, *folders]) or spec
    parts = [top]
    while spec:
        yield parts, spec
        if not rest or spec.submodule_search_locations is None:
            return
        parts = [*parts, rest.pop(0)]
        spec = PathFinder.find_spec(parts[-1], _folders_of(spec))


def _folders_of(package: ModuleSpec) -> list[str]:
    """Iterating over a namespace package's path would search `sys.path` again, and not where it was found."""
    locations = package.submodule_search_locations or []
    return list(getattr(locations, "_path", locations))


def _imports(path: Path, package: str, folders: list[str], as_program: bool = False) -> Iterator[str]:
    """Extends `folders` by those that the file adds to the import path."""
    tree = parse(path, as_program) or ast.Pass()
    folders += added_folders(tree, path)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import outside a package
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call):
            yield from _named_in_call(node, package)


def _named_in_call(call: ast.Call, package: str) -> Iterator[str]:
    """As in `import_module("helper")`, `gym.make("helper:Id-v0")` and `gym.register(id, "helper:Class")`."""
    function = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    arguments = (*call.args, *(keyword.value for keyword in call.keywords))
    texts = [each.value for each in arguments if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    if function in _IMPORTING_CALLS and texts:
        with suppress(ImportError):  # a relative name outside a package
            yield importlib.util.resolve_name(texts[0], texts[1] if len(texts) > 1 else package)
    elif function in ("make", "register"):
        yield from (text.partition(":")[0] for text in texts if ":" in text)
