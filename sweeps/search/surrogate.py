"""A Gaussian process over the search space, fitted to seed scores.

A trial's few seeds say little, but its neighbours' seeds speak for it too. The surrogate pools them, trusts each trial
as far as its seed noise allows, and so pulls lucky trials back.
"""

from collections.abc import Sequence

import numpy as np

_LENGTH_SCALES = (0.1, 0.16, 0.25, 0.4, 0.65, 1.0, 2.0, 5.0)  # in the unit cube
_AMPLITUDES = (0.03, 0.3, 1.0, 3.0)  # these two are variances, as shares of the variance among trials
_NUGGETS = (0.001, 0.01, 0.05, 0.2, 1.0)  # the part of a setting's score that its neighbours do not share
_NOISE_PRIOR_SEEDS = 6
_MOST_POINTS = 300
_FITTING_PASSES = 2


class Surrogate:
    """Higher is better. `ordered` marks the dimensions in which distance means something.

    Trials below `floor` count as equally bad, so that a few disasters cannot bend the surrogate among the good ones.
    """

    def __init__(
        self, points: np.ndarray, scores: Sequence[Sequence[float]], ordered: Sequence[bool], floor: float = -np.inf
    ) -> None:
        self._ordered = np.array(ordered, bool)
        means = np.array([np.mean(seeds) for seeds in scores])
        noise = _seed_variances(scores, means) / [len(seeds) for seeds in scores]
        self.kept = _subset(means)
        self._points, means, noise = points[self.kept], means[self.kept], noise[self.kept]
        means = np.maximum(means, min(floor, np.quantile(means, 0.25)))
        self._center, self._scale = means.mean(), float(np.sqrt(means.var() + np.median(noise))) or 1.0
        self._targets, self._noise = (means - self._center) / self._scale, noise / self._scale**2
        self._fit()

    def fitted(self) -> np.ndarray:
        """The estimate of each `kept` trial's true mean."""
        return self.mean(self._points)

    def mean(self, points: np.ndarray) -> np.ndarray:
        mean: np.ndarray = self._center + self._scale * (self._covariance(points, self._points) @ self._weights)
        return mean

    def error(self, points: np.ndarray) -> np.ndarray:
        """The standard deviation of `mean`."""
        cross = self._covariance(points, self._points)
        explained = (cross * np.linalg.solve(self._gram, cross.T).T).sum(axis=1)
        error: np.ndarray = self._scale * np.sqrt(
            np.maximum(self._covariance(points, points).diagonal() - explained, 0)
        )
        return error

    def _fit(self) -> None:
        """Maximises the marginal likelihood, one hyperparameter at a time."""
        gaps = self._squared_distances(self._points, self._points)
        grids = [_AMPLITUDES, _NUGGETS, *[_LENGTH_SCALES] * len(self._ordered)]
        chosen = [1.0, 0.01, *[0.4] * len(self._ordered)]

        def gram(*hyperparameters: float) -> np.ndarray:
            return _kernel(gaps, *hyperparameters) + np.diag(self._noise + 1e-6)

        def negative_log_likelihood(values: list[float]) -> float:
            matrix = gram(*values)
            return float(self._targets @ np.linalg.solve(matrix, self._targets) + np.linalg.slogdet(matrix)[1])

        for _ in range(_FITTING_PASSES):
            for index, grid in enumerate(grids):
                candidates = [[*chosen[:index], value, *chosen[index + 1 :]] for value in grid]
                chosen = min(candidates, key=negative_log_likelihood)
        self._hyperparameters, self._gram = chosen, gram(*chosen)
        self._weights = np.linalg.solve(self._gram, self._targets)

    def _squared_distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        gaps = a[:, None] - b[None]
        return np.where(self._ordered, gaps * gaps, 0.25 * (gaps != 0))

    def _covariance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return _kernel(self._squared_distances(a, b), *self._hyperparameters)


def _kernel(squared_distances: np.ndarray, amplitude: float, nugget: float, *length_scales: float) -> np.ndarray:
    """Matérn 5/2, plus what a setting shares with itself alone."""
    distance = np.sqrt(5 * squared_distances @ np.power(length_scales, -2.0))
    smooth: np.ndarray = amplitude * (1 + distance + distance**2 / 3) * np.exp(-distance)
    return np.where(distance == 0, smooth + nugget, smooth)


def _seed_variances(scores: Sequence[Sequence[float]], means: np.ndarray) -> np.ndarray:
    """Three seeds can agree by chance, so each trial's variance leans on those of the trials that score like it."""
    degrees_of_freedom = np.array([len(seeds) - 1 for seeds in scores])
    squares = np.array([np.var(seeds) * len(seeds) for seeds in scores])
    neighbours_squares = np.maximum(_sums_over_neighbours(squares, means), 0)
    prior = neighbours_squares / np.maximum(_sums_over_neighbours(degrees_of_freedom, means), 1)
    variances: np.ndarray = (squares + _NOISE_PRIOR_SEEDS * prior) / (degrees_of_freedom + _NOISE_PRIOR_SEEDS)
    return variances


def _sums_over_neighbours(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    """For each trial, the sum of `values` over the quarter of the trials that rank nearest to it by their means."""
    order = means.argsort(kind="stable")
    rank, reach = order.argsort(), max(3, len(means) // 8)
    running_sums = np.r_[0, values[order].cumsum()]
    sums: np.ndarray = (
        running_sums[np.minimum(rank + reach + 1, len(means))] - running_sums[np.maximum(rank - reach, 0)]
    )
    return sums


def _subset(means: np.ndarray) -> np.ndarray:
    """Fitting is cubic. Of very many trials it takes the best, and an even sample of the rest."""
    order = np.argsort(-means, kind="stable")
    if len(order) <= _MOST_POINTS:
        return np.arange(len(order))
    best, rest = order[: _MOST_POINTS // 2], order[_MOST_POINTS // 2 :]
    return np.sort(np.r_[best, rest[np.linspace(0, len(rest) - 1, _MOST_POINTS // 2).astype(int)]])
