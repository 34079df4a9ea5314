"""Charts of what a sweep found out about its keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reinforce.config.schema import Role, spell
from sweeps.analysis.figures import figure, with_interval
from sweeps.config.plan import Arm, Plan
from sweeps.config.space import Choice, Space, key_with_role
from sweeps.report import plotting
from sweeps.report.page import Section
from sweeps.report.plotting import BLUE, GREY, INK, ORANGE, Trace, numbers
from sweeps.report.trial_dots import dot_size, hover_labels, key_axis, score_dots, thinned
from sweeps.results import Results
from sweeps.store.trial import Trial
from sweeps.store.verdict import Effect, Findings, Verdict


@dataclass(frozen=True)
class Search:
    """One algorithm's part of a sweep."""

    algorithm: str  # empty if it is the only one
    space: Space
    trials: list[Trial]  # of the search stage
    findings: Findings

    def titled(self, title: str) -> str:
        return f"{title}, for {self.algorithm}" if self.algorithm else title


def search_trials(arm: Arm, trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.stage == "search" and arm.fixed.items() <= trial.params.items()]


def searches(results: Results) -> list[Search]:
    """The winning algorithm's comes first."""
    plan = Plan.from_data(results.manifest.plan)
    found = [
        Search(" ".join(arm.fixed.values()), arm.space, search_trials(arm, results.records), findings)
        for arm, findings in zip(plan.arms, results.verdict.arms, strict=True)
    ]
    return sorted(found, key=lambda search: search.findings.best != results.verdict.best)


def algorithms(found: list[Search], verdict: Verdict) -> Section | None:
    rows = []
    for index, search in enumerate(found):
        best = search.findings.best
        if best.score is not None:
            rows.append((search.algorithm, best.score, best.interval, plotting.series_color(index)))
    if len(rows) < 2:
        return None
    caption = "Each at the best setting found for it, on the same fresh seeds, with 95% intervals."
    return Section("Algorithms", caption, [plotting.intervals_chart(rows, plotting.score_axis(verdict.objective))])


def score_against_discount(search: Search, verdict: Verdict) -> Section | None:
    curve = search.findings.gamma_curve
    if not curve:
        return None
    key = curve.key
    discount = search.space[key]
    others = [other for other in search.space if other != key]
    at_best = _at_the_best(others)
    name = f"estimate{at_best}"
    x = [discount.unit(value) for value in curve.gamma]
    score = np.array(curve.score)
    hover = [f"{key}={spell(value)}: {figure(mean)}" for value, mean in zip(curve.gamma, score, strict=True)]
    traces = [
        plotting.band(name, x, score - curve.error, score + curve.error, BLUE),
        *score_dots(search.trials, key, discount),
        plotting.line(name, x, score, BLUE) | {"hovertext": hover, "hoverinfo": "text", "legendrank": 1},
        *_confirmed_winner(search, key),
    ]
    caption = f"The line is the fitted score{at_best} for each {key}, with a 95% band."
    if others:
        caption += f" Dots are single trials at their own {' and '.join(others)}, so many fall short of it."
    layout = plotting.landmarks(verdict)
    if search.findings.effects[key].mattered:
        layout["shapes"].append(_tied_range(*map(discount.unit, curve.tied)))
    else:
        caption += f" No effect of {key} was shown, so the shape of the line may be noise."
    chart = plotting.chart(traces, key_axis(key, discount), plotting.score_axis(verdict.objective), 360, **layout)
    return Section(search.titled(f"Score against {key}"), caption, [chart])


def _at_the_best(keys: list[str]) -> str:
    if not keys:
        return ""
    return f" at the best {keys[0]}" if len(keys) == 1 else " at the best of the other keys"


