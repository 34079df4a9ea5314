"""Charts of what a sweep found out about its keys."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from reinforce.config.schema import spell
from sweeps.analysis.figures import figure, with_interval
from sweeps.config.space import Choice, Dimension, Space, space_from_data
from sweeps.report import plotting
from sweeps.report.page import Section
from sweeps.report.plotting import BLUE, GREY, INK, ORANGE, Trace, numbers, plain
from sweeps.results import Results
from sweeps.store.trial import Trial
from sweeps.store.verdict import Findings, Verdict

_MOST_DOTS = 2000
_HORIZON_TICKS = (0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9999, 1)


@dataclass(frozen=True)
class Search:
    """One algorithm's part of a sweep."""

    algorithm: str  # empty if it is the only one
    space: Space
    trials: list[Trial]  # of the search stage
    findings: Findings  # its entry in the verdict's `arms`

    def titled(self, title: str) -> str:
        return f"{title}, for {self.algorithm}" if self.algorithm else title

    @property
    def dots(self) -> list[Trial]:
        return _thinned([trial for trial in self.trials if trial.score is not None])


def _thinned(trials: list[Trial]) -> list[Trial]:
    return trials[:: len(trials) // (_MOST_DOTS + 1) + 1]


def searches(results: Results) -> list[Search]:
    """The winning algorithm's comes first."""
    searched = [trial for trial in results.records if trial.stage == "search"]
    found = [
        Search(
            " ".join(arm["fixed"].values()),
            space_from_data(arm["space"]),
            [trial for trial in searched if arm["fixed"].items() <= trial.params.items()],
            findings,
        )
        for arm, findings in zip(results.manifest.plan["arms"], results.verdict.arms, strict=True)
    ]
    return sorted(found, key=lambda search: search.findings.best != results.verdict.best)


def algorithms(found: list[Search], verdict: Verdict) -> Section | None:
    winners = [(search.algorithm, search.findings.best) for search in found]
    rows = [
        (name, best.score, best.interval, plotting.series_color(i))
        for i, (name, best) in enumerate(winners)
        if best.score is not None
    ]
    if len(rows) < 2:
        return None
    caption = "Each at the best setting found for it, on the same fresh seeds, with 95% intervals."
    return Section("Algorithms", caption, [plotting.intervals_chart(rows, plotting.score_axis(verdict))])


def score_against_gamma(search: Search, verdict: Verdict) -> Section | None:
    curve = search.findings.gamma_curve
    if not curve:
        return None
    gamma, others = search.space["gamma"], [key for key in search.space if key != "gamma"]
    at_best = f" at the best {others[0] if len(others) == 1 else 'of the other keys'}" if others else ""
    x, score, error = [gamma.unit(value) for value in curve.gamma], np.array(curve.score), curve.error
    name = f"estimate{at_best}"
    hover = [f"gamma={spell(value)}: {figure(mean)}" for value, mean in zip(curve.gamma, score, strict=True)]
    traces = [
        plotting.band(name, x, score - error, score + error, BLUE),
        *_trial_dots(search, "gamma"),
        plotting.line(name, x, score, BLUE) | {"hovertext": hover, "hoverinfo": "text", "legendrank": 1},
        *_confirmed_winner(search, "gamma"),
    ]
    caption = f"The line is the fitted score{at_best} for each gamma, with a 95% band."
    if others:
        caption += f" Dots are single trials at their own {' and '.join(others)}, so many fall short of it."
    layout = plotting.landmarks(verdict)
    if search.findings.effects["gamma"].mattered:
        low, high = map(gamma.unit, curve.tied)
        layout["shapes"].append(
            {"type": "rect", "yref": "paper", "x0": low - 0.006, "x1": high + 0.006, "y0": 0, "y1": 1, "layer": "below"}
            | {"fillcolor": plotting.faded(ORANGE, 0.09), "line": {"width": 0}}
            | {"name": "tied with the best", "showlegend": True}
        )
    else:
        caption += " No effect of gamma was shown, so the shape of the line may be noise."
    chart = plotting.chart(traces, _axis("gamma", gamma), plotting.score_axis(verdict), 360, **layout)
    return Section(search.titled("Score against gamma"), caption, [chart])


def gamma_by_rate(search: Search, verdict: Verdict) -> Section | None:
    surface, params = search.findings.map, search.findings.best.params
    if not surface:
        return None
    gamma, lr = search.space["gamma"], search.space["lr"]
    scored = search.dots
    pruned = _thinned([trial for trial in search.trials if trial.score is None])

    def placed(trials: list[Trial]) -> Trace:
        x, y = ([search.space[key].unit(trial.params[key]) for trial in trials] for key in ("gamma", "lr"))
        return {"x": numbers(x), "y": numbers(y), "cliponaxis": False} | _hovering(trials)

    is_smooth = not isinstance(gamma, Choice) and not isinstance(lr, Choice)
    fitted = {
        "x": numbers(map(gamma.unit, surface.gamma)),
        "y": numbers(map(lr.unit, surface.lr)),
        "z": [numbers(row) for row in surface.score],
        "coloraxis": "coloraxis",
        "hovertemplate": "fitted score %{z:.4~g}<extra></extra>",
    } | {"type": "heatmap", "zsmooth": is_smooth and "best"}
    dot = {"color": numbers(trial.score or 0 for trial in scored), "coloraxis": "coloraxis", "size": _dot_size(search)}
    traces = [
        fitted,
        placed(scored) | {"showlegend": False, "marker": dot | {"line": {"color": "white", "width": 1}}},
        placed(pruned) | {"name": "pruned", "marker": {"symbol": "x", "color": GREY, "size": _dot_size(search) - 1}},
        {"name": "winner", "x": [gamma.unit(params["gamma"])], "y": [lr.unit(params["lr"])], "mode": "markers"}
        | {"marker": {"symbol": "diamond-open", "size": 16, "color": ORANGE, "line": {"width": 3}}}
        | {"hoverinfo": "skip", "cliponaxis": False},
    ]
    usual = np.quantile([trial.score or 0 for trial in scored], [0.05, 0.95])  # a lucky trial must not dim the rest
    colors = {
        "cmin": float(min(np.min(surface.score), usual[0])),
        "cmax": float(max(np.max(surface.score), usual[1])),
        "colorscale": "Viridis",
        "reversescale": verdict.objective.sign < 0,
        "colorbar": {"title": {"text": "score"}, "thickness": 12, "outlinewidth": 0},
    }
    caption = "The fitted score, with each trial coloured by its own. Yellow is better."
    if len(search.space) > 2:
        caption += " The other keys are as the winner has them."
    x, y = (_axis(key, search.space[key]) | {"range": [0, 1], "showgrid": False} for key in ("gamma", "lr"))
    chart = plotting.chart(traces, x, y, 400, coloraxis=colors, showlegend=True)
    return Section(search.titled("Gamma by learning rate"), caption, [chart])


def score_against_other_keys(search: Search, verdict: Verdict) -> Section | None:
    keys = [key for key in search.space if key != "gamma" and not (key == "lr" and search.findings.map)]
    if not keys:
        return None
    charts = [
        plotting.chart(
            [*_trial_dots(search, key), *_confirmed_winner(search, key)],
            _axis(key, search.space[key]),
            plotting.score_axis(verdict),
            300,
            **plotting.landmarks(verdict),
        )
        for key in keys
    ]
    caption = "A dot is one trial's mean over its search seeds." + " The other keys vary too." * (len(search.space) > 1)
    return Section(search.titled(f"Score against {', '.join(keys)}"), caption, charts)


def importance(search: Search) -> Section | None:
    effects = sorted(search.findings.effects.items(), key=lambda item: -item[1].importance)
    if len(effects) < 2:
        return None
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [effect.importance for _, effect in effects],
        "marker": {"color": [BLUE if effect.mattered else "#c5ccd6" for _, effect in effects]},
        "text": [
            f"{effect.importance:.0%}, {'no effect shown, ' * (not effect.mattered)}"
            + ("too few trials" if effect.p is None else f"p = {effect.p:.2g}")
            for _, effect in effects
        ],
        "textposition": "auto",
        "textangle": 0,
        "outsidetextfont": {"color": INK},
        "hoverinfo": "skip",
    }
    x, y = plotting.axis(range=[0, 1], tickformat=".0%"), plotting.named_rows([key for key, _ in effects])
    caption = (
        "Each key's share of the variation in the fitted score. Shares add up to 100% even when nothing matters, "
        "so only a blue bar, whose permutation test rejects, is a finding."
    )
    return Section(search.titled("Importance"), caption, [plotting.chart([bars], x, y, 44 + 34 * len(effects))])


