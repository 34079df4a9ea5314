"""The state that all instances of an environment share within a process: module and class variables, and generators."""

import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from reinforce.generators import global_states
from reinforce.isolation.fingerprint import fingerprint, module_of, variables

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_STATELESS_PACKAGES = {"reinforce", "sweeps", "gymnasium", "builtins", "functools"}
_MOST_OBJECTS = 20_000  # of one variable: a notebook's may lead to the whole interpreter


class SharedState:
    """Notes the shared state as it is now. `makers` are the classes and functions that make the environment.

    It watches the packages that they come from, the user's modules that these refer to at any depth, and the user's
    modules that are imported later.
    """

    def __init__(self, makers: Iterable[Any]) -> None:
        self._makers = list(makers)
        origins = [getattr(maker, "func", maker) for maker in self._makers]  # a partial's function
        origins += [base for origin in origins for base in getattr(origin, "__mro__", ())]
        packages = {module_of(origin).partition(".")[0] for origin in origins}
        packages -= _STATELESS_PACKAGES | sys.stdlib_module_names
        self._loaded = set(sys.modules)
        self.module_names = _with_references({name for name in self._loaded if name.partition(".")[0] in packages})
        self._variables, self._generators = self._fingerprints(), fingerprint(global_states())

    def changed_variables(self) -> dict[str, str | None]:
        """Each with its fingerprint now."""
        now = self._fingerprints()
        return {
            name: now.get(name) for name in sorted(now | self._variables) if now.get(name) != self._variables.get(name)
        }

    def first_change(self) -> str | None:
        """In words."""
        if fingerprint(global_states()) != self._generators:
            return "draws from a global random generator"
        return next((f"changes {name}" for name in self.changed_variables()), None)

    def reseed_generators(self, seed: int) -> None:
        """A module's or a class's `default_rng()` would give every run the same numbers, as each starts from a copy."""
        held = [value for module in self._modules().values() for value in variables(module).values()]
        held += [value for owner in held if isinstance(owner, type) for value in variables(owner).values()]
        for index, generator in enumerate(value for value in held if type(value) is np.random.Generator):
            bits = generator.bit_generator
            entropy = getattr(bits.seed_seq, "entropy", None)
            if isinstance(entropy, int) and entropy >= 2**64:  # no user chose a seed that large
                bits.state = type(bits)([seed, index]).state
        self._variables = self._fingerprints()

    def _fingerprints(self) -> dict[str, str]:
        modules = self._modules()
        named = {
            f"{name}.{key}": value
            for name, module in modules.items()
            for key, value in variables(module).items()
            if not _is_imported_code(value, name)
        }
        named["what its class or factory holds"] = self._makers
        return {name: fingerprint(value, modules, _MOST_OBJECTS) for name, value in named.items()}

    def _modules(self) -> dict[str, Any]:
        self.module_names |= {name for name in sys.modules.keys() - self._loaded if _is_the_users(name)}
        self._loaded = set(sys.modules)
        return {name: sys.modules[name] for name in sorted(self.module_names) if sys.modules.get(name)}


def _with_references(names: set[str]) -> set[str]:
    """These modules, and the user's that they refer to: by a variable, or by name, as an import in a function does."""
    users: dict[str, list[str]] = {}  # by the last part of the name, which is all that a relative import has
    for name in filter(_is_the_users, list(sys.modules)):
        users.setdefault(name.rpartition(".")[2], []).append(name)
    found, waiting = set(names), list(names)
    while waiting:
        module = sys.modules[waiting.pop()]
        for mention in set(_mentions(variables(module).values())) if module else ():
            referred = set(users.get(mention.rpartition(".")[2], ())) - found
            found |= referred
            waiting += referred
    return found


def _mentions(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, CodeType):
            yield from value.co_names
            yield from _mentions(constant for constant in value.co_consts if isinstance(constant, CodeType))
        elif isinstance(value, FunctionType):
            yield module_of(value)
            yield from _mentions([value.__code__])
        elif isinstance(value, type):
            yield from map(module_of, value.__mro__)
            methods = (getattr(held, "__func__", held) for held in vars(value).values())
            yield from _mentions(method for method in methods if isinstance(method, FunctionType))
        else:
            yield module_of(type(value))


def _is_the_users(name: str) -> bool:
    """Whether this loaded module is neither ours nor installed as a library."""
    module = sys.modules.get(name)
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    if not isinstance(file, str) or "-packages" in file or file.startswith(_STANDARD_LIBRARY):
        return False
    return Path(file).is_absolute() and name.partition(".")[0] not in _STATELESS_PACKAGES and not name.startswith("__")


def _is_imported_code(value: Any, module: str) -> bool:
    """A module, or a class or function at the top of another. It is watched there, if at all."""
    if isinstance(value, type | FunctionType):
        return module_of(value) != module and "<" not in value.__qualname__
    return isinstance(value, ModuleType)
