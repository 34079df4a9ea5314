"""A trial's curves as a few points, which are means over its seeds. Watchers and MLflow get the same ones."""

import math
from typing import NamedTuple

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import Flat

_COUNTS = {"train": 100, "confirm": 25}  # logging points is most of what a run costs in MLflow
_COUNT_OF_OTHER_STAGES = 20
_TOTALS = ("curve.steps", "curve.episodes")


class Point(NamedTuple):
    key: str
    value: float
    step: int = 0


def budget_of(settings: Flat) -> int | None:
    """A run's steps or episodes. A user's trainer has no budget."""
    return settings.get("steps") or settings.get("episodes")


def curve_names(stage: str, objective: str | None) -> tuple[str, ...]:
    """The prefixes of the curves that are shown. A search's many trials show only their return and objective."""
    return ("curve.",) if stage in _COUNTS else (*_TOTALS, "curve.return", "curve.score", f"curve.{objective}")


def shown_curves(runs: Arrays, stage: str, objective: str | None) -> Arrays:
    return {name: array for name, array in runs.items() if name.startswith(curve_names(stage, objective))}


def curve_points(curves: Arrays, stage: str, settings: Flat, spent: float = 1.0) -> list[Point]:
    """The points that lie within the share `spent` of the budget.

    Trainings of all budgets share a chart, so their step is the environment's. A sweep's is in the unit of its budget.
    """
    budget = budget_of(settings)
    if not budget or "curve.episodes" not in curves:
        return _reported(curves)
    count = _COUNTS.get(stage, _COUNT_OF_OTHER_STAGES)
    ends = [math.ceil(budget * (part + 1) / count) for part in range(count)]
    means = {name: _means(array, count) for name, array in curves.items() if name not in _TOTALS}
    played = curves["curve.steps"][:, -1] > 0  # a failed run keeps nothing
    if stage == "train" and played.any():
        means["curve.episodes"] = np.where(
            np.isfinite(means["curve.return"]), curves["curve.episodes"][played].mean(axis=0), np.nan
        )
        if not settings.get("steps"):
            ends = np.ceil(curves["curve.steps"][played].mean(axis=0)).astype(int).tolist()
    found = []
    for name, values in means.items():
        # A budget below `count` gives several parts the same step, and the last of them stands.
        by_step = {ends[part]: values[part] for part in np.flatnonzero(np.isfinite(values[: int(spent * count)]))}
        found += [Point(name.replace(".", "/", 1), float(value), step) for step, value in by_step.items()]
    return found


def forward_filled(curves: np.ndarray) -> np.ndarray:
    """[seeds, points]: where a seed has no value, its previous one stands. It is NaN before its first."""
    known = np.isfinite(curves)
    latest = np.maximum.accumulate(np.where(known, np.arange(curves.shape[1]), 0), axis=1)
    return np.take_along_axis(np.where(known, curves.astype(float), np.nan), latest, axis=1)


def last_values(curves: np.ndarray) -> list[float]:
    """The last value of each seed that has any."""
    return [known[-1] for curve in curves if len(known := curve[np.isfinite(curve)])]


def _means(curves: np.ndarray, count: int) -> np.ndarray:
    parts = curves.reshape(len(curves), count, -1).astype(np.float64)
    known = np.isfinite(parts)
    counts = known.sum(axis=(0, 2))
    return np.where(counts, np.where(known, parts, 0).sum(axis=(0, 2)) / np.maximum(counts, 1), np.nan)


def _reported(curves: Arrays) -> list[Point]:
    """The points of a user's trainer, or of a trial on several environments, at the steps that it reported."""
    steps, found = curves["curve.steps"][0].tolist(), []
    for name in curves.keys() - _TOTALS if steps else ():
        means = zip(steps, _means(curves[name], len(steps)).tolist(), strict=True)
        found += [Point(name.replace(".", "/", 1), mean, step) for step, mean in means if math.isfinite(mean)]
    return sorted(found, key=lambda point: point.key)