def _trial_dots(search: Search, key: str) -> list[Trace]:
    dimension, traces = search.space[key], []
    styles = {
        "complete": ("trial", {"color": plotting.faded(GREY, 0.6), "size": _dot_size(search) - 2}),
        "diverged": ("a seed diverged", {"color": "#c62f3e", "symbol": "x", "size": 7}),
    }
    for state, (name, marker) in styles.items():
        trials = [trial for trial in search.dots if trial.state == state and key in trial.params]
        x, y = numbers(dimension.unit(trial.params[key]) for trial in trials), numbers(t.score or 0 for t in trials)
        traces.append({"name": name, "x": x, "y": y, "marker": marker} | _hovering(trials))
    return traces


def _confirmed_winner(search: Search, key: str) -> list[Trace]:
    best = search.findings.best
    if best.score is None or key not in best.params:
        return []
    return [
        {"name": "winner on fresh seeds", "x": [search.space[key].unit(best.params[key])], "y": [best.score]}
        | {"mode": "markers", "marker": {"symbol": "diamond", "size": 11, "color": ORANGE}}
        | {"error_y": plotting.error_bars([best.score], [best.interval], ORANGE)}
        | {"hovertext": with_interval(best.score, best.interval), "hoverinfo": "text"}
    ]


def _hovering(trials: list[Trial]) -> Trace:
    texts = [f"{plain(t.label)}<br>{t.state if t.score is None else f'score {figure(t.score)}'}" for t in trials]
    return {"mode": "markers", "hovertext": texts, "hoverinfo": "text"}


