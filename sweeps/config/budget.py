"""Turns the user's budget, in runs or in trials, into the sizes of one arm's stages."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from reinforce.errors import InputError
from sweeps.config.options import MOST_SEEDS, MOST_TRIALS, SweepOptions

DEFAULT_RUNS = 336
_FEWEST_RACE_RUNS = 4
_CONFIRM_SEEDS, _FEWEST_CONFIRM_SEEDS = 40, 8
_FEWEST_USUAL_EXPLAIN_RUNS, _MOST_USUAL_EXPLAIN_RUNS = 18, 600
_WAVES = 8  # that the surrogate leads
_SMALLEST_WAVE, _LARGEST_WAVE = 4, 64  # in trials
_RACE_SHARES = {"bayes": 0.12, "tpe": 0.3, "random": 0.3, "grid": 0.4}


class Shape(NamedTuple):
    """The sizes of a sweep that has no model to steer them."""

    trials: int
    seeds: int
    first_wave: int
    wave: int
    finalists: int
    race_seeds: int


# By the fewest runs of a preset. Presets of slow environments have few.
_SHAPES = {200: Shape(64, 3, 32, 16, 9, 8), 64: Shape(32, 2, 16, 8, 6, 4), 0: Shape(12, 1, 8, 4, 3, 1)}


def shape_for(preset_runs: int) -> Shape:
    return next(shape for least, shape in _SHAPES.items() if preset_runs >= least)


class Round(NamedTuple):
    entrants: int
    seeds: int


@dataclass(frozen=True)
class Budget:
    sampler: str
    runs: int | None  # for search and race together; None where `trials` sizes the sweep
    trials: int  # the most settings
    seeds: int  # of a new setting
    first_wave: int
    wave: int
    prunes: bool  # at the median
    stops_early: bool  # where that is safe
    finalists: int | None  # None, like the next, follows the runs that are left
    race_seeds: int | None
    confirm_seeds: int
    has_free_seeds: bool = False  # `seeds` is then the first wave's, and later ones spread the runs that are left

    @property
    def search_runs(self) -> int:
        if self.runs is None:
            return self.trials * self.seeds
        return self.runs - self.race_runs

    @property
    def race_runs(self) -> int:
        share = round(_RACE_SHARES[self.sampler] * (self.runs or 0))
        return sum(entrants * seeds for entrants, seeds in self.race(self.trials, share))

    @property
    def choosing_runs(self) -> int:
        return self.search_runs + self.race_runs

    @property
    def has_nested_race(self) -> bool:
        """Whether only the entrants of one round may enter the next, and win."""
        return self.finalists is not None or self.race_seeds is not None

    def check(self) -> None:
        """Refuses sizes that the runs cannot pay for."""
        needed = self.seeds * (self.trials if self.sampler == "grid" else 1)
        if self.runs is not None and needed > self.search_runs:
            searching = f"the grid needs {needed:,}" if self.sampler == "grid" else f"one trial needs {needed:,}"
            raise InputError(
                f"A budget of {self.runs:,} runs is too small: {searching}, and the race {self.race_runs:,}. "
                "Raise sweep.runs, or lower sweep.seeds, sweep.finalists or sweep.race_seeds."
            )

    def race(self, contenders: int, runs: float) -> list[Round]:
        """`runs` counts only for the sizes that are not given."""
        usual = min(max(round(1.45 * max(runs, 0) ** 0.5), 2), 9)
        first = min(usual if self.finalists is None else self.finalists, contenders)
        if first < 2:
            return []
        if self.has_nested_race:
            second = max(2, math.ceil(first / 3))
            seeds = self.race_seeds or min(max(1, int(runs // (first + 3 * second))), MOST_SEEDS // 3)
            return [Round(first, seeds), Round(second, 3 * seeds)]
        if runs < _FEWEST_RACE_RUNS:
            return []
        first = min(first, int(runs / 2), max(5, int(runs / 4)))
        opening, second = Round(first, min(int(runs / 2 / first), MOST_SEEDS)), max(2, first // 2)
        return [opening, Round(second, min(int((runs - first * opening.seeds) / second), MOST_SEEDS))]


class Extent(NamedTuple):
    """Of one arm's space."""

    keys: int
    settings: float  # infinite with a real interval
    is_grid: bool  # all its keys are lists


