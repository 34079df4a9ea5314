"""Which trials stop at half their budget."""

import statistics

import numpy as np

from sweeps.evaluators.interface import Pruner
from sweeps.store.trial import Trial


def median_pruner(earlier: list[Trial], sign: int) -> Pruner | None:
    """Stops a trial that is behind the median, at half the budget, of the earlier trials that ran to the end."""
    midway = [trial.midway_return for trial in earlier if trial.scores and trial.midway_return is not None]
    if not midway:
        return None
    points = [trial.points for trial in earlier if trial.scores]
    are_alike = max(points) <= 1.2 * min(points)  # or a long run would be judged before its middle
    return Pruner(float(np.median(midway)), sign, statistics.median_low(points) if are_alike else 0)
