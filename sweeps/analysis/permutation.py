"""Permutation tests of whether a key has any effect on the score."""

from collections.abc import Sequence

import numpy as np

_MOST_PERMUTATIONS, _FEWEST_PERMUTATIONS = 1999, 199
_MOST_SHUFFLED_SCORES = 4_000_000  # over all permutations, which bounds the memory of a large grid's test


def effect_p_values(points: np.ndarray, scores: np.ndarray, ordered: Sequence[bool]) -> list[float]:
    """For each dimension, a permutation test of 'it has no effect', on trials proposed before any score was known.

    The scores' ranks are regressed on the other dimensions. The statistic is how much of the rest this one explains.
    """
    ranks = _ranks(scores)
    bases = [_basis(column, is_ordered) for column, is_ordered in zip(points.T, ordered, strict=True)]
    p_values = []
    for index, basis in enumerate(bases):
        others = np.column_stack([np.ones(len(ranks)), *bases[:index], *bases[index + 1 :]])
        residuals = ranks - others @ np.linalg.lstsq(others, ranks)[0]
        p_values.append(_permutation_test(residuals, basis, np.zeros(len(ranks), int)))
    return p_values


def stratified_p_value(values: np.ndarray, strata: np.ndarray, scores: np.ndarray, ordered: bool) -> float:
    """The same for one dimension of a grid, on single seeds: they are shuffled among trials that differ in it alone."""
    ranks = _ranks(scores)
    residuals = ranks - (np.bincount(strata, ranks) / np.bincount(strata))[strata]
    return _permutation_test(residuals, _basis(values, ordered), strata)


def _ranks(scores: np.ndarray) -> np.ndarray:
    _, tie, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks: np.ndarray = (counts.cumsum() - counts / 2)[tie]
    return ranks


def _permutation_test(residuals: np.ndarray, basis: np.ndarray, strata: np.ndarray) -> float:
    """The share of shuffles, within each stratum, whose residuals `basis` explains as well as the real ones."""
    count = max(_FEWEST_PERMUTATIONS, min(_MOST_PERMUTATIONS, _MOST_SHUFFLED_SCORES // len(residuals)))
    in_order = strata.argsort(kind="stable")
    shuffled = (strata + np.random.default_rng(0).random((count, len(residuals)))).argsort(axis=1)
    explained = np.square(residuals[np.vstack([in_order, shuffled])] @ basis[in_order]).sum(axis=1)
    at_least_as_large = int(np.sum(explained[1:] >= explained[0] - 1e-6))
    return (1 + at_least_as_large) / (1 + count)


def _basis(column: np.ndarray, ordered: bool) -> np.ndarray:
    """Orthonormal and centred: a parabola, or one level for each choice."""
    features = np.column_stack([column, column**2]) if ordered else 1.0 * (column[:, None] == np.unique(column))
    vectors, sizes, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    return vectors[:, sizes > 1e-9]
