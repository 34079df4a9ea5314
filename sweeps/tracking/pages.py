"""What the MLflow UI opens on: the links, and the saved view of charts and columns."""

import json
from collections.abc import Sequence
from typing import Any

from reinforce.config.schema import Role
from reinforce.config.settings import SETTINGS
from sweeps.config.space import Space
from sweeps.tracking.records import PROFILE, log_axes, metric_name

VIEW = "mlflow.sharedViewState.sweep"
PROFILE_VIEW = "mlflow.sharedViewState.gamma"
LATER_STAGES = ("race1", "race2", "confirm")  # their scores are tags on the search trial's run
_MODE = "?workflowType=machine_learning"  # without it the UI opens on its GenAI pages


def links(experiment: str, report_run: str | None = None, *, has_profile: bool = False) -> dict[str, str]:
    """Relative to the UI's address."""
    runs = f"#/experiments/{experiment}/runs"
    table = f"{runs}{_MODE}&viewStateShareKey=sweep"
    found = {"Charts": f"{table}&compareRunsMode=CHART", "Table": table}
    if has_profile:
        found["Gamma"] = f"{runs}{_MODE}&viewStateShareKey=gamma&compareRunsMode=CHART"
    if report_run:
        found["Report"] = f"{runs}/{report_run}/artifacts/report.html{_MODE}"
    return found


def sweep_view(searched: Sequence[str], space: Space, sign: int, own_trainer: bool) -> str:
    discounts = SETTINGS.with_role(Role.DISCOUNT)
    keys = sorted(map(metric_name, searched), key=lambda key: key not in discounts)  # the discount comes first
    logs = log_axes(space)
    axes = [{"key": logs[key], "type": "METRIC"} if key in logs else {"key": key, "type": "PARAM"} for key in keys]
    scatters = [{"type": "SCATTER", "xaxis": axis, "yaxis": {"key": "score", "type": "METRIC"}} for axis in axes]
    charts = [*scatters[:1], _line("score" if own_trainer else "return"), *scatters[1:5]]
    if len(keys) > 1:
        params = [key for key in keys if key not in logs]
        charts.append({"type": "PARALLEL", "selectedParams": params, "selectedMetrics": [*logs.values(), "score"]})
    columns = [f"params.`{key}`" for key in keys] + ["metrics.`score`", "metrics.`score_se`"]
    columns += [f"tags.`{name}`" for name in (*LATER_STAGES, "state")]
    order = {"orderByKey": "metrics.`score`", "orderByAsc": sign < 0}
    title = "The winner is red" if own_trainer else "Colour is gamma; the winner is red"
    return _view("Sweep overview", title, columns, charts, order)


def profile_view() -> str:
    gamma, *scores = PROFILE
    chart = {"type": "LINE", "metricKey": scores[0], "selectedMetricKeys": scores, "displayName": "Gamma profile"}
    chart |= {"xAxisKey": "metric", "selectedXAxisMetricKey": gamma}
    style = {"lineSmoothness": 0, "displayPoints": True}
    title = "The best setting at each gamma, on fresh seeds, with its 95% interval"
    return _view(
        "Gamma profile", title, ["metrics.`best/score`"], [chart | style], {"searchFilter": "tags.kind = 'report'"}
    )


def trainings_view(own_trainer: bool) -> str:
    order = {"orderByKey": "attributes.start_time"}
    if own_trainer:
        columns = ["tags.`name`", "metrics.`score`", "params.`seeds`"]
        return _view("Trainings", "Learning curves", columns, [_line("score")], order)
    params = ["algorithm", "baseline", *SETTINGS.with_role(Role.DISCOUNT, Role.LEARNING_RATE), "seeds"]
    columns = ["tags.`name`", "metrics.`score`", "metrics.`solved_at_episode`"]
    columns += [f"params.`{key}`" for key in params]
    charts = [_line(name) for name in ("return", "length", "entropy", "gradient_norm")]
    return _view("Trainings", "Learning curves", columns, charts, order)


def _line(curve: str) -> dict[str, Any]:
    plain = {"xAxisKey": "step", "lineSmoothness": 0, "displayPoints": False}
    return {"type": "LINE", "metricKey": f"curve/{curve}", **plain}


def _view(name: str, title: str, columns: list[str], charts: list[dict[str, Any]], changes: dict[str, Any]) -> str:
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
    return json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state | changes)})
