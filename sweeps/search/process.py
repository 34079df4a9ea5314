"""A Gaussian process whose inputs are settings, and whose outputs are a few related scores of their runs.

The outputs share one kernel, and have a fitted covariance of their true means and another of their seed noise. So a
steadier output, such as the return late in training, sharpens the last one as far as the data show that they agree.

scikit-learn has no such model and GPyTorch needs torch, and either takes longer to import than a sweep takes to decide.
The tests hold this one to scikit-learn and to autograd.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, lapack, solve_triangular

_FREQUENCIES = np.arange(1, 5)  # a key's own effect is a slope and these cosines
_LEAST_NOISE = 0.004  # a variance, where the outputs have variance 1
_FITTING_STEPS = 24


class Data(NamedTuple):
    points: np.ndarray  # [settings, keys], in the unit cube
    means: np.ndarray  # [settings, outputs], standardised
    runs: np.ndarray  # [settings]: how many runs each mean is worth

    def rows(self, which: np.ndarray) -> "Data":
        return Data(self.points[which], self.means[which], self.runs[which])


class Inputs(NamedTuple):
    """Points as the kernel reads them. Each column belongs to one key."""

    coordinates: np.ndarray
    coordinate_keys: np.ndarray
    features: np.ndarray
    feature_keys: np.ndarray

    @staticmethod
    def of(points: np.ndarray, categories: Sequence[int]) -> "Inputs":
        """`categories` gives each key's number of unordered choices, and 0 for a key whose values have an order."""
        coordinates, features = [], []
        for column, count in zip(points.T, categories, strict=True):
            if count:
                one_hot = 1.0 * ((column[:, None] * count).astype(int) == np.arange(count))
                coordinates.append(one_hot / 2**0.5)  # any two choices lie 1 apart
                features.append(one_hot)
            else:
                coordinates.append(column[:, None])
                slope = 2 * column[:, None] - 1  # cosines are level at the bounds, where the best value often lies
                features.append(np.hstack([slope, np.cos(np.pi * _FREQUENCIES * column[:, None]) / _FREQUENCIES]))
        return Inputs(*_side_by_side(coordinates, len(points)), *_side_by_side(features, len(points)))


