"""Proposes settings, wave by wave: a Latin hypercube first, and then one of Optuna's samplers.

A proposal is a function of the sweep's seed, the trial's index and the complete waves before it. Nothing else carries
over, so a resumed or extended sweep proposes what a fresh one does.
"""

import heapq
from collections.abc import Iterator

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState, create_trial

from reinforce.config.schema import Flat, Role
from sweeps.config.options import SweepOptions
from sweeps.config.space import Choice, Dimension, Space, key_with_role, units
from sweeps.store.trial import Trial

# A proposal's cost grows with the trials that TPE reads. Of very many, it gets the best and the latest.
_BEST_TRIALS, _LATEST_TRIALS = 64, 448
_LARGEST_WAVE = 1024
_MARGIN = 0.15  # TPE may propose past a bound, which means the bound: the best discount often lies right on it

optuna.logging.set_verbosity(optuna.logging.WARNING)


def waves(trials: int, options: SweepOptions) -> list[range]:
    """The trials' indexes, by wave. A wave's start depends on neither `workers` nor `sweep.trials`."""
    reads_no_scores = options.name == "random" and not options.prune  # so no trial need wait for another
    starts = [0, *range(options.first_wave, trials, _LARGEST_WAVE if reads_no_scores else options.wave)]
    return [range(start, end) for start, end in zip(starts, [*starts[1:], trials], strict=True)]


class Sampler:
    """Optuna works in the unit cube, where every dimension already has its scale, and always maximises."""

    def __init__(self, space: Space, options: SweepOptions, seed: int, sign: int) -> None:
        self._space, self._options, self._seed, self._sign = space, options, seed, sign
        self._distributions = {key: _unit_distribution(dimension) for key, dimension in space.items()}
        self._told: list[FrozenTrial] = []

    def ask(self, wave: range) -> list[Flat]:
        points = self._first_wave()[: len(wave)] if wave.start == 0 else self._later_wave(wave)
        return [
            {key: dimension.value(unit) for (key, dimension), unit in zip(self._space.items(), point, strict=True)}
            for point in points
        ]

    def tell(self, trials: list[Trial]) -> None:
        for trial in trials:
            place = zip(self._space.items(), units(self._space, trial.params), strict=True)
            params = {key: _to_optuna(dimension, unit) for (key, dimension), unit in place}
            value = None if trial.score is None else self._sign * trial.score
            self._told.append(optuna_trial(trial.number, value, params, self._distributions))

    def _first_wave(self) -> list[list[float]]:
        """A Latin hypercube. Its columns are shuffled independently, which is what the test of effects relies on."""
        size, random = self._options.first_wave, np.random.default_rng([self._seed, 0])
        points = np.stack([(random.permutation(size) + random.random(size)) / size for _ in self._space], axis=1)
        if self._options.name == "random":
            points = random.random(points.shape)
        if discount := key_with_role(self._space, Role.DISCOUNT):
            points = _with_both_ends_first(points, list(self._space).index(discount))
        listed: list[list[float]] = points.tolist()
        return listed

    def _later_wave(self, wave: range) -> Iterator[list[float]]:
        study = optuna.create_study(direction="maximize")
        if self._options.name != "random":
            study.add_trials(self._history())
        for index in wave:
            study.sampler = self._optuna_sampler(index)
            params = study.ask(self._distributions).params
            yield [_from_optuna(dimension, params[key]) for key, dimension in self._space.items()]

    def _optuna_sampler(self, index: int) -> BaseSampler:
        """A new one for each trial, since a sampler's generator cannot be restored on resuming."""
        seed = int(np.random.SeedSequence([self._seed, 1, index]).generate_state(1)[0])
        if self._options.name == "random":
            return RandomSampler(seed)
        return TPESampler(seed=seed, n_startup_trials=2)

    def _history(self) -> list[FrozenTrial]:
        older, latest = self._told[:-_LATEST_TRIALS], self._told[-_LATEST_TRIALS:]
        scored = [trial for trial in older if trial.value is not None]
        return heapq.nlargest(_BEST_TRIALS, scored, key=lambda trial: trial.value or 0) + latest


def optuna_trial(
    number: int, value: float | None, params: Flat, distributions: dict[str, BaseDistribution]
) -> FrozenTrial:
    """One with no value was pruned."""
    state = TrialState.PRUNED if value is None else TrialState.COMPLETE
    return create_trial(
        state=state, value=value, params=params, distributions=distributions, user_attrs={"trial": number}
    )


def _with_both_ends_first(points: np.ndarray, column: int) -> np.ndarray:
    """Moves the outermost points of this column onto its bounds, and to the front, so a short sweep has them."""
    high, low = int(points[:, column].argmax()), int(points[:, column].argmin())
    points[high, column] = 1
    points[low, column] = 0
    others = [row for row in range(len(points)) if row not in (high, low)]
    return points[[high, low, *others]]


def _unit_distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice) and not dimension.ordered:
        return CategoricalDistribution(range(len(dimension.values)))
    return FloatDistribution(-_MARGIN, 1 + _MARGIN)


def _to_optuna(dimension: Dimension, unit: float) -> float:
    if isinstance(dimension, Choice) and not dimension.ordered:
        return int(unit * len(dimension.values))
    return unit


def _from_optuna(dimension: Dimension, param: float) -> float:
    if isinstance(dimension, Choice) and not dimension.ordered:
        return (param + 0.5) / len(dimension.values)
    return param
