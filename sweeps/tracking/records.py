"""What a trial looks like as an MLflow run, as plain data."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import Role, spell
from reinforce.config.scripts import dotted
from reinforce.config.settings import SETTINGS
from sweeps.config.space import Space
from sweeps.store.folder import Store
from sweeps.store.trial import Trial
from sweeps.store.verdict import Verdict

KINDS = {"train": "trial", "search": "trial", "confirm": "confirm"}  # the stages that get runs of their own
PROFILE = ("profile/gamma", "profile/score", "profile/score_lo", "profile/score_hi")
COLOR = "mlflow.runColor"
WINNER_COLOR = "#e0282e"
_CURVE_POINTS = {"train": 100, "search": 20, "confirm": 25}  # logging points is most of what a run costs
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (200, 224, 32)])


class Point(NamedTuple):
    key: str
    value: float
    step: int = 0


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def fingerprint(trial: Trial) -> str:
    """Equal for a trial and its replay. MLflow stores it, so a change here would replace every existing run."""
    return digest(trial.key, trial.settings, trial.seeds, trial.scores)


def params(trial: Trial) -> dict[str, str]:
    own = {f"params.{name}": value for name, value in dotted(trial.settings.get("params", {}))}
    values = {key: value for key, value in own.items() if not isinstance(value, dict)}
    values |= {key: value for key, value in (trial.settings | trial.params).items() if key != "params"}
    settings = {metric_name(key): _param(value) for key, value in values.items()}
    return settings | {"seed": str(trial.seeds[0]), "seeds": str(len(trial.seeds))}


def tags(trial: Trial) -> dict[str, str]:
    found = {"kind": KINDS[trial.stage], "trial": str(trial.number), "state": trial.state}
    if trial.stage != "train" and (run_color := color(trial.settings)):
        found[COLOR] = run_color
    return found


def points(store: Store, trial: Trial, space: Space) -> list[Point]:
    """Means over the trial's seeds. What is not finite is left out, since MLflow would rank it first."""
    curves = ("curve.return", "curve.score", "curve.steps") if trial.stage == "search" else ("curve.",)
    runs = store.runs(trial.key, *curves, "measure.", "solved_at")
    found = [Point(name, value) for name, value in _final_metrics(trial, runs, space).items() if value is not None]
    budget = trial.settings.get("steps") or trial.settings.get("episodes")
    found += _curves(runs, budget, _CURVE_POINTS[trial.stage]) if budget else _reported_curves(runs)
    return [Point(metric_name(key), rounded(value), step) for key, value, step in found if math.isfinite(value)]


def verdict_points(verdict: Verdict) -> list[Point]:
    """The gamma profile is a series, whose steps only number its points."""
    best = verdict.best
    figures = {"best/score": best.score, "best/median": best.median, "best/worst": best.worst}
    figures["best/score_lo"], figures["best/score_hi"] = best.interval or (None, None)
    found = [(key, value, 0) for key, value in (figures | {"random_score": verdict.random_score}).items()]
    for step, point in enumerate(verdict.leader.gamma_profile):
        values = point.gamma, point.score, *(point.score_interval or (None, None))
        found += [(key, value, step) for key, value in zip(PROFILE, values, strict=True)]
    return [Point(key, rounded(value), step) for key, value, step in found if value is not None]


def _final_metrics(trial: Trial, runs: Arrays, space: Space) -> dict[str, float | None]:
    figures = {"score": trial.score, "mean_return": trial.mean_return}
    if len(trial.scores) > 1 and not trial.may_ignore_seeds:
        figures["score_se"] = rounded(np.std(trial.scores, ddof=1) / math.sqrt(len(trial.scores)), 3)
    if trial.settings.get("env.solved_above") is not None:
        solved_at = runs["solved_at"][runs["solved_at"] > 0]
        figures["solved_share"] = len(solved_at) / len(trial.seeds)
        figures["solved_at_episode"] = float(np.median(solved_at)) if len(solved_at) else None
    for name in runs:
        if name.startswith("measure."):
            figures[name.replace(".", "/", 1)] = runs[name].mean()
    for key, axis in log_axes(space).items():
        if trial.params.get(key):
            figures[axis] = math.log10(trial.params[key])
    return figures


def weights(store: Store, key: str, seed: int) -> Arrays:
    arrays = store.runs(key, "policy.")
    index = arrays.pop("policy.seed").tolist().index(seed)
    return {name.removeprefix("policy."): array[index] for name, array in arrays.items()}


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


def _curves(runs: Arrays, budget: int, count: int) -> list[Point]:
    """A point's step is the part of the budget, in episodes or steps, that was spent by then."""
    found = []
    ends = [math.ceil(budget * (part + 1) / count) for part in range(count)]
    for name in runs:
        if name.startswith("curve.") and name not in ("curve.steps", "curve.episodes"):
            parts = runs[name].reshape(len(runs[name]), count, -1).astype(np.float64)
            known = np.isfinite(parts)
            sums = np.where(known, parts, 0).sum(axis=(0, 2))
            counts = known.sum(axis=(0, 2))
            # A budget below `count` gives several parts the same step, and the last of them stands.
            by_step = {ends[part]: sums[part] / counts[part] for part in np.flatnonzero(counts)}
            found += [Point(name.replace(".", "/", 1), value, step) for step, value in by_step.items()]
    return found


def _reported_curves(runs: Arrays) -> list[Point]:
    """Of a user's trainer, at its own steps."""
    steps, found = runs["curve.steps"][0].tolist(), []
    for name in runs:
        if name.startswith("curve.") and name != "curve.steps":
            means = np.ma.masked_invalid(runs[name]).mean(axis=0).filled(np.nan)
            found += [Point(name.replace(".", "/", 1), mean, step) for step, mean in zip(steps, means, strict=True)]
    return found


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
