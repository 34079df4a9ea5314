"""What a trial looks like as an MLflow run, as plain data."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import spell
from sweeps.store.folder import Store
from sweeps.store.trial import Trial

KINDS = {"train": "trial", "search": "trial", "confirm": "confirm"}  # the stages that get runs of their own
COLOR = "mlflow.runColor"
WINNER_COLOR = "#e0282e"
_SEARCH_POINTS = 20  # of a search trial's one curve: points are most of what a run costs
_POINTS = 100
_CONFIRM_POINTS = 25
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (200, 224, 32)])


class Point(NamedTuple):
    key: str
    value: float
    step: int = 0


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def fingerprint(trial: Trial) -> str:
    """Equal for a trial and its replay."""
    return digest(trial.key, trial.settings, trial.seeds, trial.scores)


def params(trial: Trial) -> dict[str, str]:
    return {metric_name(key): _param(value) for key, value in (trial.settings | trial.params).items()} | {
        "seed": str(trial.seeds[0]),
        "seeds": str(len(trial.seeds)),
    }


def tags(trial: Trial) -> dict[str, str]:
    shared = {"kind": KINDS[trial.stage], "trial": str(trial.number), "state": trial.state}
    return shared | ({} if trial.stage == "train" else {COLOR: color(trial.settings["gamma"])})


def points(store: Store, trial: Trial) -> list[Point]:
    """Means over the trial's seeds. What is not finite is left out, since MLflow would rank it first."""
    is_search = trial.stage == "search"
    runs = store.runs(trial.key, "curve.return" if is_search else "curve.", "measure.", "solved_at")
    figures = {"score": trial.score, "mean_return": trial.mean_return}
    if len(trial.scores) > 1:
        figures["score_se"] = rounded(np.std(trial.scores, ddof=1) / math.sqrt(len(trial.scores)), 3)
    if trial.settings["env.solved_above"] is not None:
        solved_at = runs["solved_at"][runs["solved_at"] > 0]
        figures["solved_share"] = len(solved_at) / len(trial.seeds)
        figures["solved_at_episode"] = float(np.median(solved_at)) if len(solved_at) else None
    figures |= {name.replace(".", "/", 1): runs[name].mean() for name in runs if name.startswith("measure.")}
    figures |= {axis: math.log10(rate) for key, axis in log_axes(trial.params).items() if (rate := trial.params[key])}
    found = [Point(name, value) for name, value in figures.items() if value is not None]
    count = _SEARCH_POINTS if is_search else _CONFIRM_POINTS if trial.stage == "confirm" else _POINTS
    found += _curves(runs, trial.settings["steps"] or trial.settings["episodes"], count)
    return [Point(metric_name(key), rounded(value), step) for key, value, step in found if math.isfinite(value)]


def weights(store: Store, key: str, seed: int) -> Arrays:
    arrays = store.runs(key, "policy.")
    index = arrays.pop("policy.seed").tolist().index(seed)
    return {name.removeprefix("policy."): array[index] for name, array in arrays.items()}


def log_axes(searched: Iterable[str]) -> dict[str, str]:
    """The UI's scatter has no log axis, so searched learning rates are also logged as metrics, by these names."""
    return {key: f"x/log10_{key}" for key in searched if re.fullmatch(r"(?!env\.|policy\.)(.+[._])?lr", key)}


def metric_name(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)


def rounded(value: float, digits: int = 6) -> float:
    """The UI shows every digit."""
    return float(f"{value:.{digits}g}")


def _curves(runs: Arrays, budget: int, count: int) -> list[Point]:
    """A point's step is the part of the budget, in episodes or steps, that was spent by then."""
    found = []
    ends = [math.ceil(budget * (part + 1) / count) for part in range(count)]
    for name in runs:
        if name.startswith("curve.") and name not in ("curve.steps", "curve.episodes"):
            parts = runs[name].reshape(len(runs[name]), count, -1).astype(np.float64)
            known = np.isfinite(parts)
            sums, counts = np.where(known, parts, 0).sum(axis=(0, 2)), known.sum(axis=(0, 2))
            by_step = {ends[part]: sums[part] / counts[part] for part in np.flatnonzero(counts)}
            found += [Point(name.replace(".", "/", 1), value, step) for step, value in by_step.items()]
    return found


def _param(value: Any) -> str:
    """The UI sorts params as text, where 5e-05 would be the largest rate."""
    if isinstance(value, float):
        return np.format_float_positional(value, trim="-")
    return value if isinstance(value, str) else spell(value)


def color(gamma: float) -> str:
    """From dark at gamma 0 to bright at 0.99, even in the log of the horizon."""
    place = math.log(max(1 - gamma, 0.01)) / math.log(0.01) * (len(_VIRIDIS) - 1)
    return "#" + "".join(f"{round(np.interp(place, range(len(_VIRIDIS)), channel)):02x}" for channel in _VIRIDIS.T)
