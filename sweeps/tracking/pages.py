"""What the MLflow UI opens on: the links, and the saved view of charts and columns."""

import json
from dataclasses import dataclass
from typing import Any

from reinforce.config.schema import Role
from reinforce.config.settings import SETTINGS
from sweeps.config.plan import Plan
from sweeps.tracking.records import ID, PROFILE, RANK, log_axes, metric_name, searched_space

State = dict[str, Any]  # of a view: its filter, order, columns and charts

LATER_STAGES = ("race1", "race2", "confirm")  # their scores are tags on the search trial's run
_MODE = "?workflowType=machine_learning"  # without it the UI opens on its GenAI pages
_RUNS, _PROFILE = "sweep", "gamma"  # the views


@dataclass(frozen=True)
class Pages:
    """The pages of one folder. In an experiment that the user chose, it is a guest whose views show only its runs."""

    experiment: str
    guest: str | None = None  # the folder's id, if it is a guest

    def links(self, report_run: str | None = None, *, has_profile: bool = False) -> dict[str, str]:
        """Relative to the UI's address."""
        runs = f"#/experiments/{self.experiment}/runs"
        view = f"{runs}{_MODE}&viewStateShareKey="
        found = {"Charts": f"{view}{self._key(_RUNS)}&compareRunsMode=CHART", "Table": view + self._key(_RUNS)}
        if has_profile:
            found["Gamma"] = f"{view}{self._key(_PROFILE)}&compareRunsMode=CHART"
        if report_run:
            found["Report"] = f"{runs}/{report_run}/artifacts/report.html{_MODE}"
        return found

    def views(self, plan: Plan, has_scores: bool) -> dict[str, str]:
        """The saved views, as tags of the experiment. MLflow does not document their format.

        `has_scores` says that the curves are scores and not returns, as those of a user's trainer or a suite are.
        """
        states = _sweep_views(plan, has_scores) if plan.kind == "sweep" else _trainings_views(has_scores)
        tags = {}
        for view, (name, state) in states.items():
            if self.guest:
                state = state | {"searchFilter": f"{state['searchFilter']} and tags.`{ID}` = '{self.guest}'"}
            saved = {"name": name, "createdAt": 0, "state": json.dumps(state)}
            tags[f"mlflow.sharedViewState.{self._key(view)}"] = json.dumps(saved)
        return tags

    def _key(self, view: str) -> str:
        return f"{view}-{self.guest}" if self.guest else view


def _sweep_views(plan: Plan, has_scores: bool) -> dict[str, tuple[str, State]]:
    searched = dict.fromkeys(key for arm in plan.arms for key in (*arm.fixed, *arm.space))
    keys = sorted(searched, key=lambda key: key not in SETTINGS.with_role(Role.DISCOUNT))  # the discount comes first
    logs = log_axes(searched_space(plan))
    axes = {key: {"key": metric_name(logs.get(key, key)), "type": "METRIC" if key in logs else "PARAM"} for key in keys}
    scatters = [{"type": "SCATTER", "xaxis": axes[key], "yaxis": {"key": "score", "type": "METRIC"}} for key in keys]
    charts = [*scatters[:1], _line("score" if has_scores else "return"), *scatters[1:5]]
    if len(keys) > 1 and (shared := [axes[key] for key in keys if _every_trial_has(plan, key)]):
        params, metrics = ([axis["key"] for axis in shared if axis["type"] == kind] for kind in ("PARAM", "METRIC"))
        charts.append({"type": "PARALLEL", "selectedParams": params, "selectedMetrics": [*metrics, "score"]})
    columns = [f"params.`{metric_name(key)}`" for key in keys] + ["metrics.`score`", "metrics.`score_se`"]
    columns += [f"tags.`{name}`" for name in (*LATER_STAGES, "state")]
    state = _state("The winner is red" if has_scores else "Colour is gamma; the winner is red", columns, charts)
    state |= {"orderByKey": f"tags.`{RANK}`", "orderByAsc": True}
    return {_RUNS: ("Sweep overview", state), _PROFILE: ("Gamma profile", _profile_state())}


def _every_trial_has(plan: Plan, key: str) -> bool:
    """Parallel coordinates leave out a run that lacks any of their axes."""
    is_searched = all(key in arm.fixed or key in arm.space for arm in plan.arms)
    variants = (SETTINGS.defaults | variant.values for arm in plan.arms for variant in arm.variants)
    return is_searched and not (key in SETTINGS.keys and any(map(SETTINGS.keys[key].obstacle, variants)))


def _profile_state() -> State:
    gamma, *scores = PROFILE
    chart = {"type": "LINE", "metricKey": scores[0], "selectedMetricKeys": scores, "displayName": "Gamma profile"}
    chart |= {"xAxisKey": "metric", "selectedXAxisMetricKey": gamma}
    style = {"lineSmoothness": 0, "displayPoints": True}
    title = "The best setting at each gamma, on fresh seeds, with its 95% interval"
    return _state(title, ["metrics.`best/score`"], [chart | style]) | {"searchFilter": "tags.kind = 'report'"}


def _trainings_views(has_scores: bool) -> dict[str, tuple[str, State]]:
    columns = ["tags.`name`", "tags.`state`", "tags.`progress`", "metrics.`score`"]
    if has_scores:
        title, curves = "Learning curves", ["score"]
    else:
        title, curves = "Learning curves, by environment steps", ["return", "length", "entropy", "gradient_norm"]
        params = ["algorithm", "baseline", *SETTINGS.with_role(Role.DISCOUNT, Role.LEARNING_RATE)]
        columns += ["metrics.`solved_at_episode`", *(f"params.`{key}`" for key in params)]
    state = _state(title, [*columns, "params.`seeds`", "tags.`note`"], list(map(_line, curves)))
    state["orderByKey"] = "attributes.start_time"
    return {_RUNS: ("Trainings", state)}


def _line(curve: str) -> dict[str, Any]:
    plain = {"xAxisKey": "step", "lineSmoothness": 0, "displayPoints": False}
    return {"type": "LINE", "metricKey": f"curve/{curve}", **plain}


def _state(title: str, columns: list[str], charts: list[dict[str, Any]]) -> State:
    section = {"uuid": "main", "name": title, "display": True, "isReordered": True, "columns": 2, "cardHeight": 330}
    return {
        "searchFilter": "tags.kind = 'trial'",
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnOrder": columns,
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [section],
        "compareRunCharts": [{"uuid": f"chart{n}", "metricSectionId": "main", **c} for n, c in enumerate(charts)],
    }
