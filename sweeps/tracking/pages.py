"""What the MLflow UI opens on: the links, the banner and the saved view."""

import json
import re
from collections.abc import Sequence
from typing import Any

from sweeps.store.verdict import Verdict
from sweeps.tracking.records import log_axes, metric_name

NOTE = "mlflow.note.content"
VIEW = "mlflow.sharedViewState.sweep"
LATER_STAGES = ("race1", "race2", "confirm")  # their scores are tags on the search trial's run
_RUNS_LOADED = 100  # by the UI, at first
_LONGEST_TEXT = 3900  # two of these fit in a run's tag
_MODE = "?workflowType=machine_learning"  # without it the UI opens on its GenAI pages


def links(experiment: str, report_run: str | None = None) -> dict[str, str]:
    """Relative to the UI's address."""
    runs = f"#/experiments/{experiment}/runs"
    table = f"{runs}{_MODE}&viewStateShareKey=sweep"
    report = {"Report": f"{runs}/{report_run}/artifacts/report.html{_MODE}"} if report_run else {}
    return {"Charts": f"{table}&compareRunsMode=CHART", "Table": table} | report


def sweep_banner(verdict: Verdict | None, targets: dict[str, str]) -> str:
    """Only the first line shows until the banner is unfolded."""
    if verdict is None:
        return f"**No verdict yet.** Trials appear as they finish. {_anchors(targets)}"
    trials = sum(arm.trials for arm in verdict.arms)
    crowded = f" Charts show the top {_RUNS_LOADED} of {trials:,} trials." * (trials > _RUNS_LOADED)
    lead, _, rest = verdict.headline.partition("; ")
    first = f"**{_escape(lead)}**{_escape(f'; {rest}') if rest else ''}.{crowded} {_anchors(targets)}"
    order = "The table is sorted by the search's score, which is noisy. The winner is red."
    return f"{first}\n\n{_lines(verdict)}\n\n{order}"[:_LONGEST_TEXT]


def trainings_banner(env: str, targets: dict[str, str]) -> str:
    return f"Each run is one `reinforce train` on **{_escape(env)}**. {_anchors(targets)}"


def verdict_note(verdict: Verdict) -> str:
    return f"{_lines(verdict)[:_LONGEST_TEXT]}\n\n{command_note(verdict.best.command)}"


def _lines(verdict: Verdict) -> str:
    return "\n".join(f"- **{_escape(heading)}**: {_escape(text)}" for heading, text in verdict.lines)


def command_note(command: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", command))])
    return f"{fence}\n{command[:_LONGEST_TEXT]}\n{fence}"


def sweep_view(searched: Sequence[str], sign: int) -> str:
    logs = log_axes(searched)
    keys = sorted(map(metric_name, searched), key=lambda key: key != "gamma")
    axes = [{"key": logs[key], "type": "METRIC"} if key in logs else {"key": key, "type": "PARAM"} for key in keys]
    scatters = [{"type": "SCATTER", "xaxis": axis, "yaxis": {"key": "score", "type": "METRIC"}} for axis in axes]
    parallel = {
        "type": "PARALLEL",
        "selectedParams": [key for key in keys if key not in logs],
        "selectedMetrics": [*logs.values(), "score"],
    }
    columns = [f"params.`{key}`" for key in keys] + ["metrics.`score`", "metrics.`score_se`"]
    columns += [f"tags.`{name}`" for name in (*LATER_STAGES, "state")]
    charts = [*scatters[:1], _line("return"), *scatters[1:5], *[parallel] * (len(keys) > 1)]
    order = {"orderByKey": "metrics.`score`", "orderByAsc": sign < 0}
    return _view("Sweep overview", "Colour is gamma; the winner is red", columns, charts, order)


def trainings_view() -> str:
    columns = ["tags.`name`", "metrics.`score`", "metrics.`solved_at_episode`"]
    columns += [f"params.`{key}`" for key in ("algorithm", "baseline", "gamma", "lr", "seeds")]
    charts = [_line(name) for name in ("return", "length", "entropy", "gradient_norm")]
    return _view(
        "Trainings",
        "Learning curves",
        columns,
        charts,
        {"orderByKey": "attributes.start_time"},
    )


def _line(curve: str) -> dict[str, Any]:
    plain = {"xAxisKey": "step", "lineSmoothness": 0, "displayPoints": False}
    return {"type": "LINE", "metricKey": f"curve/{curve}", **plain}


def _view(name: str, title: str, columns: list[str], charts: list[dict[str, Any]], order: dict[str, Any]) -> str:
    """This is the UI's own format, which MLflow does not document. test_browser.py notices a change."""
    section = {"uuid": "main", "name": title, "display": True, "isReordered": True, "columns": 2, "cardHeight": 330}
    state = {
        "searchFilter": "tags.kind = 'trial'",
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnOrder": columns,
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [section],
        "compareRunCharts": [{"uuid": f"chart{n}", "metricSectionId": "main", **c} for n, c in enumerate(charts)],
    }
    return json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state | order)})


def _anchors(targets: dict[str, str]) -> str:
    return " · ".join(f"[{name}]({link})" for name, link in targets.items())


def _escape(text: str) -> str:
    """As character references, which stay text both in Markdown and in the HTML that it allows."""
    return re.sub(r"[\\`*_\[\]<>&#~|!:@$\r\n]", lambda found: f"&#{ord(found[0])};", text)
