"""The search as an Optuna study in its own units, for optuna-dashboard."""

import json
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from reinforce.config.schema import Flat, spell
from reinforce.files import write_text
from sweeps.config.arm import Arm
from sweeps.config.space import Choice, Dimension
from sweeps.store.folder import Store
from sweeps.store.trial import Trial


def write_journal(store: Store, searches: Sequence[tuple[Arm, list[Trial]]], sign: int) -> None:
    """One study an arm. The journal is built in memory and written whole, so a kill cannot tear it."""
    backend = _MemoryJournal()
    storage = JournalStorage(backend)
    for arm, trials in searches:
        space, name = arm.space, f"{store.name} {arm.name}".strip()
        study = optuna.create_study(storage=storage, study_name=name, direction="maximize" if sign > 0 else "minimize")
        distributions = {key: _distribution(dimension) for key, dimension in space.items()}
        for trial in trials:
            params = {key: _param(space[key], value) for key, value in trial.params.items() if key in space}
            study.add_trial(
                optuna_trial(trial.number, trial.score, params, {key: distributions[key] for key in params})
            )
    write_text(store.folder / "optuna.journal", "".join(json.dumps(entry) + "\n" for entry in backend.entries))


def optuna_trial(
    number: int, value: float | None, params: Flat, distributions: dict[str, BaseDistribution]
) -> FrozenTrial:
    """One with no value was pruned."""
    state = TrialState.PRUNED if value is None else TrialState.COMPLETE
    return create_trial(
        state=state, value=value, params=params, distributions=distributions, user_attrs={"trial": number}
    )


class _MemoryJournal(BaseJournalBackend):
    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self.entries[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.entries += logs


def _param(dimension: Dimension, value: Any) -> Any:
    """Optuna stores only numbers and text."""
    return value if dimension.ordered else spell(value)


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution([_param(dimension, value) for value in dimension.values])
    if dimension.integer:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.scale == "log")
    return FloatDistribution(dimension.low, dimension.high, log=dimension.scale == "log")