def _tied_range(low: float, high: float) -> dict[str, Any]:
    """A little wider than the range, so that a range of one value can be seen."""
    extent = {"yref": "paper", "x0": low - 0.006, "x1": high + 0.006, "y0": 0, "y1": 1}
    style = {"layer": "below", "fillcolor": plotting.faded(ORANGE, 0.09), "line": {"width": 0}}
    return {"type": "rect", **extent, **style, "name": "tied with the best", "showlegend": True}


def discount_by_rate(search: Search, verdict: Verdict) -> Section | None:
    surface = search.findings.map
    x_key = key_with_role(search.space, Role.DISCOUNT)
    y_key = key_with_role(search.space, Role.LEARNING_RATE)
    if not (surface and x_key and y_key):
        return None
    discount, rate = search.space[x_key], search.space[y_key]
    scored = thinned([trial for trial in search.trials if trial.score is not None])
    pruned = thinned([trial for trial in search.trials if trial.score is None])
    scores = [trial.score or 0 for trial in scored]

    def placed(trials: list[Trial]) -> Trace:
        x = numbers(discount.unit(trial.params[x_key]) for trial in trials)
        y = numbers(rate.unit(trial.params[y_key]) for trial in trials)
        return {"x": x, "y": y, "cliponaxis": False} | hover_labels(trials)

    has_list = isinstance(discount, Choice) or isinstance(rate, Choice)
    fitted = {
        "x": numbers(map(discount.unit, surface.gamma)),
        "y": numbers(map(rate.unit, surface.lr)),
        "z": [numbers(row) for row in surface.score],
        "coloraxis": "coloraxis",
        "hovertemplate": "fitted score %{z:.4~g}<extra></extra>",
        "type": "heatmap",
        "zsmooth": False if has_list else "best",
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
    caption = "The fitted score, with each trial coloured by its own. Yellow is better."
    if len(search.space) > 2:
        caption += " The other keys are as the winner has them."
    edge_to_edge = {"range": [0, 1], "showgrid": False}
    x_axis = key_axis(x_key, discount) | edge_to_edge
    y_axis = key_axis(y_key, rate) | edge_to_edge
    colors = _color_axis(surface.score, scores, verdict.objective.sign)
    chart = plotting.chart(traces, x_axis, y_axis, 400, coloraxis=colors, showlegend=True)
    return Section(search.titled(f"{x_key.capitalize()} by learning rate"), caption, [chart])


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


def score_against_other_keys(search: Search, verdict: Verdict) -> Section | None:
    """The keys that have no chart of their own."""
    charted = [Role.DISCOUNT, Role.LEARNING_RATE] if search.findings.map else [Role.DISCOUNT]
    keys = [key for key, dimension in search.space.items() if dimension.role not in charted]
    if not keys:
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
    return Section(search.titled(f"Score against {', '.join(keys)}"), caption, charts)


def importance(search: Search) -> Section | None:
    effects = dict(sorted(search.findings.effects.items(), key=lambda item: -item[1].importance))
    if len(effects) < 2:
        return None
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [effect.importance for effect in effects.values()],
        "marker": {"color": [BLUE if effect.mattered else "#c5ccd6" for effect in effects.values()]},
        "text": [_effect_label(effect) for effect in effects.values()],
        "textposition": "auto",
        "textangle": 0,
        "outsidetextfont": {"color": INK},
        "hoverinfo": "skip",
    }
    x_axis = plotting.axis(range=[0, 1], tickformat=".0%")
    chart = plotting.chart([bars], x_axis, plotting.named_rows(list(effects)), 44 + 34 * len(effects))
    caption = (
        "Each key's share of the variation in the fitted score. Shares add up to 100% even when nothing matters, "
        "so only a blue bar, whose permutation test rejects, is a finding."
    )
    return Section(search.titled("Importance"), caption, [chart])


def _effect_label(effect: Effect) -> str:
    parts = [f"{effect.importance:.0%}"]
    if not effect.mattered:
        parts.append("no effect shown")
    parts.append("too few trials" if effect.p is None else f"p = {effect.p:.2g}")
    return ", ".join(parts)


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
