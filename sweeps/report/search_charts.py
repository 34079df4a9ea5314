"""Charts of the trials of a search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reinforce.config.schema import Role
from sweeps.analysis.figures import with_interval
from sweeps.config.arm import Arm
from sweeps.config.plan import Plan
from sweeps.config.space import Space, key_with_role, units
from sweeps.report import plotting
from sweeps.report.page import Section
from sweeps.report.plotting import GREY, ORANGE, Trace, numbers
from sweeps.report.trial_dots import dot_size, hover_labels, key_axis, score_dots, thinned
from sweeps.results import Results
from sweeps.store.trial import Trial
from sweeps.store.verdict import Findings, GammaRateMap, Verdict

_NEAR, _NEAR_IN_OTHER_KEYS = 0.1, 0.3  # of a range; an unordered choice must be the same


@dataclass(frozen=True)
class Search:
    """One arm's part of a sweep."""

    name: str  # empty if it is the only one
    space: Space
    trials: list[Trial]  # of the search stage
    findings: Findings

    def titled(self, title: str) -> str:
        return f"{title}, for {self.name}" if self.name else title


def search_trials(arm: Arm, trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.stage == "search" and arm.fixed.items() <= trial.params.items()]


def searches(results: Results, verdict: Verdict) -> list[Search]:
    """The searches of the arms in `verdict`, the leader's first."""
    plan = Plan.from_data(results.manifest.plan)
    found = [
        Search(arm.name, arm.space, search_trials(arm, results.records), findings)
        for arm, findings in zip(plan.arms, results.verdict.arms, strict=True)
        if findings in verdict.arms
    ]
    ranked = verdict.ranked_arms
    return sorted(found, key=lambda search: (search.findings.best != verdict.best, ranked.index(search.findings)))


def methods(found: list[Search], verdict: Verdict) -> Section | None:
    rows = []
    for index, search in enumerate(found):
        best = search.findings.best
        if best.score is not None:
            rows.append((search.name, best.score, best.interval, plotting.series_color(index)))
    if len(rows) < 2:
        return None
    caption = "Each at the best setting found for it, on the same fresh seeds, with 95% intervals."
    return Section("Methods", caption, [plotting.intervals_chart(rows, plotting.score_axis(verdict.objective))])


def discount_by_rate(search: Search, verdict: Verdict) -> Section | None:
    surface = search.findings.map
    x_key = key_with_role(search.space, Role.DISCOUNT)
    y_key = key_with_role(search.space, Role.LEARNING_RATE)
    if not (surface and x_key and y_key) or search.findings.best.learned is False:
        return None
    discount, rate = search.space[x_key], search.space[y_key]
    scored = thinned([trial for trial in search.trials if trial.score is not None])
    pruned = thinned([trial for trial in search.trials if trial.score is None])
    scores = [trial.score or 0 for trial in scored]

    def placed(trials: list[Trial]) -> Trace:
        x = numbers(discount.unit(trial.params[x_key]) for trial in trials)
        y = numbers(rate.unit(trial.params[y_key]) for trial in trials)
        return {"x": x, "y": y, "cliponaxis": False} | hover_labels(trials)

    fitted = {
        "x": numbers(map(discount.unit, surface.gamma)),
        "y": numbers(map(rate.unit, surface.lr)),
        "z": [numbers(row) for row in _near_data(search, surface, x_key, y_key)],
        "hoverongaps": False,
        "coloraxis": "coloraxis",
        "hovertemplate": "guess: %{z:.4~g}<extra></extra>",
        "type": "heatmap",
    }
    size = dot_size(search.trials)
    dot = {"color": numbers(scores), "coloraxis": "coloraxis", "size": size, "line": {"color": "white", "width": 1}}
    cross = {"symbol": "x", "color": GREY, "size": size - 1}
    winner = {
        "name": "winner",
        "x": [discount.unit(search.findings.best.params[x_key])],
        "y": [rate.unit(search.findings.best.params[y_key])],
        "mode": "markers",
        "marker": {"symbol": "diamond-open", "size": 16, "color": ORANGE, "line": {"width": 3}},
        "hoverinfo": "skip",
        "cliponaxis": False,
    }
    traces = [
        fitted,
        placed(scored) | {"showlegend": False, "marker": dot},
        placed(pruned)
        | {
            "name": "pruned" if all(trial.state == "pruned" for trial in pruned) else "pruned or failed",
            "marker": cross,
        },
        winner,
    ]
    caption = "The surface is a fitted guess, not a measurement, and is drawn only near trials. Dots are their scores."
    if len(search.space) > 2:
        caption += " The other keys are as the winner has them."
    edge_to_edge = {"range": [0, 1], "showgrid": False}
    x_axis = key_axis(x_key, discount) | edge_to_edge
    y_axis = key_axis(y_key, rate) | edge_to_edge
    colors = _color_axis(surface.score, scores, verdict.objective.sign)
    chart = plotting.chart(traces, x_axis, y_axis, 400, coloraxis=colors, showlegend=True)
    return Section(search.titled(f"{x_key.capitalize()} by learning rate, a guess"), caption, [chart])


