"""Finds the user's own code by name.

A name is `module:Name`, `module.Name`, `path/file.py:Name`, or `in_process:Name` for an object that no import reaches.
"""

import functools
import hashlib
import importlib.util
import pickle
import pkgutil
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from reinforce.errors import InputError
from reinforce.generators import seeded

IN_PROCESS = "in_process"
STOCK_PACKAGES = ("gymnasium.", "reinforce.")  # how the names of Gymnasium's code and of ours start

# Lambdas, partials, and whatever a notebook, a script or a function defines. Another process needs a copy of this.
in_process_objects: dict[str, Any] = {}
threads_of_imports: set[threading.Thread] = set()
_searched_folders: list[Path] = []  # for the user's code, beside the import path


class _InProcessModule(ModuleType):
    """Lets an ordinary import find those objects."""

    def __getattr__(self, name: str) -> Any:
        if name not in in_process_objects:
            raise AttributeError(f"{name} was given to the API by another Python process")
        return in_process_objects[name]


sys.modules[IN_PROCESS] = _InProcessModule(IN_PROCESS)


def import_named(key: str, name: str) -> Any:
    """The module or object that `name` stands for. `key` is the setting that gave it."""
    source, _, attribute = name.rpartition(":")
    if not source:
        source, attribute = name, ""
    if source == IN_PROCESS and attribute and attribute not in in_process_objects:
        raise InputError(
            f"{key} names {name}, an object that another Python process gave to the API. Pass it to the API again, "
            "or define it at the top level of a file, where any process can import it."
        )
    if not name.startswith(STOCK_PACKAGES):  # these need nothing of a folder that may be a stranger's
        _search_last(Path.cwd())
    try:
        with _importing():
            return _import(source, attribute, name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        where = "" if source.endswith(".py") else " It must be installed or lie in the current folder."
        raise InputError(f"{key} names {name}, which cannot be imported: {error}.{where}") from error


@contextmanager
def _importing() -> Iterator[None]:
    """A module may draw random numbers while it is imported, or start threads."""
    before = set(threading.enumerate())
    with seeded(0):
        yield
    threads_of_imports.update(set(threading.enumerate()) - before)


def _import(source: str, attribute: str, name: str) -> Any:
    if source.endswith(".py"):
        module = _import_file(Path(source).expanduser().resolve())
        return functools.reduce(getattr, attribute.split("."), module) if attribute else module
    return pkgutil.resolve_name(name)


def module_form(key: str, name: str) -> str:
    """`path/file.py:Name` as `module:Name`, for where the file lies on the import path. Other names stay."""
    source, _, attribute = name.rpartition(":")
    return f"{import_named(key, source).__name__}:{attribute}" if source.endswith(".py") else name


def pack(value: Any) -> bytes:
    """Pickles the value for `unpack` in another process, which can then find the user's code as this one does."""
    import cloudpickle

    plain = cloudpickle.dumps(value)
    named = {name: each for name, each in in_process_objects.items() if name.encode() in plain}  # others may not pickle
    return pickle.dumps((_searched_folders, cloudpickle.dumps((named, value))))


def unpack(packed: bytes) -> Any:
    folders, content = pickle.loads(packed)
    for folder in folders:
        _search_last(folder)
    with _importing():
        objects, value = pickle.loads(content)
    in_process_objects.update(objects)
    return value


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _search_last(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a stray file there cannot shadow a library
    if folder not in _searched_folders:
        _searched_folders.append(folder)


def _import_file(path: Path) -> ModuleType:
    """Imports the file under the name that its neighbours would use, unless another module has that name."""
    if not path.is_file():
        raise ImportError(f"there is no file {path}")
    _search_last(path.parent)
    importlib.invalidate_caches()
    if _file_of_module(path.stem) == path:
        return importlib.import_module(path.stem)
    name = re.sub(r"\W", "_", f"{path.stem}_{short_digest(str(path))}")
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
        import cloudpickle

        cloudpickle.register_pickle_by_value(sys.modules[name])  # no other process can import it by this name
    return sys.modules[name]


def _file_of_module(name: str) -> Path | None:
    spec = importlib.util.find_spec(name) if name.isidentifier() and name != "__main__" else None
    return Path(spec.origin).resolve() if spec and spec.origin else None
