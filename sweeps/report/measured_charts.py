"""Charts of what was measured on fresh seeds: the gamma profile, the ablations, and each listed value's score."""

from reinforce.config.schema import Role, spell
from sweeps.analysis.claims import standing
from sweeps.analysis.figures import setting, with_interval, with_range
from sweeps.config.space import Choice, key_with_role
from sweeps.report import plotting
from sweeps.report.page import Cell, Section
from sweeps.report.plotting import BLUE, GREY, ORANGE, numbers, plain
from sweeps.report.search_charts import Search
from sweeps.report.tables import column, exact, table_of
from sweeps.report.trial_dots import key_axis
from sweeps.store.verdict import Verdict

_STANDINGS = {
    "winner": ("winner", {"color": ORANGE, "symbol": "diamond", "size": 12}),
    "better": ("better than the winner", {"color": "#159a73", "size": 10}),
    "tied": ("cannot be told from the winner", {"color": ORANGE, "symbol": "circle-open", "size": 10}),
    "unclear": ("too few seeds to tell", {"color": GREY, "symbol": "circle-open", "size": 9}),
    "worse": ("worse than the winner", {"color": BLUE, "size": 9}),
}


def gamma_profile(search: Search, verdict: Verdict) -> Section | None:
    profile, key = search.findings.gamma_profile, key_with_role(search.space, Role.DISCOUNT)
    if not profile or key is None:
        return None
    dimension, best, sign = search.space[key], search.findings.best, verdict.objective.sign
    places, scores = [dimension.unit(point.gamma) for point in profile], [point.score for point in profile]
    traces = [
        plotting.line("", places, scores, plotting.faded(GREY, 0.6), 1) | {"showlegend": False, "hoverinfo": "skip"}
    ]
    for kind, (name, marker) in _STANDINGS.items():
        if points := [point for point in profile if standing(point, best, sign) == kind]:
            means, intervals = [point.score for point in points], [point.score_interval for point in points]
            texts = [f"{plain(setting(p.params))}<br>{with_interval(p.score, p.score_interval)}" for p in points]
            traces.append(
                {"name": name, "x": numbers(dimension.unit(point.gamma) for point in points), "y": numbers(means)}
                | {"mode": "markers", "marker": marker, "hovertext": texts, "hoverinfo": "text"}
                | {"error_y": plotting.error_bars(means, intervals, str(marker["color"]))}
            )
    chart = plotting.chart(
        traces, key_axis(key, dimension), plotting.score_axis(verdict.objective), 360, **plotting.landmarks(verdict)
    )
    keys = list(dict.fromkeys(name for point in profile for name in point.params if name not in search.findings.fixed))
    columns = [(name, [exact(p.params[name]) if name in p.params else Cell("") for p in profile]) for name in keys]
    columns += [
        ("score", [Cell(with_range(point.score, point.score_interval), point.score) for point in profile]),
        ("seeds", column([point.seeds for point in profile])),
        ("failed or diverged", column([point.failed for point in profile])),
        ("against the winner", [Cell(standing(point, best, sign)) for point in profile]),
    ]
    tuned = " with its other keys tuned briefly" if len(search.space) > 1 else ""
    caption = f"Each point is one {key}{tuned}, scored on seeds that chose nothing, with a 95% interval."
    return Section(search.titled("Gamma profile"), caption, [chart], table_of(columns))


def ablations(search: Search) -> Section | None:
    rows = [
        (f"{each.key}={spell(each.value)}", each.gap.mean, each.gap.interval, BLUE if each.gap.excludes_zero else GREY)
        for each in search.findings.ablations
    ]
    if not rows:
        return None
    x_axis = plotting.axis("change in score", zeroline=True, zerolinecolor=GREY, rangemode="tozero")
    caption = (
        "The winner with one key changed, less the winner, on the same fresh seeds. All intervals hold together at "
        "95%, so a blue one is a finding. A grey one bounds the effect."
    )
    return Section(search.titled("What mattered"), caption, [plotting.intervals_chart(rows, x_axis)])


def scores_by_choice(search: Search, verdict: Verdict) -> Section | None:
    best, charts = search.findings.best, []
    for key, dimension in search.space.items():
        others = [each for each in search.findings.ablations if each.key == key]
        if isinstance(dimension, Choice) and not dimension.ordered and others and best.score is not None:
            rows = [(f"{key}={spell(best.params[key])}", best.score, best.interval, ORANGE)]
            rows += [(f"{key}={spell(each.value)}", each.score, each.score_interval, BLUE) for each in others]
            charts.append(plotting.intervals_chart(rows, plotting.score_axis(verdict.objective)))
    caption = "Means on fresh seeds, with 95% intervals. The other keys are as the winner, in orange, has them."
    return Section(search.titled("Score of each choice"), caption, charts) if charts else None
