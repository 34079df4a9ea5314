"""An Optuna sampler: each proposal is the best point of one surface that the surrogate holds possible."""

from collections.abc import Callable
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study
from optuna.trial import FrozenTrial

from sweeps.search.surrogate import Surrogate

_LEADERS = 8  # the best points so far, near which most candidates lie
_NEAR, _ANYWHERE, _SHORTLIST = 700, 200, 300  # candidates
_REDRAWN, _BORROWED = 0.12, 0.25  # the shares of a leader's keys that are drawn anew, and taken from another leader


class ThompsonSampler(BaseSampler):
    """Proposes one wave in the unit cube, with no point twice.

    It looks mostly near the best of the `known` points.
    `settle` moves points to the settings that they stand for. `boldness` scales the surrogate's doubt.
    """

    def __init__(
        self,
        space: dict[str, BaseDistribution],
        surrogate: Surrogate,
        known: np.ndarray,
        excluded: np.ndarray,
        settle: Callable[[np.ndarray], np.ndarray],
        boldness: float,
        random: np.random.Generator,
    ) -> None:
        known = settle(known)
        leaders = known[np.argsort(-surrogate.mean(known), kind="stable")[:_LEADERS]]
        candidates = np.r_[leaders, _near(leaders, random), random.random((_ANYWHERE, known.shape[1]))]
        candidates = _without(np.unique(settle(candidates), axis=0), excluded)
        means = surrogate.mean(candidates)
        shortlist = np.argsort(-(means + 2 * surrogate.error(candidates)), kind="stable")[:_SHORTLIST]
        self._candidates = candidates[shortlist]
        errors = (
            surrogate.errors_drawn(self._candidates, len(shortlist), random) if len(shortlist) else np.empty((0, 0))
        )
        self._surfaces = means[shortlist] + boldness * errors
        self._space = space
        self._taken: list[int] = []

    @property
    def is_exhausted(self) -> bool:
        return len(self._taken) == len(self._candidates)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._space

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        surface = self._surfaces[len(self._taken)]
        surface[self._taken] = -np.inf
        self._taken.append(int(surface.argmax()))
        return dict(zip(search_space, self._candidates[self._taken[-1]].tolist(), strict=True))

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        raise ValueError(f"{param_name} is not in the space that the surrogate was fitted to.")


def _near(leaders: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Leaders with some of their keys moved, by steps of many sizes. Beyond a bound means on it."""
    keys = leaders.shape[1]
    shape = _NEAR, keys
    points = leaders[random.integers(len(leaders), size=_NEAR)]
    if keys > 2:
        chance, others = random.random(shape), leaders[random.integers(len(leaders), size=shape), np.arange(keys)]
        points = np.select([chance < _REDRAWN, chance > 1 - _BORROWED], [random.random(shape), others], points)
    moves = random.random(shape) < max(0.5, 1.6 / keys)
    moves[np.arange(_NEAR), random.integers(keys, size=_NEAR)] = True
    step_sizes = 0.08 * keys**0.5 * random.lognormal(0, 0.6, (_NEAR, 1))
    near: np.ndarray = np.clip(points + moves * step_sizes * random.normal(size=shape), 0, 1)
    return near


def _without(candidates: np.ndarray, excluded: np.ndarray) -> np.ndarray:
    known = set(map(tuple, excluded.tolist()))
    return candidates[np.array([tuple(point) not in known for point in candidates.tolist()], bool)]
