"""The statistics of a comparison: scores in, intervals and claims out."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sweeps.analysis.intervals import ERROR_RATE, difference, estimate
from sweeps.store.estimate import Estimate

Scores = Mapping[int, float]  # by seed


class Difference(NamedTuple):
    """Side `a` minus side `b`."""

    a: int
    b: int
    mean: float
    interval: list[float] | None  # 95%, of this pair alone; None if a side has one seed
    paired: bool
    p: float | None
    differs: bool


def compare(sides: Sequence[Scores]) -> list[Difference]:
    """Every pair. Holm's procedure keeps the chance of any false claim at 5%, however many pairs there are."""
    found = [_difference(sides, a, b) for a, b in itertools.combinations(range(len(sides)), 2)]
    tests = sorted((pair.p, index) for index, pair in enumerate(found) if pair.p is not None)
    for rank, (p, index) in enumerate(tests):
        if p >= ERROR_RATE / (len(tests) - rank):
            break
        low, high = found[index].interval or (0, 0)
        found[index] = found[index]._replace(differs=not low <= 0 <= high)  # skewed scores need more than the t-test
    return found


def _difference(sides: Sequence[Scores], a: int, b: int) -> Difference:
    """Runs with the same seed start alike, so sides with the same seeds are paired.

    Other sides get Welch's interval, which is wider than needed if they share some seeds.
    """
    paired = sides[a].keys() == sides[b].keys()
    first, second = (np.array([side[seed] for seed in sorted(side)]) for side in (sides[a], sides[b]))
    gap = estimate(first - second) if paired else difference(first, second)
    return Difference(a, b, gap.mean, gap.interval, paired, _p_value(gap, first, second, paired), differs=False)


def _p_value(gap: Estimate, first: np.ndarray, second: np.ndarray, paired: bool) -> float | None:
    from scipy.stats import ttest_ind, ttest_rel  # slow to import, and the report of one sweep does without

    if gap.interval is None:
        return None
    if gap.interval[0] == gap.interval[1]:  # without variance the t statistic is undefined
        return 0.0 if gap.excludes_zero else 1.0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one side may sit at the return cap
        test = ttest_rel(first, second) if paired else ttest_ind(first, second, equal_var=False)
    return float(test.pvalue)
