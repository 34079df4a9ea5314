"""Proposes trials, wave by wave. The only module that imports Optuna.

A proposal is a function of the sweep's seed, the trial's index and the complete waves before it. Nothing else carries
over, so a resumed or extended sweep proposes what a fresh one does.
"""

import heapq
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from reinforce.config.schema import Flat, spell
from reinforce.files import write_text
from sweeps.config.options import SweepOptions
from sweeps.config.space import Choice, Dimension, Space, units
from sweeps.store.folder import Trial

_BEST, _LATEST = 64, 448
_MARGIN = 0.15  # TPE may propose past a bound, which means the bound: the best gamma often lies right on it

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Search:
    """Optuna works in the unit cube, where every dimension already has its scale."""

    def __init__(self, space: Space, options: SweepOptions, seed: int, sign: int) -> None:
        self._space, self._options, self._seed, self._sign = space, options, seed, sign
        self._distributions = {key: _unit_distribution(dimension) for key, dimension in space.items()}
        self._told: list[FrozenTrial] = []

    def tell(self, trials: list[Trial]) -> None:
        for trial in trials:
            place = zip(self._space.items(), units(self._space, trial.params), strict=True)
            params = {key: unit if dimension.ordered else _index(dimension, unit) for (key, dimension), unit in place}
            self._told.append(_frozen(trial, params, self._distributions, self._sign))

    def propose(self, indexes: range) -> list[Flat]:
        points = self._first_wave()[: len(indexes)] if indexes.start == 0 else self._led_wave(indexes)
        return [
            {key: d.value(unit) for (key, d), unit in zip(self._space.items(), point, strict=True)} for point in points
        ]

    def _history(self) -> list[FrozenTrial]:
        """A proposal's cost grows with the trials that TPE reads. Of very many, it gets the best and the latest."""
        older, latest = self._told[:-_LATEST], self._told[-_LATEST:]
        scored = [trial for trial in older if trial.value is not None]
        return heapq.nlargest(_BEST, scored, key=lambda trial: trial.value or 0) + latest

    def _first_wave(self) -> list[list[float]]:
        """A Latin hypercube. Its columns are shuffled independently, which is what the test of effects relies on."""
        size, random = self._options.first_wave, np.random.default_rng([self._seed, 0])
        points = np.stack([(random.permutation(size) + random.random(size)) / size for _ in self._space], axis=1)
        if self._options.name == "random":
            points = random.random(points.shape)
        if "gamma" in self._space:  # both ends come first, so that the shortest sweep has them
            column = list(self._space).index("gamma")
            high, low = int(points[:, column].argmax()), int(points[:, column].argmin())
            points[[high, low], column] = 1, 0
            points = points[[high, low, *(row for row in range(size) if row not in (high, low))]]
        listed: list[list[float]] = points.tolist()
        return listed

    def _led_wave(self, indexes: range) -> Iterator[list[float]]:
        study, is_tpe = optuna.create_study(direction="maximize"), self._options.name == "tpe"
        if is_tpe:
            study.add_trials(self._history())
        for index in indexes:
            seed = int(np.random.SeedSequence([self._seed, 1, index]).generate_state(1)[0])
            study.sampler = TPESampler(seed=seed, n_startup_trials=2) if is_tpe else RandomSampler(seed)
            params = study.ask(self._distributions).params
            yield [params[key] if d.ordered else (params[key] + 0.5) / _size(d) for key, d in self._space.items()]


def waves(trials: int, options: SweepOptions) -> list[range]:
    """Their bounds depend on neither `workers` nor `sweep.trials`."""
    starts = [0, *range(options.first_wave, trials, options.wave)]
    return [range(start, end) for start, end in zip(starts, [*starts[1:], trials], strict=True)]


def write_journal(path: Path, studies: dict[str, tuple[Space, list[Trial]]], sign: int) -> None:
    """The search in its own units, for optuna-dashboard. It is built in memory, and written whole."""
    backend = _MemoryJournal()
    storage = JournalStorage(backend)
    for name, (space, trials) in studies.items():
        study = optuna.create_study(storage=storage, study_name=name, direction="maximize" if sign > 0 else "minimize")
        shown = {key: _natural_distribution(dimension) for key, dimension in space.items()}
        for trial in trials:
            params = {key: _natural(space[key], value) for key, value in trial.params.items() if key in space}
            study.add_trial(_frozen(trial, params, {key: shown[key] for key in params}, 1))
    write_text(path, "".join(json.dumps(entry) + "\n" for entry in backend.entries))


class _MemoryJournal(BaseJournalBackend):
    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self.entries[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.entries += logs


def _frozen(trial: Trial, params: Flat, distributions: dict[str, BaseDistribution], sign: int) -> FrozenTrial:
    return create_trial(
        state=TrialState.PRUNED if trial.score is None else TrialState.COMPLETE,
        value=None if trial.score is None else sign * trial.score,
        params=params,
        distributions=distributions,
        user_attrs={"trial": trial.number},
    )


def _size(dimension: Dimension) -> int:
    assert isinstance(dimension, Choice)
    return len(dimension.values)


def _index(dimension: Dimension, unit: float) -> int:
    return int(unit * _size(dimension))


def _unit_distribution(dimension: Dimension) -> BaseDistribution:
    return (
        FloatDistribution(-_MARGIN, 1 + _MARGIN)
        if dimension.ordered
        else CategoricalDistribution(range(_size(dimension)))
    )


def _natural(dimension: Dimension, value: Any) -> Any:
    return value if dimension.ordered else spell(value)


def _natural_distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution([_natural(dimension, value) for value in dimension.values])
    if dimension.integer:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.scale == "log")
    return FloatDistribution(dimension.low, dimension.high, log=dimension.scale == "log")
