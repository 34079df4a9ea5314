"""The parts that charts share. Figures are plain dicts, since plotly's own classes are slow to load and to check."""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

from sweeps.analysis.figures import with_interval
from sweeps.report.page import Figure
from sweeps.store.verdict import Objective, Verdict

Trace = dict[str, Any]

INK, SOFT, GRID, BLUE, ORANGE, GREY = "#1b2430", "#5b6675", "#eceff3", "#2563c9", "#e2600f", "#8d98a7"
_MARGIN = {"l": 10, "r": 14, "t": 10, "b": 10}
_SERIES = (ORANGE, BLUE, "#159a73", "#8b54c9", "#c9a012", "#d1477f", "#2aa5c7", SOFT)


def series_color(index: int) -> str:
    return _SERIES[index % len(_SERIES)]


def faded(color: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(color[1:]), opacity)


def plain(text: str) -> str:
    """Plotly reads tags and entities in every label. It also reads a `hovertemplate`, so no user's text goes there."""
    return html.escape(text, quote=False)


def numbers(values: Iterable[float]) -> list[float | None]:
    """Six digits keep the page small. JSON has no NaN or infinity, so those become gaps."""
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in values]


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    style = {"gridcolor": GRID, "zeroline": False, "automargin": True, "exponentformat": "SI", "ticklabelstandoff": 4}
    return style | {"title": {"text": plain(title), "standoff": 8, "font": {"size": 12}}} | options


def score_axis(objective: Objective) -> dict[str, Any]:
    return axis("score" if objective.sign > 0 else f"{objective.name} (lower is better)")


def chart(traces: list[Trace], x: dict[str, Any], y: dict[str, Any], height: int = 340, **layout: Any) -> Figure:
    defaults = {
        "height": height,
        "xaxis": x,
        "yaxis": y,
        "font": {"size": 12, "color": SOFT},
        "margin": _MARGIN,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}, "namelength": -1},
    }
    return {"data": traces, "layout": defaults | layout}


def small_chart(title: str, traces: list[Trace], x: dict[str, Any], y: dict[str, Any]) -> Figure:
    heading = {"text": plain(title), "x": 0, "font": {"size": 13, "color": INK}}
    return chart(traces, x, y, 210, title=heading, showlegend=False, margin=_MARGIN | {"l": 52, "t": 32})


def line(name: str, x: Iterable[float], y: Iterable[float], color: str, width: float = 2.2) -> Trace:
    points = numbers(x)
    return {
        "name": plain(name),
        "legendgroup": plain(name),
        "x": points,
        "y": numbers(y),
        "mode": "lines" if len(points) > 1 else "markers",
        "line": {"color": color, "width": width},
    }


def band(name: str, x: Iterable[float], low: Iterable[float], high: Iterable[float], color: str) -> Trace:
    """Shown and hidden with the line of the same name."""
    known = [point for point in zip(x, low, high, strict=True) if math.isfinite(point[1] + point[2])]
    outline = [(at, top) for at, _, top in known] + [(at, bottom) for at, bottom, _ in reversed(known)]
    trace = line(name, (at for at, _ in outline), (y for _, y in outline), color, width=0)
    return trace | {"fill": "toself", "fillcolor": faded(color, 0.16), "showlegend": False, "hoverinfo": "skip"}


def error_bars(means: Sequence[float], intervals: Sequence[list[float] | None], color: str) -> dict[str, Any]:
    ends = [interval or [math.nan] * 2 for interval in intervals]
    above = numbers(high - mean for mean, (_, high) in zip(means, ends, strict=True))
    below = numbers(mean - low for mean, (low, _) in zip(means, ends, strict=True))
    return {"array": above, "arrayminus": below, "symmetric": False, "color": color, "thickness": 2, "width": 5}


def landmarks(verdict: Verdict) -> dict[str, Any]:
    """Layout with level lines at the random policy's score and at the bar for being solved, named in the margin."""
    levels = {"random": verdict.random_score, "solved": verdict.solved_above}
    known = {name: level for name, level in levels.items() if level is not None}
    dotted = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": GREY, "width": 1, "dash": "dot"}}
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "showarrow": False, "font": {"size": 11}}
    return {
        "shapes": [dotted | {"y0": level, "y1": level} for level in known.values()],
        "annotations": [beside | {"y": level, "text": name} for name, level in known.items()],
        "margin": _MARGIN | {"r": 48},
    }


def named_rows(names: Sequence[str]) -> dict[str, Any]:
    """A y axis with one row for each name, from the top down."""
    ticks: dict[str, Any] = {"tickvals": list(range(len(names))), "ticktext": [plain(name) for name in names]}
    return axis(range=[len(names) - 0.5, -0.5], tickfont={"color": INK}, fixedrange=True, **ticks)


def intervals_chart(rows: Sequence[tuple[str, float, list[float] | None, str]], x: dict[str, Any]) -> Figure:
    """A row is a name, a mean, its interval and a colour."""
    traces = [
        {
            "x": [mean],
            "y": [row],
            "mode": "markers",
            "marker": {"color": color, "size": 10},
            "error_x": error_bars([mean], [interval], color),
            "hovertext": with_interval(mean, interval),
            "hoverinfo": "text",
        }
        for row, (_, mean, interval, color) in enumerate(rows)
    ]
    return chart(traces, x, named_rows([row[0] for row in rows]), 64 + 34 * len(rows), showlegend=False)
