"""What a trial looks like as an MLflow run, as plain data."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import Flat, Role, spell
from reinforce.config.scripts import dotted
from reinforce.config.settings import SETTINGS
from sweeps.config.plan import Plan
from sweeps.config.space import Space
from sweeps.store.curve_points import Point, curve_names, curve_points, shown_curves
from sweeps.store.folder import Store
from sweeps.store.trial import LABEL_ROLES, Trial, split_key
from sweeps.store.verdict import Verdict

ID = "reinforce.id"  # the tag by which a folder finds its experiment and its runs
KINDS = {"train": "trial", "search": "trial", "confirm": "confirm"}  # the stages that get runs of their own
PROFILE = ("profile/gamma", "profile/score", "profile/score_lo", "profile/score_hi")
COLOR = "mlflow.runColor"
WINNER_COLOR = "#e0282e"
# A sweep's rows are in the order of this tag, since a scatter draws its first row on top.
RANK = "mlflow.reinforce.rank"
WINNER_RANK, _RUNNING_RANK = "0", "1"
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (200, 224, 32)])


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def fingerprint(trial: Trial) -> str:
    """Equal for a trial and its replay. MLflow stores it, so a change here would replace every existing run."""
    return digest(trial.key, trial.settings, trial.seeds, trial.scores)


def params(settings: Flat, searched: Flat, first_seed: int, seeds: int) -> dict[str, str]:
    own = {f"params.{name}": value for name, value in dotted(settings.get("params", {}))}
    values = {key: value for key, value in own.items() if not isinstance(value, dict)}
    values |= {key: value for key, value in (settings | searched).items() if key != "params"}
    named = {metric_name(key): _param(value) for key, value in values.items()}
    return named | {"seed": str(first_seed), "seeds": str(seeds)}


def trial_params(trial: Trial) -> dict[str, str]:
    return params(trial.settings, trial.params, trial.seeds[0], len(trial.seeds))


def tags(key: str, settings: Flat, state: str) -> dict[str, str]:
    """A running trial of any stage has the kind `trial`, so that the charts show it."""
    stage, number = split_key(key)
    kind = "trial" if state == "running" else KINDS[stage]
    found = {"kind": kind, "trial": str(number), "state": state}
    if state == "running":
        found[RANK] = _RUNNING_RANK
    if stage != "train" and (run_color := color(settings)):
        found[COLOR] = run_color
    return found


def rank(score: float | None, sign: int) -> str:
    """Digits that sort as text from the best score to the worst, after the winner and what is running."""
    if score is None:
        return "3"
    # A float's bits sort like its size, so a negative one's are reversed and put before all others.
    bits = int(np.float64(-sign * score).view(np.int64))
    return f"2{(bits + 2**63 if bits >= 0 else -1 - bits):020d}"


def training_name(folder: str, plan: Plan, label: str) -> str:
    """Trainings share a table, so each goes by its name, or else by what was typed for it."""
    if plan.options.name:
        return folder
    stage, *shown = label.split(" ")
    in_the_label = tuple(f"{key}=" for key in ("env", "trainer", "script", *SETTINGS.with_role(*LABEL_ROLES)))
    typed = [word for word in plan.arguments if not word.startswith(in_the_label)]
    if plan.options.seed:
        typed.append(f"seed={plan.options.seed}")
    if plan.options.seeds > 1:
        typed.append(f"seeds={plan.options.seeds}")
    if any("=" not in word for word in typed):  # a config file, which may be edited between two trainings
        typed.insert(0, folder)
    return " ".join([stage, *typed, *shown])


def points(store: Store, trial: Trial, space: Space, objective: str | None, can_be_solved: bool) -> list[Point]:
    """The trial's metrics and curves, as means over its seeds."""
    runs = store.runs(trial.key, *curve_names(trial.stage, objective), "measure.", "solved_at")
    figures = _final_metrics(trial, runs, space, can_be_solved)
    found = [Point(name, value) for name, value in figures.items() if value is not None]
    return for_mlflow(found + curve_points(shown_curves(runs, trial.stage, objective), trial.stage, trial.settings))


