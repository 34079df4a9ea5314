"""What a user's trainer reports: checked one point at a time, and kept as a curve."""

import math
import re
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from reinforce.errors import ContractError
from sweeps.store.wave import Span

MOST_POINTS = 100  # of a stored curve
_MOST_NAMES = 100
_TAKEN_NAMES = ("seed", "stage", "trial", "steps", "episodes", "failed", "diverged")  # columns of our own
_WANTED = 'A score is a number, or a mapping such as {"score": 1.5, "step": 1000}.'

Series = dict[str, list[float]]  # by name, with a value for each step; NaN where there is none


class Curve:
    def __init__(self) -> None:
        self.steps: list[int] = []  # as reported, or else the points are numbered
        self.counts_steps = False  # whether any was reported
        self._series: Series = {"score": []}

    @property
    def scores(self) -> list[float]:
        return self._series["score"]

    def add(self, point: Any) -> None:
        values = dict(point) if isinstance(point, Mapping) else {"score": point}
        if "score" not in values:
            raise ContractError(f'gave a mapping with no "score", only {reprlib.repr(list(values))}. {_WANTED}')
        given = values.pop("score")
        score = _number(given)
        if score is None:
            what = f"the text {reprlib.repr(given)}" if isinstance(given, str) else reprlib.repr(given)
            raise ContractError(f"gave {what} as its score. {_WANTED}")
        self.steps.append(self._step(values.pop("step", None)))
        others = {_column_name(name): _number(value) for name, value in values.items()}
        self._append({name: value for name, value in others.items() if value is not None} | {"score": score})

    def score(self, objective: str) -> float:
        """The `final` or the `mean` one. An earlier score may be NaN, as the mean of no episodes is."""
        if not self.scores:
            raise ContractError("ended without giving a score.")
        if not math.isfinite(self.scores[-1]):
            raise ContractError(f"gave {str(self.scores[-1]).replace('nan', 'NaN')} as its final score.")
        score = self.scores[-1] if objective == "final" else _mean(self.scores)
        if not math.isfinite(score):
            raise ContractError("gave an infinite score, so its scores have no mean.")
        return score

    def mean_over(self, span: Span, points: int) -> float:
        """The mean score over a span of a run that gives `points` in all. The last point lies in no span."""
        end = min(points_by(span.end, points), points - 1)
        return _mean(self.scores[span.start * points // 100 : end]) if end <= len(self.scores) else math.nan

    def last_values(self) -> dict[str, float]:
        """The last known value under each name other than the score."""
        known = {name: [value for value in values if not math.isnan(value)] for name, values in self._series.items()}
        return {name: values[-1] for name, values in known.items() if values and name != "score"}

    def condensed(self) -> tuple[list[int], Series]:
        axis = common_axis([self.steps])
        return axis.tolist(), {name: on_axis(axis, self.steps, each).tolist() for name, each in self._series.items()}

    def _step(self, given: Any) -> int:
        if given is None:
            return self.steps[-1] + 1 if self.steps else 1
        step = _number(given)
        if step is None or not 0 <= step < 2**53 or not step.is_integer():
            raise ContractError(f"gave {reprlib.repr(given)} as its step, which must be a whole number, 0 or more.")
        self.counts_steps = True
        return int(step)

    def _append(self, values: dict[str, float]) -> None:
        for name in values:
            if name not in self._series:
                self._series[name] = [math.nan] * (len(self.steps) - 1)
        if len(self._series) > _MOST_NAMES:
            raise ContractError(f"gave numbers under more than {_MOST_NAMES} names, which is the limit.")
        for name, series in self._series.items():
            series.append(values.get(name, math.nan))


def points_by(percent: int, points: int) -> int:
    """How many of its points a run has given once it has spent this much of its budget."""
    return math.ceil(percent * points / 100)


def common_axis(several: list[list[int]]) -> np.ndarray:
    """The steps of all these curves, or where they are too many, the ends of equal parts of their range."""
    steps = np.array(sorted({step for steps in several for step in steps}), np.int64)
    if len(steps) <= MOST_POINTS:
        return steps
    return np.unique(np.ceil(np.linspace(steps[0], steps[-1], MOST_POINTS + 1)[1:]).astype(np.int64))


def on_axis(axis: np.ndarray, steps: list[int], values: list[float]) -> np.ndarray:
    """The mean of the finite values up to each step of the axis, since the one before."""
    known = np.isfinite(values)
    places = np.searchsorted(axis, steps)[known]
    counts = np.bincount(places, minlength=len(axis))
    sums = np.bincount(places, np.array(values)[known], minlength=len(axis))
    return np.where(counts, sums / np.maximum(counts, 1), np.nan)


def _mean(values: list[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan


def _number(value: Any) -> float | None:
    """NumPy's, torch's and JAX's scalars count, and so do their arrays of one number. Text does not."""
    if isinstance(value, str | bytes):
        return None
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None


def _column_name(name: Any) -> str:
    """The name in a form that a file, a frame and MLflow all accept."""
    clean = re.sub(r"[^\w-]+", "_", str(name))[:100] or "_"
    return f"{clean}_" if clean in _TAKEN_NAMES else clean
