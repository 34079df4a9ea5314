"""The scores of the winner and its variants on fresh seeds, and the paired differences that may be claimed from them.

All differences of one sweep share an error rate of 5%, by Bonferroni's rule. A part of it is spent on the first look,
and the rest on the variants that got more seeds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reinforce.config.schema import Flat, spell
from sweeps.analysis.intervals import ERROR_RATE, paired_difference
from sweeps.store.trial import Trial
from sweeps.store.verdict import Estimate
from sweeps.store.wave import Entry

_FIRST_LOOK = 0.15  # its share of the error rate


class Runs(NamedTuple):
    """Of one setting, in the order of the confirmation's seeds."""

    seeds: range
    scores: np.ndarray
    lost: np.ndarray


class Measurements:
    """`choosing` are the sweep's other trials, which show how far seeds can differ."""

    def __init__(self, winner: Flat, sign: int, choosing: Sequence[Trial], arms: int = 1) -> None:
        self.winner, self._sign, self._choosing, self._arms = winner, sign, choosing, arms
        self.rows: list[Entry] = []  # the variants
        self.first_seeds = 0
        self.unmeasured: list[str] = []
        self.runs_for_all = 0  # the least `sweep.explain_runs` that measures every variant
        self._trials: dict[str, list[Trial]] = {}

    def add(self, trial: Trial) -> None:
        self._trials.setdefault(spell(trial.params), []).append(trial)

    def first_look(self, entries: Sequence[Entry]) -> None:
        self.rows = [entry for entry in entries if entry.key]
        self.first_seeds = min(self.seeds(row.params) for row in self.rows)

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
        share = _FIRST_LOOK if len(own) == self.first_seeds else 1 - _FIRST_LOOK
        comparisons = self._arms * len({spell(row.params) for row in self.rows})
        swing = largest_swing([*self._choosing, *self.explaining_trials])
        return paired_difference(own, winner[: len(own)], share * ERROR_RATE / comparisons, swing)

    def doubts(self) -> list[float]:
        """For each variant after the first look, how much it deserves more seeds: 0 once its question is answered.

        Most go to those halfway to a claim. The others need few more, or would need too many.
        """
        gaps = [self.difference(row) for row in self.rows]
        claimed = {
            row.key for row, gap in zip(self.rows, gaps, strict=True) if gap.excludes_zero and not row.is_profile
        }
        weights = []
        for row, gap in zip(self.rows, gaps, strict=True):
            is_answered = gap.excludes_zero or gap.interval == [0, 0] or (row.key in claimed and not row.is_profile)
            low, high = gap.interval or (-1, 1)
            nearness = abs(gap.mean) / (abs(gap.mean) + min(abs(low), abs(high))) if not is_answered else 0
            weights.append(0 if is_answered else 0.4 + 6 * nearness * (1 - nearness))
        return weights

    def _as_stored(self, params: Flat) -> Runs:
        trials = self._trials[spell(params)]
        scores = [score for trial in trials for score in trial.scores or [np.nan] * len(trial.seeds)]
        seeds = range(trials[0].seeds[0], trials[0].seeds[0] + len(scores))
        return Runs(seeds, np.array(scores), np.concatenate([trial.lost for trial in trials]))


def largest_swing(trials: Sequence[Trial]) -> float:
    """Between two seeds of one trial."""
    return max((max(trial.scores) - min(trial.scores) for trial in trials if trial.scores), default=0.0)
