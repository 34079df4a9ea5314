"""What any setting is likely to score, from the runs so far.

A setting's few seeds say little, but its neighbours' seeds speak for it too. The surrogate pools them, and so pulls
lucky trials back. It serves to choose. No figure of the verdict comes from it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweeps.search.process import Data, Inputs, Process, fit

_MOST_POINTS, _MOST_POINTS_TO_FIT = 400, 200  # the cost is cubic


class Sample(NamedTuple):
    """The runs of one setting."""

    point: list[float]  # in the unit cube
    means: np.ndarray  # [outputs], signed so that higher is better. The last output is the objective.
    worth: float  # in runs; less than their number where the means are predictions
    is_unselected: bool  # proposed before any score was known


class Warp:
    """Standardises one output, and compresses its tails, so that a few disasters cannot bend the fit among the good.

    What lies below a typical unselected setting counts only by its logarithm. That level stays where it is as the
    search closes in, so a good setting's poor seeds keep their weight.
    """

    def __init__(self, means: np.ndarray, is_unselected: np.ndarray) -> None:
        typical = np.quantile(means[is_unselected] if is_unselected.any() else means, 0.4)
        self._floor = max(typical, np.quantile(means, 0.05))
        good = np.quantile(means, 0.9)
        self._ceiling = min(good + 3 * (good - self._floor), means.max()) if good > self._floor else means.max()
        self._height = (self._ceiling - self._floor) or np.ptp(means) or 1.0
        self.disaster_below = self._floor - 10 * self._height
        flattened = self._flatten(means)
        self._center, self.scale = flattened.mean(), flattened.std() or self._height

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        standard: np.ndarray = (self._flatten(scores) - self._center) / self.scale
        return standard

    def back(self, standard: np.ndarray) -> np.ndarray:
        """Exact between the tails."""
        scores: np.ndarray = self._center + self.scale * standard
        return scores

    def _flatten(self, scores: np.ndarray) -> np.ndarray:
        below = np.maximum(self._floor - scores, 0) / self._height
        above = np.maximum(scores - self._ceiling, 0) / self._height
        tails = np.log1p(above) - np.log1p(10 * below) / 10
        flattened: np.ndarray = np.clip(scores, self._floor, self._ceiling) + self._height * tails
        return flattened


class Surrogate:
    """Higher is better. `categories` gives each key's number of unordered choices, or 0."""

    def __init__(self, samples: Sequence[Sample], categories: Sequence[int]) -> None:
        self.categories = categories
        means = np.array([sample.means for sample in samples])
        is_unselected = np.array([sample.is_unselected for sample in samples])
        self._warps = [Warp(column, is_unselected) for column in means.T]
        data = Data(
            np.array([sample.point for sample in samples]),
            np.stack([warp(column) for warp, column in zip(self._warps, means.T, strict=True)], axis=1),
            np.array([sample.worth for sample in samples], float),
        )
        fitted = fit(_thinned(data, _MOST_POINTS_TO_FIT), categories)
        data = _thinned(data, _MOST_POINTS)
        self._process = Process(data, Inputs.of(data.points, categories), fitted)

    @property
    def disaster_below(self) -> float:
        """A score so far below the usual ones that `mean` hardly feels how far."""
        return float(self._warps[-1].disaster_below)

    def mean(self, points: np.ndarray) -> np.ndarray:
        return self._warps[-1].back(self._process.mean(Inputs.of(points, self.categories)))

    def error(self, points: np.ndarray) -> np.ndarray:
        """The standard deviation of `mean`."""
        error: np.ndarray = self._warps[-1].scale * np.sqrt(self._process.variance(Inputs.of(points, self.categories)))
        return error

    def errors_drawn(self, points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """[count, points]: ways in which the truth might differ from `mean`."""
        covariance = self._process.covariance(Inputs.of(points, self.categories))
        root = np.linalg.cholesky(covariance + 1e-4 * np.eye(len(points)))
        drawn: np.ndarray = self._warps[-1].scale * random.normal(size=(count, len(points))) @ root.T
        return drawn


def _thinned(data: Data, most: int) -> Data:
    """Of too many settings, half are those with the most runs and the best scores, and half an even sample."""
    if len(data.points) <= most:
        return data
    has_raced = data.runs > np.quantile(data.runs, 0.9)
    best, rest = np.split(np.lexsort((-data.means[:, -1], ~has_raced)), [most // 2])
    return data.rows(np.sort(np.r_[best, rest[np.linspace(0, len(rest) - 1, most // 2).astype(int)]]))