def budget_in_trials(sweep: SweepOptions, shape: Shape, extent: Extent, arms: int) -> Budget:
    """Lists are tried whole, whatever the number of trials."""
    trials = max(1, (sweep.trials or shape.trials) // arms)
    sampler = "grid" if extent.is_grid or extent.settings <= trials else sweep.name
    trials = int(extent.settings) if sampler == "grid" else trials
    return Budget(
        sampler,
        None,
        trials,
        sweep.seeds or shape.seeds,
        *_waves(sweep, shape, sampler, trials, extent.keys, arms),
        prunes=sweep.prune is True and sampler != "grid",
        stops_early=False,  # what it saved would buy nothing
        finalists=shape.finalists if sweep.finalists is None else sweep.finalists,
        race_seeds=sweep.race_seeds or shape.race_seeds,
        confirm_seeds=_CONFIRM_SEEDS if sweep.confirm_seeds is None else sweep.confirm_seeds,
    )


def budget_in_runs(sweep: SweepOptions, shape: Shape, extent: Extent, arms: int, runs: int) -> Budget:
    """`runs` is this arm's share. A space that they can cover is tried whole."""
    most_trials = int(min(extent.settings, MOST_TRIALS // arms))
    confirm_seeds = _confirm_seeds(sweep, runs) if sweep.confirm_seeds is None else sweep.confirm_seeds
    budget = Budget(
        "grid",
        runs,
        trials=most_trials,
        seeds=1,
        first_wave=0,
        wave=0,
        prunes=False,
        stops_early=False,
        finalists=sweep.finalists,
        race_seeds=sweep.race_seeds,
        confirm_seeds=confirm_seeds,
    )
    if budget.search_runs >= extent.settings * (sweep.seeds or 1) or sweep.name == "grid":
        return replace(budget, seeds=sweep.seeds or seeds_to_spread(budget.search_runs, most_trials, math.floor))

    budget = replace(budget, sampler=sweep.name, prunes=sweep.prune is True)
    seeds = sweep.seeds or max(1, min(shape.seeds, budget.search_runs))
    if sweep.name == "bayes":
        budget = replace(budget, stops_early=sweep.prune is None, has_free_seeds=sweep.seeds is None)
        seeds = sweep.seeds or seeds_to_spread(budget.search_runs, enough_settings(extent.keys), round)
    first_wave, wave = _waves(sweep, shape, sweep.name, budget.search_runs // seeds, extent.keys, arms)
    return replace(budget, seeds=seeds, first_wave=first_wave, wave=wave)


def usual_explain_runs(budget: Budget, keys: int, has_discount: bool, is_own_trainer: bool) -> int:
    """Each key, and the gamma profile, get a share of the search's runs. A user's trainer is taken to be costly."""
    share_of_a_key = 0.12 if is_own_trainer else 0.3
    share = max(share_of_a_key * min(keys, 5), 0.3)
    if has_discount:
        share += 0.6
    runs = round(max(share * budget.choosing_runs, 0.6 * budget.confirm_seeds))
    return 0 if runs < _FEWEST_USUAL_EXPLAIN_RUNS or not keys else min(runs, _MOST_USUAL_EXPLAIN_RUNS)


def enough_settings(keys: int) -> int:
    """Past this many, more seeds serve as well as more settings, and each setting costs a run in MLflow."""
    return max(40, 19 * keys**2)


def seeds_to_spread(runs: float, settings: int, rounding: Callable[[float], int]) -> int:
    return min(max(1, rounding(runs / settings)), MOST_SEEDS)


def _confirm_seeds(sweep: SweepOptions, runs: int) -> int:
    if sweep.runs is None and sweep.minutes is None:
        return _CONFIRM_SEEDS
    fewest = _FEWEST_CONFIRM_SEEDS if sweep.minutes is None else 2  # a time must hold the whole sweep
    return min(max(round(0.4 * runs), fewest), _CONFIRM_SEEDS)


def _waves(sweep: SweepOptions, shape: Shape, sampler: str, trials: int, keys: int, arms: int) -> tuple[int, int]:
    """The trials of the first wave, and of each later one. Methods share given waves as they share the trials."""
    first_wave, wave = sweep.first_wave or shape.first_wave, sweep.wave or shape.wave
    first_wave, wave = max(first_wave // arms, min(first_wave, 8)), math.ceil(wave / arms)
    if sampler == "bayes" and sweep.first_wave is None:
        first_wave = min(max(round((0.33 if keys <= 2 else 0.22) * trials), 8), _LARGEST_WAVE)
    if sampler == "bayes" and sweep.wave is None:
        wave = min(max(math.ceil((trials - first_wave) / _WAVES), _SMALLEST_WAVE), _LARGEST_WAVE)
    return first_wave, wave
