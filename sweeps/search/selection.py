"""Which trials go on to the next stage. A pruned trial has no score, and takes no part."""

from collections.abc import Iterable, Sequence

import numpy as np

from reinforce.config.schema import spell
from sweeps.config.space import Space, units
from sweeps.search.surrogate import Surrogate
from sweeps.store.trial import Trial


class Evidence:
    """All seed scores so far of one arm's settings, from the search and the race, signed so that higher is better.

    Trials of the same setting pool their seeds, under the number of the first. A failed run counts as the worst
    score of all, and a setting none of whose runs finished cannot be chosen.
    """

    def __init__(self, space: Space, trials: Sequence[Trial], sign: int, floor: float = -np.inf) -> None:
        self.first_trials: dict[int, Trial] = {}
        self._scores: dict[int, list[float]] = {}
        self._mean_returns: dict[int, float] = {}
        numbers_by_setting: dict[str, int] = {}
        self._finished: set[int] = set()
        worst = min((sign * score for trial in trials for score in trial.scores), default=0.0)
        for trial in trials:
            if trial.state == "pruned":
                continue
            number = numbers_by_setting.setdefault(spell(trial.params), trial.number)
            self.first_trials.setdefault(number, trial)
            scores = (
                np.where(trial.failed, worst, sign * np.array(trial.scores))
                if trial.scores
                else [worst] * len(trial.seeds)
            )
            self._scores.setdefault(number, []).extend(map(float, scores))
            if trial.scores and trial.number == number:
                self._finished.add(number)
            self._mean_returns[number] = -np.inf if trial.mean_return is None else trial.mean_return

        self.points = np.array([units(space, trial.params) for trial in self.first_trials.values()])
        ordered = [dimension.ordered for dimension in space.values()]
        self.surrogate = Surrogate(self.points, list(self._scores.values()), ordered, floor)
        fitted_numbers = np.array(list(self.first_trials))[self.surrogate.kept].tolist()
        self._estimates = dict(zip(fitted_numbers, self.surrogate.fitted().tolist(), strict=True))

    @property
    def contenders(self) -> list[int]:
        return [number for number in self.first_trials if number in self._finished]

    def estimate(self, number: int) -> float:
        """Of this trial's true mean score. One that the surrogate had no room for is among the worst."""
        return self._estimates.get(number, -np.inf)

    def best(self, among: Iterable[int], count: int) -> list[int]:
        """By the surrogate's estimate. Trials that share the top score, as at a return cap, rank by learning speed."""
        means = {number: round(float(np.mean(self._scores[number])), 9) for number in among if number in self._finished}
        estimates = {number: self.estimate(number) for number in means}
        top_mean = max(means.values())
        at_the_top = [number for number, mean in means.items() if mean == top_mean]
        estimates |= dict.fromkeys(at_the_top, max(estimates[number] for number in at_the_top))
        return sorted(means, key=lambda number: (-estimates[number], -self._mean_returns[number], number))[:count]