def for_mlflow(found: Iterable[Point]) -> list[Point]:
    """What is not finite is left out, since MLflow would rank it first."""
    return [Point(metric_name(key), rounded(value), step) for key, value, step in found if math.isfinite(value)]


def verdict_points(verdict: Verdict) -> list[Point]:
    """The gamma profile is a series, whose steps only number its points."""
    best = verdict.best
    figures = {"best/score": best.score, "best/median": best.median, "best/worst": best.worst}
    figures["best/score_lo"], figures["best/score_hi"] = best.interval or (None, None)
    found = [(key, value, 0) for key, value in (figures | {"random_score": verdict.random_score}).items()]
    for step, point in enumerate(verdict.leader.gamma_profile if verdict.arms else ()):
        values = point.gamma, point.score, *(point.score_interval or (None, None))
        found += [(key, value, step) for key, value in zip(PROFILE, values, strict=True)]
    return for_mlflow(Point(key, value, step) for key, value, step in found if value is not None)


def model_points(verdict: Verdict) -> list[Point]:
    """The exported policy's score in training, which chose it, and its return on fresh episodes."""
    run = verdict.best_run
    fresh = [Point("policy/fresh_return", run.evaluation.score)] if run.evaluation else []
    return for_mlflow([Point("policy/score", run.score), *fresh])


def _final_metrics(trial: Trial, runs: Arrays, space: Space, can_be_solved: bool) -> dict[str, float | None]:
    figures = {"score": trial.score, "mean_return": trial.mean_return}
    if len(trial.scores) > 1 and not trial.may_ignore_seeds:
        figures["score_se"] = rounded(np.std(trial.scores, ddof=1) / math.sqrt(len(trial.scores)), 3)
    if "solved_at" in runs and (can_be_solved or trial.settings.get("env.solved_above") is not None):
        solved_at = runs["solved_at"][runs["solved_at"] > 0]
        figures["solved_share"] = len(solved_at) / len(trial.seeds)
        figures["solved_at_episode"] = float(np.median(solved_at)) if len(solved_at) else None
    for name in runs:
        if name.startswith("measure.") and len(known := runs[name][np.isfinite(runs[name])]):
            figures[name.replace(".", "/", 1)] = known.mean()
    for key, axis in log_axes(space).items():
        if trial.params.get(key):
            figures[axis] = math.log10(trial.params[key])
    return figures


def weights(store: Store, key: str, seed: int) -> Arrays:
    arrays = store.runs(key, "policy.")
    index = arrays.pop("policy.seed").tolist().index(seed)
    return {name.removeprefix("policy."): array[index] for name, array in arrays.items()}


def searched_space(plan: Plan) -> Space:
    """The keys that any arm searches."""
    return {key: dimension for arm in plan.arms for key, dimension in arm.space.items()}


def log_axes(space: Space) -> dict[str, str]:
    """The UI's scatter has no log axis, so searched keys of that scale are also logged as metrics, by these names."""
    declared = {key: each.scale for key, each in SETTINGS.keys.items()}
    keys = [key for key, dimension in space.items() if "log" in (dimension.scale, declared.get(key))]
    return {key: f"x/log10_{key}" for key in keys}


def metric_name(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)


def rounded(value: float, digits: int = 6) -> float:
    """The UI shows every digit that it is given."""
    return float(f"{value:.{digits}g}")


def _param(value: Any) -> str:
    """The UI sorts params as text, where 5e-05 would be the largest rate."""
    if isinstance(value, float):
        return np.format_float_positional(value, trim="-")
    return value if isinstance(value, str) else spell(value)


def color(settings: Mapping[str, Any]) -> str | None:
    """From dark at a discount of 0 to bright at 0.99, even in the log of the horizon. None without a discount."""
    discounts = [float(settings[key]) for key in SETTINGS.with_role(Role.DISCOUNT) if key in settings]
    if not discounts:
        return None
    brightness = math.log(max(1 - discounts[0], 0.01)) / math.log(0.01)
    stops = np.linspace(0, 1, len(_VIRIDIS))
    red, green, blue = (round(np.interp(brightness, stops, channel)) for channel in _VIRIDIS.T)
    return f"#{red:02x}{green:02x}{blue:02x}"
