"""`sweep=tpe`: a Latin hypercube, and then waves that Optuna's TPE leads."""

import heapq

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial

from reinforce.config.schema import Flat
from sweeps.config.budget import Budget
from sweeps.config.space import Dimension, units
from sweeps.search.journal import optuna_trial
from sweeps.search.sampler import Sampler, categories, wave_of
from sweeps.store.trial import Trial

# A proposal's cost grows with the trials that TPE reads. Of very many, it gets the best and the latest.
_BEST_TRIALS, _LATEST_TRIALS = 64, 448
_MARGIN = 0.15  # TPE may propose past a bound, which means the bound: the best discount often lies right on it


class Tpe(Sampler):
    """A wave's bounds do not depend on the budget, so an extended sweep proposes what a fresh one does."""

    def ask(self, trials: list[Trial], room: int, budget: Budget) -> list[Flat]:
        first = len(trials)
        if first < budget.first_wave:
            points = self._hypercube(budget.first_wave, np.random.default_rng([self._seed, 0]))
            return list(map(self._params, self._with_both_ends_first(points)[first : first + room].tolist()))
        wave = wave_of(first, budget.first_wave, budget.wave)
        distributions = {key: _unit_distribution(dimension) for key, dimension in self._space.items()}
        study = optuna.create_study(direction="maximize")
        study.add_trials(self._history(trials[: wave.start], distributions))
        proposals = []
        for index in range(wave.start, min(wave.stop, first + room)):
            # A new one for each trial, since a sampler's generator cannot be restored on resuming.
            seed = int(np.random.SeedSequence([self._seed, 1, index]).generate_state(1)[0])
            study.sampler = TPESampler(seed=seed, n_startup_trials=2)
            params = study.ask(distributions).params
            proposals.append(self._params(_from_optuna(d, params[key]) for key, d in self._space.items()))
        return proposals[first - wave.start :]

    def _history(self, trials: list[Trial], distributions: dict[str, BaseDistribution]) -> list[FrozenTrial]:
        worst = min((self._sign * trial.score for trial in trials if trial.score is not None), default=0.0)

        def value(trial: Trial) -> float | None:
            if trial.state != "pruned" and all(trial.lost):
                return worst
            return None if trial.score is None else self._sign * trial.score

        older, latest = trials[:-_LATEST_TRIALS], trials[-_LATEST_TRIALS:]
        scored = [trial for trial in older if trial.score is not None]
        history = []
        for trial in heapq.nlargest(_BEST_TRIALS, scored, key=lambda trial: value(trial) or 0) + latest:
            place = zip(self._space.items(), units(self._space, trial.params), strict=True)
            params = {key: _to_optuna(dimension, unit) for (key, dimension), unit in place}
            history.append(optuna_trial(trial.number, value(trial), params, distributions))
        return history


def _unit_distribution(dimension: Dimension) -> BaseDistribution:
    count = categories(dimension)
    return CategoricalDistribution(range(count)) if count else FloatDistribution(-_MARGIN, 1 + _MARGIN)


def _to_optuna(dimension: Dimension, unit: float) -> float:
    count = categories(dimension)
    return int(unit * count) if count else unit


def _from_optuna(dimension: Dimension, param: float) -> float:
    count = categories(dimension)
    return (param + 0.5) / count if count else param
