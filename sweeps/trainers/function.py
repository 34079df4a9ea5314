"""A trainer that is a Python function, which returns its score or yields scores as it trains."""

import copy
import inspect
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, cast

from reinforce.config.imports import import_named
from reinforce.config.settings import Settings
from reinforce.errors import InputError, ReinforceError, suggest, user_traceback
from reinforce.isolation.supervision import supervisor


class Function:
    def __init__(self, settings: Settings) -> None:
        self._name = str(settings.trainer)
        self.function = _imported(self._name)
        try:
            self._signature = inspect.signature(self.function)
        except (TypeError, ValueError):
            raise InputError(f"trainer={self._name} is no function. Name one, as in my_file:train.") from None
        self.uses_folder = "folder" in self._signature.parameters

    def check(self, params: dict[str, Any]) -> None:
        """Refuses a call that could not be made."""
        parameters = self._signature.parameters
        named = [
            name for name, each in parameters.items() if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        ]
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            if "seed" not in named:
                raise InputError(
                    f"{self._name} takes no argument `seed`. It is called as function(seed=..., **params)."
                )
            if unknown := [name for name in params if name not in named]:
                hint = suggest(str(unknown[0]), named) or f" It takes {', '.join(named)}."
                raise InputError(f"params.{unknown[0]}: {self._name} has no such argument.{hint}")
        try:
            self._signature.bind(**self._arguments(params, 0, Path()))
        except TypeError as error:
            raise InputError(f"{self._name} cannot be called: {error}. Give each as params.NAME=VALUE.") from None

    def defaults(self) -> dict[str, Any]:
        """The defaults of its arguments, where they are values that a search could take."""
        defaults = {name: each.default for name, each in self._signature.parameters.items()}
        return {name: value for name, value in defaults.items() if type(value) in (int, float, bool, str)}

    def points(
        self, params: dict[str, Any], seed: int, folder: Path, _: Callable[[], None]
    ) -> Generator[Any, None, None]:
        result = self.function(**self._arguments(params, seed, folder))
        if not isinstance(result, Iterator):
            yield result
            return
        returned = yield from cast(Generator[Any, None, Any], result)
        if returned is not None:  # a generator may end with `return score`
            yield returned

    def _arguments(self, params: dict[str, Any], seed: int, folder: Path) -> dict[str, Any]:
        own = copy.deepcopy(dict(params))  # it may change a list that it is given
        return own | {"seed": seed} | ({"folder": folder} if self.uses_folder else {})


def _imported(name: str) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = import_named("trainer", name)
    except (Exception, SystemExit) as error:  # a script that parses its arguments on import exits
        if isinstance(error, ReinforceError) or supervisor().in_process:
            raise
        raise InputError(f"trainer={name} cannot be imported:\n{user_traceback(error)}") from None
    return function
