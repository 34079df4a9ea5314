"""Which trials stop before the end of their budget. The bar is set by earlier waves that ran to the end."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from sweeps.store.trial import Trial
from sweeps.store.wave import EARLY, MIDWAY, Pruner

_FEWEST_CURVES = 12
_LEADERS = 0.15  # of the finished trials
_LEAST_AGREEMENT = 0.5  # the rank correlation of early returns and scores
_SPARED = 5  # the favourites, and one in so many of the others, run to the end: a slow learner may be among them


def median_pruner(earlier: Sequence[Trial], sign: int) -> Pruner | None:
    """Stops a trial that is behind the median, at half the budget."""
    midway = [trial.midway_return for trial in earlier if trial.scores and trial.midway_return is not None]
    return Pruner(MIDWAY, float(np.median(midway)), sign, _points(earlier)) if midway else None


def safe_pruner(earlier: Sequence[Trial], sign: int, numbers: Sequence[int]) -> Pruner | None:
    """Stops a trial that starts worse than every run of the leaders did, and than half of all trials.

    None unless an early lead has gone with a good score, both overall and among the better trials. `numbers` are
    those of the wave, the most promising first.
    """
    finished = [t for t in earlier if t.state == "complete" and t.early_returns and None not in t.early_returns]
    if len(finished) < _FEWEST_CURVES or (finished[0].points and not _points(earlier)):
        return None
    finished.sort(key=lambda trial: -sign * (trial.score or 0))
    scores = np.array([sign * (trial.score or 0) for trial in finished])
    starts = [sign * np.array(trial.early_returns, float) for trial in finished]
    means, top = np.array([start.mean() for start in starts]), len(finished) // 3
    if _rank_correlation(means, scores) <= _LEAST_AGREEMENT or _rank_correlation(means[:top], scores[:top]) < 0:
        return None
    leaders = starts[: max(4, round(_LEADERS * len(finished)))]
    bar = min(np.concatenate(leaders).min(), np.median(means))
    favourites = math.ceil(len(numbers) / _SPARED)
    spared = [*numbers[:favourites], *numbers[favourites + 1 :: _SPARED]]
    return Pruner(EARLY, float(sign * bar), sign, _points(earlier), spared)


def _points(earlier: Sequence[Trial]) -> int:
    """How many scores a run of a user's trainer gives. 0 if that varies, since a long run would be judged too soon."""
    points = [trial.points for trial in earlier if trial.scores]
    return statistics.median_low(points) if max(points) <= 1.2 * min(points) else 0


def _rank_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Spearman's, and 0 where either is constant."""
    ranks = [np.sort(each).searchsorted(each, "left") + np.sort(each).searchsorted(each, "right") for each in (a, b)]
    return float(np.corrcoef(np.array(ranks, float))[0, 1]) if all(map(np.ptp, ranks)) else 0.0
