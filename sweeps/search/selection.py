"""Which trials go on. A pruned trial has no score, and takes no part."""

from collections.abc import Iterable

import numpy as np

from reinforce.config.schema import spell
from sweeps.config.space import Space, units
from sweeps.search.surrogate import Surface
from sweeps.store.folder import Trial


class Evidence:
    """All seed scores so far of one arm's settings, from the search and the race, signed so that higher is better."""

    def __init__(self, space: Space, trials: Iterable[Trial], sign: int, random_score: float) -> None:
        self.first: dict[int, Trial] = {}
        self.scores: dict[int, list[float]] = {}
        self._mean_returns: dict[int, float] = {}
        earliest: dict[str, int] = {}  # trials of the same setting pool their seeds under the first one's number
        for trial in trials:
            if trial.scores:
                number = earliest.setdefault(spell(trial.params), trial.number)
                self.first.setdefault(number, trial)
                self.scores.setdefault(number, []).extend(sign * score for score in trial.scores)
                self._mean_returns[number] = -np.inf if trial.mean_return is None else trial.mean_return
        self.points = np.array([units(space, trial.params) for trial in self.first.values()])
        ordered = [dimension.ordered for dimension in space.values()]
        self.surface = Surface(self.points, list(self.scores.values()), ordered, floor=sign * random_score)
        numbers = np.array(list(self.first))[self.surface.kept].tolist()
        self.estimates: dict[int, float] = dict(zip(numbers, self.surface.fitted().tolist(), strict=True))

    def best(self, among: Iterable[int], count: int) -> list[int]:
        """By the surface's estimate. Trials that share the top score, as at a return cap, rank by speed of learning."""
        means = {number: round(float(np.mean(self.scores[number])), 9) for number in among if number in self.scores}
        level, top = {number: self.estimates.get(number, -np.inf) for number in means}, max(means.values())
        capped = [number for number, mean in means.items() if mean == top]
        level |= dict.fromkeys(capped, max(level[number] for number in capped))
        return sorted(means, key=lambda number: (-level[number], -self._mean_returns[number], number))[:count]


def pruning_bar(earlier: list[Trial]) -> float | None:
    """The median, over the trials of earlier waves that ran to the end, of the return at half the budget."""
    midway = [trial.midway_return for trial in earlier if trial.scores and trial.midway_return is not None]
    return float(np.median(midway)) if midway else None
