"""Means and variances of each run's rows, and running versions of them."""

import numpy as np

from reinforce.compiled.jit import kernel
from reinforce.state import (
    State,
    Statistic,
)


def run_moments(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """[2, runs, columns]: the mean and the variance of each run's rows, both 0 where it has none."""
    moments = np.zeros((2, len(offsets) - 1, values.shape[1]))
    _run_moments(values.astype(np.float64, copy=False), offsets, moments)
    return moments


class RunningMean:
    """An exponential mean over updates, corrected for its empty start as Adam's moments are."""

    def __init__(self, name: str, columns: int = 1) -> None:
        self._mean = Statistic(name, (columns,))
        self._weight = Statistic(f"{name}.weight")  # of all updates so far; it grows from 0 towards 1
        self.fields = (self._mean, self._weight)

    def value(self, state: State) -> np.ndarray:
        """[runs, columns]; 0 before the first update."""
        return state[self._mean]

    def update(self, state: State, batch: np.ndarray, offsets: np.ndarray, momentum: np.ndarray) -> None:
        """Takes in `batch` [runs, columns] for the runs that have rows in `offsets`."""
        _update_mean(state[self._mean], state[self._weight], batch, offsets, momentum)


@kernel
def _run_moments(values: np.ndarray, offsets: np.ndarray, moments: np.ndarray) -> None:
    for run in range(len(offsets) - 1):
        rows = values[offsets[run] : offsets[run + 1]]
        if len(rows) == 0:
            continue
        for column in range(values.shape[1]):
            origin = rows[0, column]  # sums of distances from it stay accurate when the mean is far from 0
            deviations = squares = 0.0
            for t in range(len(rows)):
                deviations += rows[t, column] - origin
                squares += (rows[t, column] - origin) ** 2
            moments[0, run, column] = origin + deviations / len(rows)
            moments[1, run, column] = max(squares / len(rows) - (deviations / len(rows)) ** 2, 0.0)


@kernel
def _update_mean(
    mean: np.ndarray, weight: np.ndarray, batch: np.ndarray, offsets: np.ndarray, momentum: np.ndarray
) -> None:
    for run in range(len(mean)):
        if offsets[run] < offsets[run + 1]:
            weight[run] += (1.0 - momentum[run]) * (1.0 - weight[run])
            for column in range(mean.shape[1]):
                mean[run, column] += (1.0 - momentum[run]) / weight[run] * (batch[run, column] - mean[run, column])
