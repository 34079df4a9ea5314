"""The state that all of a user's code shares within a process: module and class variables, and generators."""

import os
from collections.abc import Iterable
from typing import Any

from reinforce.generators import global_states, reseed, was_unseeded
from reinforce.isolation.fingerprint import TooLarge, fingerprint, objects_in
from reinforce.isolation.reach import Reach

_MOST_OBJECTS = 20_000  # of one variable, which may lead to the whole interpreter


class SharedState:
    """Notes the shared state as it is now. `makers` are the classes and functions that the user named."""

    def __init__(self, makers: Iterable[Any]) -> None:
        self.reach = Reach(makers)
        self._variables, self._environment = self._fingerprints(), dict(os.environ)
        self._generators = fingerprint(global_states())

    def changed_variables(self) -> dict[str, str | None]:
        """The changed variables with their fingerprints now. One that is too large to watch always counts."""
        before, now = self._variables, self._fingerprints()
        if (environment := dict(os.environ)) != self._environment:
            before, now = before | _entries(self._environment), now | _entries(environment)
        return {name: now.get(name) for name in sorted(now | before) if now.get(name) != before.get(name)}

    def first_change(self) -> str | None:
        """A change in words that complete 'The environment ...'. None if nothing has changed."""
        if fingerprint(global_states()) != self._generators:
            return "draws from a global random generator"
        return next((f"may change {name}" for name in self.changed_variables()), None)

    def _fingerprints(self) -> dict[str, str]:
        fingerprints = {}
        for name, value in self.reach.variables().items():
            try:
                fingerprints[name] = fingerprint(value, self.reach.module_names, _MOST_OBJECTS)
            except TooLarge:
                fingerprints[name] = os.urandom(12).hex()
        return fingerprints


class Unseeded:
    """The generators of modules that were given no seed. Runs start from copies, so all would get the same numbers."""

    def __init__(self, reach: Reach) -> None:
        held = {name: objects_in(value, reach.module_names, _MOST_OBJECTS) for name, value in reach.variables().items()}
        self._generators = {name: list(filter(was_unseeded, objects)) for name, objects in held.items()}

    def reseed(self, seed: int) -> None:
        for name, generators in self._generators.items():
            reseed(generators, name, seed)


def _entries(environment: dict[str, str]) -> dict[str, str]:
    return {f"os.environ[{name!r}]": fingerprint(value) for name, value in environment.items()}
