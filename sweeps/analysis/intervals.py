"""95% intervals from seed scores."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from sweeps.store.verdict import Estimate


def estimate(samples: Sequence[float] | np.ndarray) -> Estimate:
    """Student's t. Seed scores are skewed, and on them it covers better than a bootstrap."""
    mean = float(np.mean(samples))
    if len(samples) < 2:
        return Estimate(mean, None)
    return _t_interval(mean, float(np.var(samples, ddof=1)) / len(samples), len(samples) - 1)


def estimate_with_failures(scores: Sequence[float], failed: Sequence[bool]) -> Estimate:
    """A failed run's score is a copy and no sample, so the interval is no narrower than that of the other runs."""
    whole = estimate(scores)
    if not any(failed):
        return whole
    finished = estimate([score for score, has_failed in zip(scores, failed, strict=True) if not has_failed])
    if whole.interval is None or finished.interval is None:
        return Estimate(whole.mean, None)
    half_width = max(whole.interval[1] - whole.mean, finished.interval[1] - finished.mean)
    return Estimate(whole.mean, [whole.mean - half_width, whole.mean + half_width])


def difference(a: Sequence[float] | np.ndarray, b: Sequence[float] | np.ndarray) -> Estimate:
    """mean(a) - mean(b) for independent samples, with Welch's interval."""
    mean = float(np.mean(a) - np.mean(b))
    if min(len(a), len(b)) < 2:
        return Estimate(mean, None)
    variances = [float(np.var(side, ddof=1)) / len(side) for side in (a, b)]
    satterthwaite = variances[0] ** 2 / (len(a) - 1) + variances[1] ** 2 / (len(b) - 1)
    degrees_of_freedom = sum(variances) ** 2 / satterthwaite if satterthwaite else 1
    return _t_interval(mean, sum(variances), degrees_of_freedom)


def _t_interval(mean: float, variance: float, degrees_of_freedom: float) -> Estimate:
    half_width = float(stdtrit(degrees_of_freedom, 0.975)) * variance**0.5
    return Estimate(mean, [mean - half_width, mean + half_width])