def _near_data(search: Search, surface: GammaRateMap, x_key: str, y_key: str) -> np.ndarray:
    """The surface, with NaN where no scored trial lies near, in all keys together."""
    space, winner = search.space, search.findings.best.params
    tried = np.array([units(space, trial.params) for trial in search.trials if trial.score is not None])
    cells = [units(space, winner | {x_key: x, y_key: y}) for y in surface.lr for x in surface.gamma]
    by_key = {key: _NEAR_IN_OTHER_KEYS if dimension.ordered else 1e-9 for key, dimension in space.items()}
    reach = list((by_key | {x_key: _NEAR, y_key: _NEAR}).values())
    is_near = [(np.square((tried - cell) / reach).sum(axis=1) <= 1).any() for cell in cells] if len(tried) else False
    return np.where(is_near, np.ravel(surface.score), np.nan).reshape(len(surface.lr), -1)


def _color_axis(fitted: list[list[float]], scores: list[float], sign: int) -> dict[str, Any]:
    """Spans the fitted scores and the middle 90% of the trials, so that one lucky trial does not dim the rest."""
    span = [np.min(fitted), np.max(fitted)]
    if scores:
        span.extend(np.quantile(scores, [0.05, 0.95]))
    return {
        "cmin": float(min(span)),
        "cmax": float(max(span)),
        "colorscale": "Viridis",
        "reversescale": sign < 0,
        "colorbar": {"title": {"text": "score"}, "thickness": 12, "outlinewidth": 0},
    }


def score_against_each_key(search: Search, verdict: Verdict) -> Section | None:
    keys = list(search.space)
    if not keys or len(search.trials) < 2:
        return None
    charts = [
        plotting.chart(
            [*score_dots(search.trials, key, search.space[key]), *_confirmed_winner(search, key)],
            key_axis(key, search.space[key]),
            plotting.score_axis(verdict.objective),
            300,
            **plotting.landmarks(verdict),
        )
        for key in keys
    ]
    caption = "A dot is one trial's mean over its search seeds."
    if len(search.space) > 1:
        caption += " The other keys vary too."
    return Section(search.titled(f"Trials against {', '.join(keys)}"), caption, charts)


def _confirmed_winner(search: Search, key: str) -> list[Trace]:
    best = search.findings.best
    if best.score is None or key not in best.params:
        return []
    diamond = {
        "name": "winner on fresh seeds",
        "x": [search.space[key].unit(best.params[key])],
        "y": [best.score],
        "mode": "markers",
        "marker": {"symbol": "diamond", "size": 11, "color": ORANGE},
        "error_y": plotting.error_bars([best.score], [best.interval], ORANGE),
        "hovertext": with_interval(best.score, best.interval),
        "hoverinfo": "text",
    }
    return [diamond]
