"""A study's table, and the charts of Agarwal et al. (2021)."""

import numpy as np

from sweeps.analysis.aggregates import performance_profile
from sweeps.analysis.study_wording import table
from sweeps.report import plotting
from sweeps.report.page import Cell, Figure, Section, Table
from sweeps.report.plotting import BLUE, GREY
from sweeps.store.study import Study

_THRESHOLDS = 60


def study_sections(study: Study) -> list[Section | None]:
    headings, rows, caption = table(study)
    charts = [_by_method(study, "mean"), _by_method(study, "iqm")] if study.scales and len(rows) > 1 else []
    summary = Section("Study", caption, charts, Table(headings, [list(map(Cell, row)) for row in rows]))
    return [summary, _improvements(study), _profiles(study) if study.scales else None]


def _by_method(study: Study, figure: str) -> Figure:
    rows = []
    for index, method in enumerate(study.methods):
        found = getattr(method, figure)
        rows.append((method.name, found.mean, found.interval, plotting.series_color(index)))
    return plotting.intervals_chart(rows, plotting.axis("mean" if figure == "mean" else "IQM"))


def _improvements(study: Study) -> Section | None:
    rows = [(f"{gap.a} over {gap.b}", gap.probability.mean, gap.probability.interval, BLUE) for gap in study.gaps]
    if not rows:
        return None
    chart = plotting.intervals_chart(rows, plotting.axis("probability of improvement", range=[-0.02, 1.02]))
    chart["layout"]["height"] += 16
    even = {"type": "line", "x0": 0.5, "x1": 0.5, "yref": "paper", "y0": 0, "y1": 1}
    chart["layout"]["shapes"] = [even | {"line": {"color": GREY, "width": 1, "dash": "dot"}}]
    caption = "How often a run of one beats a run of the other, at the settings found, with 95% intervals."
    return Section("Probability of improvement", caption, [chart])


def _profiles(study: Study) -> Section:
    strata = [
        [study.scales[env].normalize(own.scores) for env, own in method.by_env.items()] for method in study.methods
    ]
    # A few disasters would squeeze all other runs into a corner.
    low, high = np.quantile(np.concatenate([scores for own in strata for scores in own]), [0.02, 1])
    thresholds = np.linspace(min(low, 0), max(high, 1), _THRESHOLDS)
    traces = []
    for index, (method, own) in enumerate(zip(study.methods, strata, strict=True)):
        shares, name, color = performance_profile(own, thresholds), method.name or "runs", plotting.series_color(index)
        lows, highs = np.array([share.interval or [share.mean] * 2 for share in shares]).T
        traces.append(plotting.band(name, thresholds, lows, highs, color))
        traces.append(plotting.line(name, thresholds, [share.mean for share in shares], color))
    axes = plotting.axis("normalised score"), plotting.axis("share of runs above it", range=[-0.02, 1.02])
    caption = "Every environment weighs the same. The bands are 95% intervals at each score by itself."
    return Section("Performance profiles", caption, [plotting.chart(traces, *axes, 360, hovermode="x")])
