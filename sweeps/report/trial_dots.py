"""Trials as dots, and the axes of the searched keys that they are placed on."""

import math
from typing import Any

from reinforce.config.schema import spell
from sweeps.analysis.figures import figure
from sweeps.config.space import Choice, Dimension, Interval
from sweeps.report import plotting
from sweeps.report.plotting import GREY, Trace, numbers, plain
from sweeps.store.trial import Trial

_MOST_DOTS = 2000
_MOST_LISTED_TICKS = 16
_HORIZON_TICKS = (0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9999, 1)


def thinned(trials: list[Trial]) -> list[Trial]:
    """Every n-th trial, so that a browser can still draw the chart of a large sweep."""
    stride = len(trials) // (_MOST_DOTS + 1) + 1
    return trials[::stride]


def dot_size(trials: list[Trial]) -> int:
    return 9 if len(trials) < 200 else 6


def score_dots(trials: list[Trial], key: str, dimension: Dimension) -> list[Trace]:
    """Each trial's score against its value of `key`, with a trace for each state that a scored trial can have."""
    styles = {
        "complete": ("trial", {"color": plotting.faded(GREY, 0.6), "size": dot_size(trials) - 2}),
        "diverged": ("a seed diverged", {"color": "#c62f3e", "symbol": "x", "size": 7}),
        "failed": ("a seed failed", {"color": "#c62f3e", "symbol": "triangle-down", "size": 8}),
    }
    scored = thinned([trial for trial in trials if trial.score is not None])
    traces = []
    for state, (name, marker) in styles.items():
        shown = [trial for trial in scored if trial.state == state and key in trial.params]
        x = numbers(dimension.unit(trial.params[key]) for trial in shown)
        y = numbers(trial.score or 0 for trial in shown)
        traces.append({"name": name, "x": x, "y": y, "marker": marker} | hover_labels(shown))
    return traces


def hover_labels(trials: list[Trial]) -> Trace:
    texts = []
    for trial in trials:
        outcome = trial.state if trial.score is None else f"score {figure(trial.score)}"
        texts.append(f"{plain(trial.label)}<br>{outcome}")
    return {"mode": "markers", "hovertext": texts, "hoverinfo": "text"}


def key_axis(key: str, dimension: Dimension) -> dict[str, Any]:
    """Runs from 0 to 1 on the dimension's own scale, as the search does, and is labelled with the key's values."""
    ticks = _ticks(dimension)
    places = numbers(map(dimension.unit, ticks))
    labels = [plain(spell(tick)) for tick in ticks]
    return plotting.axis(key, range=[-0.02, 1.02], tickvals=places, ticktext=labels)


def _ticks(dimension: Dimension) -> list[Any]:
    if isinstance(dimension, Choice):
        stride = math.ceil(len(dimension.values) / _MOST_LISTED_TICKS)
        return list(dimension.values[::stride])
    inside = [value for value in _round_values(dimension) if dimension.low < value < dimension.high]
    inside = [value for value in inside if 0.06 < dimension.unit(value) < 0.94]  # clear of the labels at the ends
    if not 2 <= len(inside) <= 10:
        return list(dimension.grid(5).values)
    inside = [int(value) if value >= 1 else value for value in inside]
    return [dimension.value(0), *inside, dimension.value(1)]


def _round_values(interval: Interval) -> list[float]:
    if interval.scale == "horizon":
        return list(_HORIZON_TICKS)
    if interval.scale == "log":
        digits = (1, 3) if interval.high < 300 * interval.low else (1,)
        return [float(f"{digit}e{power}") for power in range(-12, 12) for digit in digits]
    return []