def _dot_size(search: Search) -> int:
    return 9 if len(search.trials) < 200 else 6


def _axis(key: str, dimension: Dimension) -> dict[str, Any]:
    """Values lie where the search put them: on its own scale, from 0 to 1."""
    ticks = _ticks(dimension)
    labels = {"tickvals": numbers(map(dimension.unit, ticks)), "ticktext": [plain(spell(tick)) for tick in ticks]}
    return plotting.axis(key, range=[-0.02, 1.02], **labels)


def _ticks(dimension: Dimension) -> list[Any]:
    if isinstance(dimension, Choice):
        return list(dimension.values[:: math.ceil(len(dimension.values) / 16)])
    digits = (1, 3) if dimension.high < 300 * dimension.low else (1,)
    round_values = {
        "horizon": _HORIZON_TICKS,
        "log": [float(f"{digit}e{power}") for power in range(-12, 12) for digit in digits],
    }.get(dimension.scale, ())
    inside = [value for value in round_values if dimension.low < value < dimension.high]
    inside = [value for value in inside if 0.06 < dimension.unit(value) < 0.94]
    if not 2 <= len(inside) <= 10:
        return list(dimension.grid(5).values)
    return [dimension.value(0), *(int(value) if value >= 1 else value for value in inside), dimension.value(1)]
