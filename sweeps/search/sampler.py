"""What proposes a wave of settings, and the two samplers that read no scores.

A proposal is a function of the sweep's seed, the trial's index and the complete waves before it. Nothing else carries
over, so a resumed sweep proposes what an unbroken one does.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
import optuna

from reinforce.config.schema import Flat, Role, spell
from sweeps.config.arm import Arm
from sweeps.config.budget import Budget
from sweeps.config.space import Choice, Dimension, key_with_role
from sweeps.store.trial import Trial

_LARGEST_WAVE = 1024

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Sampler(ABC):
    """It works in the unit cube, where every dimension already has its scale."""

    def __init__(self, arm: Arm, seed: int, sign: int) -> None:
        self._arm, self._space, self._seed, self._sign = arm, arm.space, seed, sign

    @abstractmethod
    def ask(self, trials: list[Trial], room: int, budget: Budget) -> list[Flat]:
        """The next wave after these trials, of at most `room` settings. It is empty if none is left to try."""

    def _params(self, point: Iterable[float]) -> Flat:
        values = {key: dimension.value(unit) for (key, dimension), unit in zip(self._space.items(), point, strict=True)}
        return self._arm.applicable(values)

    def _hypercube(self, size: int, random: np.random.Generator) -> np.ndarray:
        return np.stack([(random.permutation(size) + random.random(size)) / size for _ in self._space], axis=1)

    def _with_both_ends_first(self, points: np.ndarray) -> np.ndarray:
        """Moves the outermost discounts onto their bounds, and to the front, so that a short sweep has them."""
        discount = key_with_role(self._space, Role.DISCOUNT)
        if discount is None or len(points) < 2:
            return points
        column = list(self._space).index(discount)
        high, low = int(points[:, column].argmax()), int(points[:, column].argmin())
        points[high, column] = 1
        points[low, column] = 0
        others = [row for row in range(len(points)) if row not in (high, low)]
        return points[[high, low, *others]]


class Grid(Sampler):
    def ask(self, trials: list[Trial], room: int, budget: Budget) -> list[Flat]:
        return untried(self._arm.grid(), trials)[:room]


class Uniform(Sampler):
    def ask(self, trials: list[Trial], room: int, budget: Budget) -> list[Flat]:
        first, size = len(trials), budget.first_wave
        if first < size:
            points = np.random.default_rng([self._seed, 0]).random((size, len(self._space)))
            return list(map(self._params, self._with_both_ends_first(points)[first : first + room].tolist()))
        wave = wave_of(first, budget.first_wave, budget.wave if budget.prunes else _LARGEST_WAVE)
        randoms = (np.random.default_rng([self._seed, 1, index]) for index in range(first, wave.stop)[:room])
        return [self._params(random.random(len(self._space)).tolist()) for random in randoms]


def categories(dimension: Dimension) -> int:
    """Its number of unordered choices, or 0 if its values have an order."""
    return len(dimension.values) if isinstance(dimension, Choice) and not dimension.ordered else 0


def untried(proposals: Iterable[Flat], trials: Sequence[Trial]) -> list[Flat]:
    known = {spell(trial.params) for trial in trials}
    return list({spell(params): params for params in proposals if spell(params) not in known}.values())


def wave_of(index: int, first_wave: int, size: int) -> range:
    """The indexes of the wave that this one lies in, for a trial after the first wave."""
    start = index - (index - first_wave) % size
    return range(start, start + size)
