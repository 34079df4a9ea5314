"""Intervals from seed scores: Student's t, lengthened on the side to which the sample is skewed."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from sweeps.store.estimate import Estimate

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
        if (sign * known).min() < sign * scores[0]:
            return _of_equal_samples(scores, known.min(), known.max(), ERROR_RATE)
        return Estimate(whole.mean, None)
    if not any(failed):
        return _within(whole, scores, known)
    # A failed run's score is a copy and no sample, so the interval is no narrower than that of the other runs.
    finished = estimate(scores[np.logical_not(failed)])
    if whole.interval is None or finished.interval is None:
        return Estimate(whole.mean, None)
    low, high = np.add(finished.interval, whole.mean - finished.mean).tolist()
    return Estimate(whole.mean, [min(whole.interval[0], low), max(whole.interval[1], high)])


def difference_on_shared_seeds(a: Samples, b: Samples, error_rate: float, swing: float) -> Estimate:
    """mean(a) - mean(b), where b has the seeds of a, and perhaps more after those.

    It pairs the seeds, unless pairs cancel too little of the noise to be worth the loss of b's other seeds.
    `swing` is how far two seeds of such a setting have been seen to differ. Samples that span less may have missed a
    rare outcome, so they do not show that the difference is small, nor is it exact if all agree.
    """
    a, b = np.asarray(a, float), np.asarray(b, float)
    gaps, rounding = a - b[: len(a)], 1e-11 * float(np.abs(np.r_[a, b]).max())
    if len(gaps) < 2:
        return Estimate(float(gaps.mean()), None)
    if np.ptp(gaps) <= rounding and (2 * len(set(a)) > len(a) or not swing):  # noise that pairs cancel, or none
        exact = float(gaps.mean()) if abs(gaps.mean()) > rounding else 0.0
        return Estimate(exact, [exact, exact])
    is_paired = len(a) == len(b) or 2 * gaps.var(ddof=1) < a.var(ddof=1) + b.var(ddof=1) * len(a) / len(b)
    found = estimate(gaps, error_rate) if is_paired else _against_more_seeds(a, b, error_rate)
    if np.ptp(gaps) <= rounding:
        found = _of_equal_samples(gaps, min(gaps[0], -swing), max(gaps[0], swing), error_rate)
    if found.excludes_zero or found.interval is None:
        return found
    unseen = max(swing - float(np.ptp(a)), 0) * (1 - ERROR_RATE ** (1 / len(a)))
    return Estimate(
        found.mean, [min(found.interval[0], found.mean - unseen), max(found.interval[1], found.mean + unseen)]
    )


def difference(a: Samples, b: Samples, error_rate: float = ERROR_RATE) -> Estimate:
    """mean(a) - mean(b) for independent samples."""
    return sum_of_means([a, np.negative(b)], error_rate)


def sum_of_means(strata: Sequence[Samples], error_rate: float = ERROR_RATE) -> Estimate:
    """Of independent samples, with Welch's degrees of freedom."""
    mean, counts = float(sum(np.mean(each) for each in strata)), np.array([len(each) for each in strata])
    if counts.min() < 2:
        return Estimate(mean, None)
    variances, thirds = np.array([_cumulants_of_the_mean(np.asarray(each, float)) for each in strata]).T
    variance, satterthwaite = float(variances.sum()), float((variances**2 / (counts - 1)).sum())
    degrees_of_freedom = variance**2 / satterthwaite if satterthwaite else 1
    return _interval(mean, variance, float(thirds.sum()), degrees_of_freedom, error_rate)


def estimate_of_episodes(scores: np.ndarray) -> Estimate:
    """Of the mean of [policies, episodes]. One policy's interval covers only its episodes.

    Where all policies meet the same episodes, as in a walk through data, their means agree more than new episodes
    would. That part of the variance is the excess of the episodes' over the residual's.
    """
    policies, episodes = scores.shape
    if policies == 1:
        return estimate(scores[0])
    found = estimate(scores.mean(axis=1))
    if episodes == 1:
        return found
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    residual = np.square(residuals).sum() / (policies - 1) / (episodes - 1)
    shared = max(scores.mean(axis=0).var(ddof=1) - residual / policies, 0) / episodes
    more = float(stdtrit(episodes - 1, 1 - ERROR_RATE / 2)) * math.sqrt(shared)
    low, high = (math.hypot(end - found.mean, more) for end in found.interval or ())
    return Estimate(found.mean, [found.mean - low, found.mean + high])


def spanning(gap: Estimate, other: Estimate) -> Estimate:
    """`gap` excludes 0. On the side of 0, its interval is extended as far as the other reaches."""
    (low, high), (other_low, other_high) = gap.interval or (0, 0), other.interval or [other.mean] * 2
    return Estimate(gap.mean, [min(low, other_low), high] if gap.mean > 0 else [low, max(high, other_high)])


def half_width_without_skew(found: Estimate) -> float:
    return min((abs(end - found.mean) for end in found.interval or ()), default=math.inf)


def _against_more_seeds(few: np.ndarray, many: np.ndarray, error_rate: float) -> Estimate:
    """A few seeds often agree by chance, so they are taken to vary at least as the many do."""
    if few.var(ddof=1) >= many.var(ddof=1):
        return difference(few, many, error_rate)
    (variance, third), ratio = _cumulants_of_the_mean(many), len(many) / len(few)
    mean = float(few.mean() - many.mean())
    return _interval(mean, variance * (ratio + 1), third * (ratio**2 - 1), len(many) - 1, error_rate)


def _within(found: Estimate, scores: np.ndarray, known: Samples) -> Estimate:
    """Where other runs have gone beyond these scores, the allowance for skew goes no further than they did."""
    if found.interval is None or not len(known):
        return found
    (low, high), plain = found.interval, half_width_without_skew(found)
    if np.min(known) < scores.min():
        low = min(max(low, float(np.min(known))), found.mean - plain)
    if np.max(known) > scores.max():
        high = max(min(high, float(np.max(known))), found.mean + plain)
    return Estimate(found.mean, [low, high])


def _cumulants_of_the_mean(samples: np.ndarray) -> tuple[float, float]:
    """The second and the third."""
    count, deviations = len(samples), samples - samples.mean()
    second = float((deviations**2).sum()) / count / (count - 1)
    third = float((deviations**3).sum()) / (count * (count - 1)) ** 1.5
    return second, third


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
