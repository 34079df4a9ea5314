"""Digests of the user's code, by which a result knows what made it."""

import ast
import functools
import hashlib
import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from reinforce.config.imports import IN_PROCESS, STOCK_PACKAGES, import_named
from reinforce.config.settings import Settings
from reinforce.envs import registry
from reinforce.errors import InputError
from reinforce.sources import scripts
from reinforce.sources.definitions import Definition
from reinforce.sources.loaded import stale_files
from reinforce.sources.modules import Sources, code_names, find_sources, named_module, parse
from reinforce.sources.patches import patches

STALE = "edited since it was imported"  # in place of a digest
_WITHOUT_A_FILE = " (in a script or notebook)"
_LIBRARIES = {"gymnasium", "numpy", "torch"}  # another version of these only makes replay inexact


def source_digests(settings_list: Iterable[Settings]) -> dict[str, str]:
    """Imports the code that these settings name. The keys do not depend on where the project lies:

    `envs/maze.py`                   a file of the user's; STALE if this process holds an older module of it
    `Maze (in a script or notebook)` a definition without a file
    `maze.SIZE (set by a script or notebook)` a value that differs from the one in the module's file
    `package minigrid`               the version of an installed package that the settings name
    """
    found, named, sources = _gather(settings_list)
    by_file = {path: file_digest(path, path in sources.programs) for path in sources.files}
    imported = {path: digest for path, digest in by_file.items() if path not in sources.programs}
    by_file |= dict.fromkeys(stale_files(imported), STALE)
    for path, key in sources.files.items():
        found[key].add(by_file[path])
    for name, value in patches([path for path in imported if by_file[path] != STALE]):
        found[f"{name} (set by a script or notebook)"].add(Definition(value).digest)
    digests = {key: STALE if STALE in parts else "+".join(sorted(parts)) for key, parts in sorted(found.items())}
    return digests | _versions(sources.packages & {module.partition(".")[0] for module in named})


def sources_of(settings_list: Iterable[Settings]) -> Sources:
    return _gather(settings_list)[2]


def require_same_files(elsewhere: Mapping[str, str], settings_list: Iterable[Settings]) -> None:
    """Refuses a worker whose files differ from the driver's. Code that has no file travels with each job."""
    differing = changed(elsewhere, source_digests(settings_list))
    if files := [name for name in differing if not name.endswith(_WITHOUT_A_FILE) and not name.startswith("package ")]:
        raise InputError(f"its copy of {', '.join(files)} differs from the one here. Give it the same code.")


def _gather(settings_list: Iterable[Settings]) -> tuple[dict[str, set[str]], set[str], Sources]:
    """The digests of definitions that have no file, the modules that the settings name, and all that these import."""
    found: dict[str, set[str]] = defaultdict(set)
    named, used, programs = set(), set(), []
    for key, name in dict.fromkeys(pair for settings in settings_list for pair in code_names(settings)):
        if key == "script":
            programs += scripts.files_in(name)
            continue
        if key == "sources":
            programs.append(scripts.listed_file(name))
            continue
        for label, code in _parts(key, name):
            if isinstance(code, str):
                named.add(code)
            else:
                definition = Definition(code)
                found[label + _WITHOUT_A_FILE].add(definition.digest)
                used |= definition.modules
    used.update(target for program in programs for target in scripts.targets_in(program))
    return found, named, find_sources(sorted(named | used), programs)


def changed(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return sorted(key for key in {*before, *now} if before.get(key) != now.get(key))


def _parts(key: str, name: str) -> Iterator[tuple[str, Any]]:
    """What stands behind a name: each a module's name, or an object that has no file, with a label for it."""
    module = named_module(key, name) or ""
    if key not in ("env", "trainer"):  # a trainer's module may take a GPU as it is imported
        import_named(key, name)
    if module.partition(".")[0] in (IN_PROCESS, "__main__") and not re.search(r"-v\d+$", name):
        label = re.sub(r"^\w+[.:]|_[0-9a-f]{8}$", "", name)  # without the suffix that tells definitions apart
        yield label, import_named(key, name)
        return
    if module and module != "__main__":
        yield name, module
    if key == "env":
        yield from _registered(registry.find_spec(name), has_file=module not in ("", "__main__"))


def _registered(spec: EnvSpec, *, has_file: bool) -> Iterator[tuple[str, Any]]:
    entry = spec.entry_point
    for name in (entry, *(wrapper.entry_point for wrapper in spec.additional_wrappers)):
        module = name.rpartition(":")[0] if isinstance(name, str) else getattr(name, "__module__", None)
        if module and module != "__main__":
            yield spec.id, module
    if not has_file and not is_stock_entry(spec):  # nothing tells which file registered it, so the entry itself counts
        code = import_named("env", entry) if isinstance(entry, str) and entry.startswith("__main__:") else entry
        yield spec.id, (code, spec.kwargs, spec.max_episode_steps)


def is_stock_entry(spec: EnvSpec) -> bool:
    """Whether Gymnasium or this package registered the environment. A user may give their classes other arguments."""
    is_theirs = str(spec.entry_point).startswith(STOCK_PACKAGES) and not spec.additional_wrappers
    return is_theirs and f'"{spec.id}"' in _stock_registrations()


@functools.cache
def _stock_registrations() -> str:
    """The registry does not record who made an entry, so this is the source that makes the stock ones."""
    return inspect.getsource(gymnasium.envs) + inspect.getsource(registry)


def file_digest(path: Path, as_program: bool = False) -> str:
    """Comments, docstrings, blank lines and line ends play no part."""
    tree = parse(path, as_program) if path.suffix == ".py" else None
    if tree is None:
        return _digest(path.read_bytes().replace(b"\r\n", b"\n"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return _digest(ast.unparse(tree).encode(errors="backslashreplace"))


def _versions(packages: set[str]) -> dict[str, str]:
    providers = sorted(packages - _LIBRARIES)
    distributions = packages_distributions() if providers else {}  # which is slow
    return {f"package {name}": version(name) for package in providers for name in distributions.get(package, ())}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
