"""Finds the variables of modules that a user's classes and functions can reach."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from reinforce.isolation.fingerprint import module_of, variables
from reinforce.isolation.libraries import OUR_PACKAGES, is_installed

_STATELESS_PACKAGES = {*OUR_PACKAGES, "gymnasium", "builtins", "functools"}
_MAIN = "__main__"


class Reach:
    """The packages that the `makers` come from, the user's modules that these refer to, and those imported later.

    Of a script or a notebook, only the variables that the makers' code names count.
    """

    def __init__(self, makers: Iterable[Any]) -> None:
        self._makers = list(makers)
        origins = [getattr(maker, "func", maker) for maker in self._makers]  # a partial's function
        origins += [base for origin in origins for base in getattr(origin, "__mro__", ())]
        packages = {module_of(origin).partition(".")[0] for origin in origins}
        packages -= _STATELESS_PACKAGES | sys.stdlib_module_names
        self._loaded = set(sys.modules)
        self.module_names = _with_references({name for name in self._loaded if name.partition(".")[0] in packages})
        self._named_in_main = _named_in_main(origins) if _MAIN in self.module_names else set()

    def variables(self) -> dict[str, Any]:
        """The variables as they are now, each by a name that a message can show."""
        if len(sys.modules) != len(self._loaded):
            self.module_names |= {name for name in sys.modules.keys() - self._loaded if _is_the_users(name)}
            self._loaded = set(sys.modules)
        found = {
            f"{name}.{key}": value
            for name in sorted(self.module_names)
            if sys.modules.get(name)
            for key, value in variables(sys.modules[name]).items()
            if not _is_imported_code(value, name) and (name != _MAIN or key in self._named_in_main)
        }
        return found | {"what its class or factory holds": self._makers}


def _named_in_main(origins: list[Any]) -> set[str]:
    """The names of the script's variables that this code uses, directly or through other code of the script."""
    namespace = vars(sys.modules[_MAIN])
    own_names = {name for name, value in namespace.items() if any(value is origin for origin in origins)}
    mentioned = own_names | set(_mentions(origins))
    named: set[str] = set()
    while new := mentioned - named:
        named |= new
        mentioned = set(_mentions(namespace[name] for name in new if name in namespace))
    return named


def _with_references(names: set[str]) -> set[str]:
    """These modules, and the user's that they refer to: by a variable, or by name, as an import in a function does."""
    users: dict[str, list[str]] = {}  # by the last part of the name, which is all that a relative import has
    for name in filter(_is_the_users, list(sys.modules)):
        users.setdefault(name.rpartition(".")[2], []).append(name)
    found, waiting = set(names), list(names)
    while waiting:
        module = sys.modules[waiting.pop()]
        if not module:
            continue
        for mention in set(_mentions(variables(module).values())):
            referred = set(users.get(mention.rpartition(".")[2], ())) - found
            found |= referred
            waiting += referred
    return found


def _mentions(values: Iterable[Any], depth: int = 4) -> Iterator[str]:
    """The names of the modules that these come from, and the names that their code uses."""
    if depth == 0:
        return
    for value in values:
        if isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, CodeType):
            yield from value.co_names
            yield from _mentions((inner for inner in value.co_consts if isinstance(inner, CodeType)), depth)
        elif isinstance(value, FunctionType):
            yield module_of(value)
            yield from _mentions([value.__code__], depth)
            yield from _mentions(_own_attributes(value), depth - 1)
        elif isinstance(value, type):
            yield from map(module_of, value.__mro__)
            bases = [base for base in value.__mro__ if module_of(base) in (module_of(value), _MAIN)]
            members = (getattr(held, "fget", held) for base in bases for held in vars(base).values())
            yield from _mentions((getattr(member, "__func__", member) for member in members), depth - 1)
        elif type(value) in (list, tuple, dict):
            yield from _mentions(list(value.values() if type(value) is dict else value)[:100], depth - 1)
        else:
            yield module_of(type(value))
            if module_of(type(value)) in (_MAIN, "functools"):  # an object of the script's, a partial or a cache
                yield from _mentions([type(value), getattr(value, "func", None), *_own_attributes(value)], depth - 1)


def _own_attributes(value: Any) -> list[Any]:
    """Among them is the function that a decorator wraps."""
    return list(getattr(value, "__dict__", {}).values())


def _is_the_users(name: str) -> bool:
    """Whether this loaded module is neither ours nor installed as a library."""
    module = sys.modules.get(name)
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    if not isinstance(file, str) or is_installed(file):
        return False
    return name.partition(".")[0] not in _STATELESS_PACKAGES and not name.startswith("__") and Path(file).is_absolute()


def _is_imported_code(value: Any, module: str) -> bool:
    """A module, or a class or function at the top of another. It is watched there, if at all."""
    if isinstance(value, type | FunctionType):
        return module_of(value) != module and "<" not in value.__qualname__
    return isinstance(value, ModuleType)
