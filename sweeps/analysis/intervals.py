"""Intervals from seed scores: Student's t, lengthened on the side to which the sample is skewed."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from sweeps.store.verdict import Estimate

ERROR_RATE = 0.05
# The Cornish-Fisher term for skewness is multiplied by this, since a small sample seldom shows all of its tail.
# `python -m benchmarks.calibration intervals` measures the coverage.
_SKEW_ALLOWANCE = 4

Samples = Sequence[float] | np.ndarray


def estimate(samples: Samples, error_rate: float = ERROR_RATE) -> Estimate:
    samples = np.asarray(samples, float)
    mean = float(samples.mean())
    if len(samples) < 2:
        return Estimate(mean, None)
    return _interval(mean, *_cumulants_of_the_mean(samples), len(samples) - 1, error_rate)


def estimate_of_runs(scores: Samples, failed: Sequence[bool], known: Samples = (), sign: int = 1) -> Estimate:
    """Of one setting's true score. `known` are scores that other runs, or the random policy, have had.

    Equal scores are no sign of certainty: another seed might score anything known. If nothing worse is known, they are
    the floor of an all-or-nothing task whose prize is unknown, and there is no interval.
    """
    scores = np.asarray(scores, float)
    whole = estimate(scores)
    if whole.interval and not np.ptp(scores):
        known = np.r_[known, scores[0]]
        has_worse = (sign * known).min() < sign * scores[0]
        return (
            _of_equal_samples(scores, known.min(), known.max(), ERROR_RATE) if has_worse else Estimate(whole.mean, None)
        )
    if not any(failed):
        return whole
    # A failed run's score is a copy and no sample, so the interval is no narrower than that of the other runs.
    finished = estimate(scores[np.logical_not(failed)])
    if whole.interval is None or finished.interval is None:
        return Estimate(whole.mean, None)
    low, high = np.add(finished.interval, whole.mean - finished.mean).tolist()
    return Estimate(whole.mean, [min(whole.interval[0], low), max(whole.interval[1], high)])


def paired_difference(a: Samples, b: Samples, error_rate: float, swing: float) -> Estimate:
    """mean(a) - mean(b) on the same seeds. `swing` is how far two seeds of one setting have been seen to differ.

    Where scores take few values, every pair may differ alike by chance, and an unseen one may differ by the swing.
    """
    a, b = np.asarray(a, float), np.asarray(b, float)
    gaps, rounding = a - b, 1e-12 * float(np.abs(np.r_[a, b]).max())
    found = estimate(gaps, error_rate)
    if found.interval is None:
        return found
    if np.ptp(gaps) <= rounding and 2 * len(set(a)) <= len(a):
        found = _of_equal_samples(gaps, min(gaps[0], -swing), max(gaps[0], swing), error_rate) if swing else found
    low, high = found.interval or (0, 0)
    is_rounding = max(abs(low), abs(high)) <= 10 * rounding
    return Estimate(0.0, [0.0, 0.0]) if is_rounding else found


def difference(a: Samples, b: Samples) -> Estimate:
    """mean(a) - mean(b) for independent samples, with Welch's degrees of freedom."""
    mean = float(np.mean(a) - np.mean(b))
    if min(len(a), len(b)) < 2:
        return Estimate(mean, None)
    (variance_a, third_a), (variance_b, third_b) = (_cumulants_of_the_mean(np.asarray(side, float)) for side in (a, b))
    variance = variance_a + variance_b
    satterthwaite = variance_a**2 / (len(a) - 1) + variance_b**2 / (len(b) - 1)
    return _interval(mean, variance, third_a - third_b, variance**2 / satterthwaite if satterthwaite else 1, ERROR_RATE)


def _cumulants_of_the_mean(samples: np.ndarray) -> tuple[float, float]:
    """The second and the third."""
    count, deviations = len(samples), samples - samples.mean()
    return float((deviations**2).sum()) / count / (count - 1), float((deviations**3).sum()) / (
        count * (count - 1)
    ) ** 1.5


def _interval(mean: float, variance: float, third: float, degrees_of_freedom: float, error_rate: float) -> Estimate:
    t, error = float(stdtrit(degrees_of_freedom, 1 - error_rate / 2)), math.sqrt(variance)
    # The term has a squared quantile. Far in the tails of few samples, Student's own would dwarf the interval.
    square = float(ndtri(1 - error_rate / 2) * stdtrit(degrees_of_freedom, 1 - ERROR_RATE / 2))
    lean = _SKEW_ALLOWANCE * (2 * square + 1) / 6 * third / variance if variance else 0.0
    return Estimate(mean, [mean - t * error + min(lean, 0), mean + t * error + max(lean, 0)])


def _of_equal_samples(samples: np.ndarray, lowest: float, highest: float, error_rate: float) -> Estimate:
    """Clopper and Pearson's bound on the share of samples that could lie at either extreme, with none seen there."""
    value, unseen = float(samples.mean()), 1 - (error_rate / 2) ** (1 / len(samples))
    return Estimate(value, [float(value + unseen * (end - value)) for end in (lowest, highest)])
