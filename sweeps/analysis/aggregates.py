"""The figures of Agarwal et al. (2021), "Deep Reinforcement Learning at the Edge of the Statistical Precipice".

Scores come as strata, one array of runs for each environment. Every environment weighs the same, however many runs it
has. Intervals are a stratified bootstrap's: each stratum's runs are drawn anew, apart from the others.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

from sweeps.analysis.intervals import ERROR_RATE
from sweeps.store.estimate import Estimate

Strata = Sequence[np.ndarray]
# Takes each stratum's weights, [resamples, runs] with rows that sum to 1, and gives a row for each resample.
Statistic = Callable[[Strata], np.ndarray]

_RESAMPLES, _FEWEST_RESAMPLES = 5000, 500
_NUMBERS_AT_ONCE, _NUMBERS_IN_ALL = 10**6, 2 * 10**7


def interquartile_mean(strata: Strata) -> Estimate:
    """The mean of the middle half of all runs."""
    scores = np.concatenate(strata)
    order, trimmed = np.argsort(scores), len(scores) // 4 / len(scores)

    def statistic(weights: Strata) -> np.ndarray:
        below = np.hstack(weights)[:, order].cumsum(axis=1) / len(strata)
        kept = np.diff(np.clip(below, trimmed, 1 - trimmed), axis=1, prepend=trimmed)
        return np.asarray(kept @ scores[order] / (1 - 2 * trimmed))[:, None]

    return _bootstrap(statistic, strata)[0]


def probability_of_improvement(a: Strata, b: Strata) -> Estimate:
    """That a run of `a` scores higher than a run of `b` on the same environment. A tie counts half."""
    rivals = [np.sort(scores) for scores in b]

    def statistic(weights: Strata) -> np.ndarray:
        chances = []
        for own, other, own_weights, other_weights in zip(a, rivals, weights, weights[len(a) :], strict=False):
            below = np.pad(other_weights.cumsum(axis=1), [(0, 0), (1, 0)])
            beaten = (below[:, other.searchsorted(own, "left")] + below[:, other.searchsorted(own, "right")]) / 2
            chances.append((own_weights * beaten).sum(axis=1))
        return np.asarray(np.mean(chances, axis=0))[:, None]

    return _bootstrap(statistic, [*a, *rivals])[0]


def performance_profile(strata: Strata, thresholds: np.ndarray) -> list[Estimate]:
    """The share of runs that score above each threshold."""

    def statistic(weights: Strata) -> np.ndarray:
        shares = [own @ (scores[:, None] > thresholds) for own, scores in zip(weights, strata, strict=True)]
        return np.asarray(np.mean(shares, axis=0))

    return _bootstrap(statistic, strata)


def confidence_level(counts: Sequence[int]) -> float:
    """At which to read the percentiles. A bootstrap of few runs is too narrow, so it is raised to match Student's t."""
    fewest, degrees_of_freedom = min(counts), sum(counts) - len(counts)
    quantile = math.sqrt(fewest / (fewest - 1)) * stdtrit(degrees_of_freedom, 1 - ERROR_RATE / 2)
    return float(2 * ndtr(quantile) - 1)


def _bootstrap(statistic: Statistic, strata: Strata) -> list[Estimate]:
    """There is no interval where a stratum has one run, or where all resamples agree, which is no sign of certainty."""
    counts = [len(scores) for scores in strata]
    (values,) = statistic([np.full((1, count), 1 / count) for count in counts])
    if min(counts) < 2:
        return [Estimate(float(value), None) for value in values]
    random, drawn = np.random.default_rng(0), []
    resamples = min(max(_NUMBERS_IN_ALL // sum(counts), _FEWEST_RESAMPLES), _RESAMPLES)
    at_once = min(max(_NUMBERS_AT_ONCE // sum(counts), 1), resamples)
    for _ in range(math.ceil(resamples / at_once)):
        drawn.append(statistic([_weights(random, count, at_once) for count in counts]))
    tail = (1 - confidence_level(counts)) / 2
    lows, highs = np.quantile(np.concatenate(drawn), [tail, 1 - tail], axis=0).tolist()
    return [
        Estimate(value, None if math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-12) else [low, high])
        for value, low, high in zip(values.tolist(), lows, highs, strict=True)
    ]


def _weights(random: np.random.Generator, count: int, resamples: int) -> np.ndarray:
    """How often each run is drawn, as a share."""
    draws = random.integers(count, size=(resamples, count)) + count * np.arange(resamples)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) / count
