"""Decides whether code that a stored result names may run. A result's folder may have come from anyone."""

import contextlib
import hashlib
import inspect
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym

from reinforce.config.cache import CACHE
from reinforce.config.imports import IN_PROCESS, import_named
from reinforce.config.settings import Settings
from reinforce.envs.registry import find_spec
from reinforce.errors import InputError
from reinforce.isolation.libraries import OUR_PACKAGES, is_installed
from reinforce.sources.digests import is_stock_entry
from reinforce.sources.modules import code_names, find_sources, named_module

_OUR_REGISTRY = "reinforce.envs.registry"
_STOCK_WRAPPER = re.compile(r"gymnasium\.wrappers(\.[a-z_]+)?[.:][A-Z]\w*")
_BASE_CLASSES = {"env": "gymnasium:Env", "env.wrappers": "gymnasium:Wrapper"} | dict.fromkeys(
    ("policy.module", "baseline.module", "algorithm.critic_module"), "torch.nn:Module"
)


def foreign_names(settings: Settings) -> list[tuple[str, str]]:
    """The keys and names of the code that is neither Gymnasium's nor ours. None of that is imported."""
    return [(key, name) for key, name in code_names(settings) if not _is_stock(key, name)]


def require_trust_where_due(folder: Path, names: Iterable[tuple[str, str]]) -> None:
    """Refuses code that came with the folder, and installed code that is not what its key calls for."""
    names = [(key, name) for key, name in dict.fromkeys(names) if key != "sources"]  # those are only read
    for key, name in names:  # all of them, before any is imported
        if doubt := _doubt_about_place(folder, key, name):
            raise _refusal(folder, key, name, doubt)
    for key, name in names:
        if key in ("trainer", "loss", "reference") and not _is_users_own_function(key, name):
            raise _refusal(folder, key, name, "is not your own code")
        if key in _BASE_CLASSES and not _suits_its_key(key, name):
            raise _refusal(folder, key, name, f"is no subclass of {_BASE_CLASSES[key].replace(':', '.')}")


def remember_scripts(settings_list: Iterable[Settings]) -> None:
    """A command that this user has started in this project may be resumed without a word."""
    for script in {settings.script for settings in settings_list if settings.script}:
        with contextlib.suppress(OSError):
            _mark_of(script).parent.mkdir(parents=True, exist_ok=True)
            _mark_of(script).touch()


def _mark_of(script: str) -> Path:
    return CACHE / "scripts" / hashlib.sha256(repr((Path.cwd(), script)).encode()).hexdigest()


def _is_users_own_function(key: str, name: str) -> bool:
    module = str(named_module(key, name))
    return module.partition(".")[0] in (IN_PROCESS, "__main__") or bool(find_sources([module]).files)


def _refusal(folder: Path, key: str, name: str, doubt: str) -> InputError:
    return InputError(
        f"{folder.name} has {key}={name}, which {doubt}. It could do anything, so it was not run. "
        "If you trust whoever made this folder, add trust=true."
    )


def _is_stock(key: str, name: str) -> bool:
    if key == "env.wrappers" and _STOCK_WRAPPER.fullmatch(name):
        wrapper = getattr(gym.wrappers, re.split("[.:]", name)[-1], None)
        return isinstance(wrapper, type) and issubclass(wrapper, gym.Wrapper)
    if key == "env" and named_module(key, name) in (None, _OUR_REGISTRY):
        try:
            return is_stock_entry(find_spec(name.rpartition(":")[2]))
        except InputError:  # a script registered it
            return False
    return False


def _doubt_about_place(folder: Path, key: str, name: str) -> str | None:
    if key == "script":
        return None if _mark_of(name).exists() else "you have not run in this project"
    module = named_module(key, name)
    if module is None:
        return None
    files = list(find_sources([module]).files)
    if _lies_in(Path.cwd(), folder):  # then any library's optional import could find a file here
        files += [*Path.cwd().glob("*.py*"), *Path.cwd().glob("*.so"), *Path.cwd().glob("*/__init__.*")]
    if inside := [path for path in files if _lies_in(path, folder)]:
        return f"may import {inside[0]}, inside that folder"
    top, *rest = module.split(".")
    if module.endswith(".py"):
        runs_a_program = is_installed(Path(module).expanduser().resolve())
    else:
        runs_a_program = "__main__" in rest or (top in sys.stdlib_module_names and not files)
    return "is part of Python or a program of its own" if runs_a_program else None


def _lies_in(path: Path, folder: Path) -> bool:
    """Whether the path passes through the folder, even by a link that leads into it or out of it."""
    return any(step.resolve().is_relative_to(folder.resolve()) for step in (path, *path.parents))


def _suits_its_key(key: str, name: str) -> bool:
    """The user's own code may be anything. Of other code, a folder could name `subprocess.run`."""
    module = named_module(key, name)
    if module is None or module == IN_PROCESS:
        return True
    if key == "env":
        home, wanted = import_named(key, module), name.rpartition(":")[2]
        is_registered = any(wanted in (spec.id, spec.id.rpartition("-v")[0]) for spec in gym.registry.values())
        if is_registered or not hasattr(home, wanted.partition(".")[0]):  # an unknown id is refused as such later
            return True
    code = import_named(key, name)
    if _is_users_own(code):
        return True
    base = import_named(key, _BASE_CLASSES[key])
    if isinstance(code, type):
        return issubclass(code, base)
    return key != "env" and _is_factory_of(code, library=base.__module__.partition(".")[0])


def _is_users_own(code: Any) -> bool:
    code = getattr(code, "func", code)  # of a partial
    home = getattr(code, "__module__", None) or "builtins"
    if home == "__main__":
        return True
    file = getattr(sys.modules.get(home), "__file__", None)
    return file is not None and not is_installed(file) and home.partition(".")[0] not in OUR_PACKAGES


def _is_factory_of(code: Any, library: str) -> bool:
    """A function of a package that builds on the library. The folder does not choose its first arguments."""
    if not inspect.isfunction(code) or code.__module__.partition(".")[0] in (library, *OUR_PACKAGES):
        return False
    homes = (
        getattr(value, "__module__", None) or getattr(value, "__name__", "") for value in code.__globals__.values()
    )
    return any(str(home).partition(".")[0] == library for home in homes)