@dataclass(frozen=True)
class Hyperparameters:
    """The kernel is a constant, a Matérn 3/2 over all keys, each key's own effect, and a setting's own deviation."""

    lengths: np.ndarray  # [keys]
    effects: np.ndarray  # [keys]: the variance of each key's own effect
    nugget: float  # the variance of what a setting shares with no neighbour
    signal_root: np.ndarray  # [outputs, outputs], lower triangular like the next
    noise_root: np.ndarray

    @property
    def signal(self) -> np.ndarray:
        return self.signal_root @ self.signal_root.T

    @property
    def noise(self) -> np.ndarray:
        return self.noise_root @ self.noise_root.T + _LEAST_NOISE * np.eye(len(self.noise_root))

    @staticmethod
    def from_vector(vector: np.ndarray, keys: int, outputs: int) -> "Hyperparameters":
        """The vector holds the logs of the first three, and then the lower triangles of the roots."""
        lengths, effects, (nugget,) = np.split(np.exp(vector[: 2 * keys + 1]), [keys, 2 * keys])
        roots = np.zeros((2, outputs, outputs))
        roots[:, *np.tril_indices(outputs)] = vector[2 * keys + 1 :].reshape(2, -1)
        return Hyperparameters(lengths, effects, nugget, *roots)

    def kernel(self, a: Inputs, b: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Also returns what turns a key's squared, scaled gap into the slope in the log of its length."""
        lengths = self.lengths[a.coordinate_keys]
        x, y = a.coordinates / lengths, b.coordinates / lengths
        squares = (x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T
        distance = np.sqrt(3 * np.maximum(squares, 0))
        decay = np.exp(-distance)
        additive = (a.features * self.effects[a.feature_keys]) @ b.features.T
        return 1 + (1 + distance) * decay + additive + self.nugget * (squares < 1e-12), 3 * decay


class Process:
    """The posterior of the last output's true mean.

    In the basis in which both covariances of the outputs are diagonal, the outputs are independent processes.
    """

    def __init__(self, data: Data, inputs: Inputs, fitted: Hyperparameters) -> None:
        self._data, self._inputs, self._fitted = data, inputs, fitted
        self._kernel, self._slope = fitted.kernel(inputs, inputs)
        self._amplitudes, self._basis = eigh(fitted.signal, fitted.noise)
        self._shares = np.linalg.inv(self._basis)[:, -1]  # of each independent process in the last output
        self._factors, weights = [], []
        for amplitude, targets in zip(self._amplitudes, (data.means @ self._basis).T, strict=True):
            self._factors.append(np.linalg.cholesky(amplitude * self._kernel + np.diag(1 / data.runs)))
            weights.append(lapack.dpotrs(self._factors[-1], targets, lower=True)[0])
        self._weights = np.stack(weights, axis=1)

    def mean(self, inputs: Inputs) -> np.ndarray:
        cross = self._fitted.kernel(inputs, self._inputs)[0]
        mean: np.ndarray = cross @ (self._weights @ (self._amplitudes * self._shares))
        return mean

    def variance(self, inputs: Inputs) -> np.ndarray:
        fitted = self._fitted
        prior = 2 + inputs.features**2 @ fitted.effects[inputs.feature_keys] + fitted.nugget
        variance: np.ndarray = fitted.signal[-1, -1] * prior - np.square(self._explained(inputs)).sum(axis=0)
        return np.maximum(variance, 0)

    def covariance(self, inputs: Inputs) -> np.ndarray:
        explained = self._explained(inputs)
        prior = self._fitted.signal[-1, -1] * self._fitted.kernel(inputs, inputs)[0]
        covariance: np.ndarray = prior - explained.T @ explained
        return covariance

    def gradient(self) -> np.ndarray:
        """Of the log marginal likelihood, in the order of `Hyperparameters.from_vector`."""
        data, fitted, weights, basis = self._data, self._fitted, self._weights, self._basis
        inverses = [_inverse(factor) for factor in self._factors]
        by_kernel = (weights * self._amplitudes) @ weights.T - np.tensordot(self._amplitudes, inverses, 1)

        by_signal = weights.T @ self._kernel @ weights - np.diag([np.vdot(each, self._kernel) for each in inverses])
        by_noise = weights.T / data.runs @ weights - np.diag([each.diagonal() @ (1 / data.runs) for each in inverses])
        lower = np.tril_indices(len(basis))

        coordinates, coordinate_keys, features, feature_keys = self._inputs
        x, pulls = coordinates / fitted.lengths[coordinate_keys], by_kernel * self._slope
        by_coordinate = pulls.sum(axis=1) @ (x * x) - (pulls @ x * x).sum(axis=0)
        by_feature = (by_kernel @ features * features).sum(axis=0)
        return np.r_[
            np.bincount(coordinate_keys, by_coordinate),
            np.bincount(feature_keys, by_feature) * fitted.effects / 2,
            by_kernel.trace() * fitted.nugget / 2,
            (basis @ by_signal @ basis.T @ fitted.signal_root)[lower],
            (basis @ by_noise @ basis.T @ fitted.noise_root)[lower],
        ]

    def _explained(self, inputs: Inputs) -> np.ndarray:
        cross = self._fitted.kernel(self._inputs, inputs)[0]
        scaled = zip(self._amplitudes * self._shares, self._factors, strict=True)
        return np.concatenate([scale * solve_triangular(factor, cross, lower=True) for scale, factor in scaled])


def fit(data: Data, categories: Sequence[int]) -> Hyperparameters:
    """Climbs the posterior of the hyperparameters with Rprop, whose steps need no tuning."""
    keys, outputs = len(categories), data.means.shape[1]
    inputs = Inputs.of(data.points, categories)
    center, std = _prior(keys, outputs)
    vector, steps, last_signs = center, 0.15 * std, np.zeros(len(center))
    for _ in range(_FITTING_STEPS):
        process = Process(data, inputs, Hyperparameters.from_vector(vector, keys, outputs))
        signs = np.sign(process.gradient() - (vector - center) / std**2)
        steps = np.minimum(steps * np.choose((signs * last_signs + 1).astype(int), [0.5, 1, 1.3]), 0.4 * std)
        vector, last_signs = vector + steps * signs, signs
    return Hyperparameters.from_vector(vector, keys, outputs)


def _prior(keys: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """The means and standard deviations of the vector. The more keys there are, the less each is likely to matter."""
    lower = np.tril_indices(outputs)

    def root(variance: float, correlation: float) -> np.ndarray:
        return np.linalg.cholesky(variance * np.where(np.eye(outputs), 1, correlation))[lower]

    parts = [
        (np.full(keys, np.log(0.6 * max(keys, 1) ** 0.5)), 1.2),
        (np.full(keys, np.log(0.1)), 1.5),
        (np.full(1, np.log(0.003)), 1.0),
        (root(0.7, 0.93), 0.4),
        (root(0.3, 0.4), 0.3),
    ]
    center = np.concatenate([means for means, _ in parts])
    return center, np.concatenate([np.full(len(means), std) for means, std in parts])


def _inverse(factor: np.ndarray) -> np.ndarray:
    lower = np.tril(lapack.dpotri(factor, lower=True)[0])
    return lower + np.tril(lower, -1).T


def _side_by_side(blocks: list[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """One matrix, and the block that each of its columns came from."""
    widths = [block.shape[1] for block in blocks]
    return np.hstack([np.empty((rows, 0)), *blocks]), np.repeat(np.arange(len(blocks)), np.array(widths, int))
