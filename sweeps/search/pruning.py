"""Which trials stop at half their budget."""

import numpy as np

from sweeps.evaluators.interface import Pruner
from sweeps.store.trial import Trial


def median_pruner(earlier: list[Trial], sign: int) -> Pruner | None:
    """Stops a trial that is behind the median, at half the budget, of the earlier trials that ran to the end."""
    midway = [trial.midway_return for trial in earlier if trial.scores and trial.midway_return is not None]
    if not midway:
        return None
    median = np.median(midway)
    return lambda returns: bool(sign * returns.mean() < sign * median)
