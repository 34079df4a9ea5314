"""Intervals and tests on seed scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

PERMUTATIONS = 1999


class Estimate(NamedTuple):
    mean: float
    interval: list[float] | None  # 95%; None with fewer than two samples

    @property
    def excludes_zero(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


def estimate(samples: Sequence[float] | np.ndarray) -> Estimate:
    """Student's t. Seed scores are skewed, and on them it covers better than a bootstrap."""
    mean = float(np.mean(samples))
    if len(samples) < 2:
        return Estimate(mean, None)
    return _around(mean, float(np.var(samples, ddof=1)) / len(samples), len(samples) - 1)


def difference(a: Sequence[float] | np.ndarray, b: Sequence[float] | np.ndarray) -> Estimate:
    """mean(a) - mean(b) for independent samples, with Welch's interval."""
    mean = float(np.mean(a) - np.mean(b))
    if min(len(a), len(b)) < 2:
        return Estimate(mean, None)
    variances = [float(np.var(side, ddof=1)) / len(side) for side in (a, b)]
    spread = variances[0] ** 2 / (len(a) - 1) + variances[1] ** 2 / (len(b) - 1)
    return _around(mean, sum(variances), sum(variances) ** 2 / spread if spread else 1)


def _around(mean: float, variance: float, freedom: float) -> Estimate:
    half = float(stdtrit(freedom, 0.975)) * variance**0.5
    return Estimate(mean, [mean - half, mean + half])


def effect_p_values(points: np.ndarray, scores: np.ndarray, ordered: Sequence[bool]) -> list[float]:
    """For each dimension, a permutation test of 'it has no effect', on trials whose places no score chose.

    The scores' ranks are freed of the other dimensions. The statistic is how much of the rest this one explains.
    """
    ranks = _ranks(scores)
    bases = [_basis(column, is_ordered) for column, is_ordered in zip(points.T, ordered, strict=True)]
    p_values = []
    for index, basis in enumerate(bases):
        others = np.column_stack([np.ones(len(ranks)), *bases[:index], *bases[index + 1 :]])
        rest = ranks - others @ np.linalg.lstsq(others, ranks)[0]
        p_values.append(_permutation_test(rest, basis, np.zeros(len(ranks), int)))
    return p_values


def stratified_p_value(values: np.ndarray, strata: np.ndarray, scores: np.ndarray, ordered: bool) -> float:
    """The same for one dimension of a grid, on single seeds: they are shuffled among trials that differ in it alone."""
    ranks = _ranks(scores)
    rest = ranks - (np.bincount(strata, ranks) / np.bincount(strata))[strata]
    return _permutation_test(rest, _basis(values, ordered), strata)


def _ranks(scores: np.ndarray) -> np.ndarray:
    _, tie, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks: np.ndarray = (counts.cumsum() - counts / 2)[tie]
    return ranks


def _permutation_test(rest: np.ndarray, basis: np.ndarray, strata: np.ndarray) -> float:
    count = max(199, min(PERMUTATIONS, 4_000_000 // len(rest)))
    in_order = strata.argsort(kind="stable")
    shuffled = (strata + np.random.default_rng(0).random((count, len(rest)))).argsort(axis=1)
    observed, *others = np.square(rest[np.vstack([in_order, shuffled])] @ basis[in_order]).sum(axis=1).tolist()
    return float(1 + sum(other >= observed - 1e-6 for other in others)) / (1 + count)


def _basis(column: np.ndarray, ordered: bool) -> np.ndarray:
    """Orthonormal and centred: a parabola, or one level for each choice."""
    features = np.column_stack([column, column**2]) if ordered else 1.0 * (column[:, None] == np.unique(column))
    vectors, sizes, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    return vectors[:, sizes > 1e-9]
