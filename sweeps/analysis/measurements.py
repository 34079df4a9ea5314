"""The scores of the winner and its variants on fresh seeds, and the differences that may be claimed from them.

All differences of one sweep share an error rate of 5%, by Bonferroni's rule. Each is looked at up to three times, with
more seeds each time, and each look has its own part of that rate.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reinforce.config.schema import Flat, spell
from sweeps.analysis.intervals import ERROR_RATE, difference_on_shared_seeds
from sweeps.config.space import Space, is_near
from sweeps.store.estimate import Estimate
from sweeps.store.trial import Trial
from sweeps.store.wave import Entry, Wave


class Runs(NamedTuple):
    """Of one setting, in the order of the confirmation's seeds."""

    seeds: range
    scores: np.ndarray
    lost: np.ndarray


class Measurements:
    """`choosing` are the sweep's other trials, which show how far seeds can differ."""

    def __init__(self, space: Space, winner: Flat, sign: int, choosing: Sequence[Trial], arms: int = 1) -> None:
        self.winner, self._sign, self._choosing, self._arms = winner, sign, choosing, arms
        self._space = space
        self.rows: list[Entry] = []  # the variants
        self.tuning: list[Trial] = []  # they chose the other keys at each gamma, and so measure nothing
        self.unmeasured: list[str] = []
        self.runs_for_all = 0  # the least `sweep.explain_runs` that measures every variant
        self._trials: dict[str, list[Trial]] = {}
        self._error_shares: dict[str, float] = {}  # by setting, that of its last look

    def add(self, trial: Trial) -> None:
        self._trials.setdefault(spell(trial.params), []).append(trial)

    def look(self, wave: Wave) -> None:
        """After each wave of variants. The first names them all."""
        self.rows = self.rows or [entry for entry in wave.entries if entry.key]
        self._error_shares |= {spell(entry.params): wave.error_share for entry in wave.entries}

    def is_broken(self, row: Entry) -> bool:
        return bool(self._as_stored(row.params).lost.all())

    @property
    def explaining_trials(self) -> list[Trial]:
        return [trial for trials in self._trials.values() for trial in trials if trial.stage != "confirm"]

    def seeds(self, params: Flat) -> int:
        return sum(len(trial.seeds) for trial in self._trials.get(spell(params), ()))

    def runs(self, params: Flat) -> Runs:
        """A lost run counts as no better than the worst that this setting or the winner finished."""
        own = self._as_stored(params)
        both = own, self._as_stored(self.winner)
        finished = self._sign * np.concatenate([runs.scores[~runs.lost] for runs in both])
        worst = finished.min() if len(finished) else min(self._sign * s for t in self._choosing for s in t.scores)
        return own._replace(scores=np.where(own.lost, self._sign * np.fmin(self._sign * own.scores, worst), own.scores))

    def difference(self, row: Entry) -> Estimate:
        """The variant less the winner."""
        own, winner = self.runs(row.params).scores, self.runs(self.winner).scores
        comparisons = self._arms * len({spell(row.params) for row in self.rows})
        error_rate = self._error_shares[spell(row.params)] * ERROR_RATE / comparisons
        dimension = self._space[row.key]
        alike = [
            trial
            for trial in (*self._choosing, *self.explaining_trials)
            if trial.params == self.winner or is_near(dimension, trial.params.get(row.key), row.params[row.key])
        ]
        return difference_on_shared_seeds(own, winner, error_rate, largest_swing(alike))

    def nearness(self) -> list[float | None]:
        """How near each variant is to a claim, from 0 to 1. None once its question is answered."""
        gaps = [self.difference(row) for row in self.rows]
        claimed = {(row.key, row.is_profile) for row, gap in zip(self.rows, gaps, strict=True) if gap.excludes_zero}
        found: list[float | None] = []
        for row, gap in zip(self.rows, gaps, strict=True):
            is_answered = gap.excludes_zero or gap.interval == [0, 0] or self.is_broken(row)
            if is_answered or (not row.is_profile and (row.key, False) in claimed):
                found.append(None)
            else:
                beyond_zero = min(map(abs, gap.interval or ()))
                found.append(abs(gap.mean) / ((abs(gap.mean) + beyond_zero) or 1))
        return found

    def _as_stored(self, params: Flat) -> Runs:
        trials = self._trials[spell(params)]
        scores = [score for trial in trials for score in trial.scores or [np.nan] * len(trial.seeds)]
        seeds = range(trials[0].seeds[0], trials[0].seeds[0] + len(scores))
        return Runs(seeds, np.array(scores), np.concatenate([trial.lost for trial in trials]))


def largest_swing(trials: Sequence[Trial]) -> float:
    """Between two seeds of one trial."""
    return max((max(trial.scores) - min(trial.scores) for trial in trials if trial.scores), default=0.0)
