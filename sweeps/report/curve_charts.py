"""Charts of what happened during training."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reinforce.arrays import Arrays
from sweeps.analysis.figures import counted
from sweeps.analysis.intervals import estimate
from sweeps.report import plotting
from sweeps.report.page import Section
from sweeps.report.plotting import BLUE, GREY, Trace
from sweeps.store.curve_points import forward_filled
from sweeps.store.trial import Trial
from sweeps.store.verdict import Verdict

COUNTERS = ("steps", "episodes")
_MOST_SINGLE_SEEDS = 12
_FEWEST_FOR_A_HISTOGRAM = 20
_TITLES = {"length": "episode length", "explained_variance": "variance explained by the baseline"}


@dataclass(frozen=True)
class Series:
    name: str
    trial: Trial
    curves: Arrays
    is_context: bool = False  # drawn thin and smooth, with no band

    @property
    def budget_unit(self) -> str:
        return "episodes" if self.trial.settings.get("episodes") and "episodes" in self.curves else "steps"

    def points(self, curve: str, unit: str) -> tuple[np.ndarray, np.ndarray]:
        """x, and [seeds, x]. A seed keeps its last value, so that one that diverged still weighs on the mean."""
        values, has_value = forward_filled(self.curves[curve]), np.isfinite(self.curves[curve]).any(axis=0)
        counts = self.curves[unit][np.logical_not(self.trial.failed)]
        spent = counts.max(axis=0) if unit == self.budget_unit else counts.mean(axis=0)
        points = values.shape[1]  # an environment's measure may have fewer than the counters have
        x = spent[np.arange(1, points + 1) * len(spent) // points - 1]
        return x[has_value], values[:, has_value]


def scored_curve(verdict: Verdict, series: Series) -> str:
    """The score of a user's trainer or of a suite; or the environment's measure, if it is the objective."""
    if "episodes" not in series.curves:
        return "score"
    return verdict.objective.name if verdict.objective.name in series.curves else "return"


def learning_curves(several: Sequence[Series], verdict: Verdict, note: str = "") -> Section | None:
    curve = scored_curve(verdict, several[0])
    if all(series.curves[curve].shape[1] < 2 for series in several):  # a trainer gave only its final score
        return None
    unit = "episodes" if all(series.budget_unit == "episodes" for series in several) else "steps"
    traces = _single_seeds(*several[0].points(curve, unit)) if len(several) == 1 else []
    for index, series in reversed(list(enumerate(several))):  # the first is drawn on top
        draw = _smooth_mean if series.is_context else _mean_with_band
        drawn = draw(series.name, *series.points(curve, unit), plotting.series_color(index))
        traces += [trace | {"legendrank": index + 1} for trace in drawn]
    has_band = any(not series.is_context and len(series.trial.seeds) > 1 for series in several)
    caption = "The mean over seeds, with a 95% band." if has_band else "With one seed there is no band."
    if any(series.trial.state == "diverged" for series in several):
        caption += " A seed that diverged keeps its last value."
    if any(series.trial.failures for series in several):
        caption += " A run that failed has no curve."
    x = plotting.axis(unit, rangemode="tozero")
    y = plotting.axis(curve, hoverformat=".4~g", autorangeoptions=_y_limits(several, curve, verdict))
    chart = plotting.chart(traces, x, y, 360, hovermode="x", **plotting.landmarks(verdict))
    return Section("Learning curves", f"{caption} {note}".strip(), [chart])


def _y_limits(several: Sequence[Series], curve: str, verdict: Verdict) -> dict[str, float]:
    """The band of two or three seeds reaches far beyond anything that happened, and would flatten the lines."""
    levels = np.array([verdict.random_score, verdict.solved_above], float)
    seen = np.concatenate([levels, *(series.curves[curve].ravel() for series in several)])
    seen = seen[np.isfinite(seen)]
    if not len(seen) or seen.min() == seen.max():
        return {}
    margin = float(np.ptp(seen)) / 10
    return {"clipmin": float(seen.min()) - margin, "clipmax": float(seen.max()) + margin}


def _mean_with_band(name: str, x: np.ndarray, values: np.ndarray, color: str) -> list[Trace]:
    estimates = [estimate(column[~np.isnan(column)]) for column in values.T]
    low, high = np.reshape([found.interval or [np.nan, np.nan] for found in estimates], (-1, 2)).T
    means = [found.mean for found in estimates]
    return [plotting.band(name, x, low, high, color), plotting.line(name, x, means, color)]


def _smooth_mean(name: str, x: np.ndarray, values: np.ndarray, color: str) -> list[Trace]:
    half_window = len(x) // 25
    means = [np.nanmean(values[:, max(0, at - half_window) : at + half_window + 1]) for at in range(len(x))]
    return [plotting.line(name, x, means, color, width=1.3)]


def _single_seeds(x: np.ndarray, values: np.ndarray) -> list[Trace]:
    if len(values) == 1:  # the mean shows it
        return []
    name = "single seeds" if len(values) <= _MOST_SINGLE_SEEDS else f"the first {_MOST_SINGLE_SEEDS} seeds"
    return [
        plotting.line(name, x, run, plotting.faded(GREY, 0.35), 1) | {"showlegend": index == 0, "hoverinfo": "skip"}
        for index, run in enumerate(values[:_MOST_SINGLE_SEEDS])
    ]


def diagnostics(series: Series, verdict: Verdict) -> Section | None:
    """Every other curve that training recorded, the environment's own measures among them."""
    unit = series.budget_unit
    charts = []
    for curve in series.curves:
        x, values = series.points(curve, unit)
        if curve in (*COUNTERS, scored_curve(verdict, series)) or not len(x) or series.curves[curve].shape[1] < 2:
            continue
        with warnings.catch_warnings(action="ignore"):
            low, median, high = np.nanquantile(values, [0.25, 0.5, 0.75], axis=0)
        title = _TITLES.get(curve, curve if curve.startswith("info.") else curve.replace("_", " "))
        traces = [plotting.band(title, x, low, high, BLUE), plotting.line(title, x, median, BLUE, 1.6)]
        traces[-1]["hoverinfo"] = "x+y"
        y = plotting.axis(nticks=5, hoverformat=".4~g")
        if low.min() > 0 and high.max() > 100 * low.min():
            y |= {"type": "log", "dtick": int(np.log10(high.max() / low.min()) // 5) + 1, "exponentformat": "power"}
        elif curve == "explained_variance" and low.min() < -1:  # a new baseline can be off by any amount
            y |= {"range": [-1, 1]}
        charts.append(plotting.small_chart(title, traces, plotting.axis(unit), y))
    seeds = len(series.trial.seeds)
    whose = "The winner's" if verdict.kind == "sweep" else "The"
    caption = f"{whose} median over {counted(seeds, 'seed')}, with the middle half shaded." if seeds > 1 else ""
    return Section("Inside training", caption, charts) if charts else None


def score_histogram(trial: Trial) -> Section | None:
    if len(trial.scores) < _FEWEST_FOR_A_HISTOGRAM or np.allclose(trial.scores, trial.scores[0], rtol=1e-9, atol=0):
        return None
    counts, edges = np.histogram(trial.scores, bins=min(40, len(trial.scores) // 2))
    bars = {"type": "bar", "x": ((edges[:-1] + edges[1:]) / 2).tolist(), "y": counts.tolist()}
    traces = [bars | {"marker": {"color": BLUE}, "hoverinfo": "x+y"}]
    chart = plotting.chart(traces, plotting.axis("score", hoverformat=".4~g"), plotting.axis("seeds"), 220, bargap=0.08)
    return Section("Scores of the seeds", "How much one run depends on its seed.", [chart])
