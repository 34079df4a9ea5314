"""Finds the keys whose best value may lie outside their range, and the command that would look there."""

import shlex
from typing import Any, Literal

import numpy as np

from reinforce.config.settings import SETTINGS
from reinforce.errors import InputError
from sweeps.config.plan import Plan
from sweeps.config.space import Dimension, Interval, units
from sweeps.search.stages import ArmResult
from sweeps.store.verdict import Ablation, Bound

Side = Literal["lower", "upper"]

_NEAR_A_BOUND = 0.04  # of the range, on its own scale


def bounds_to_widen(plan: Plan, result: ArmResult, ablations: list[Ablation], sign: int) -> dict[str, Bound]:
    """Only keys for which a value further in was shown to be worse, and none to be better."""
    bounds = {}
    for key, dimension in result.arm.space.items():
        gaps = [ablation.gap for ablation in ablations if ablation.key == key]
        if not any(gap.is_behind(sign) for gap in gaps) or any(gap.is_ahead(sign) for gap in gaps):
            continue
        side = _side_reached(dimension, result.winner.params[key])
        if side and not _falls_towards(result, key, side) and (wider := _widened(key, dimension, side)):
            others = [text for text in plan.search_arguments if not text.lstrip("+").startswith(f"{key}=")]
            bounds[key] = Bound(side, shlex.join(["reinforce", "sweep", *plan.arguments, *others, f"{key}={wider}"]))
    return bounds


def _falls_towards(result: ArmResult, key: str, side: Side) -> bool:
    """Whether the surrogate sees a peak just inside the bound. That is a guess, but it only withholds advice."""
    space, winner, surrogate = result.arm.space, result.winner.params, result.evidence.surrogate
    points = np.array([units(space, winner), units(space, winner | {key: space[key].value(side == "upper")})])
    own, at_the_bound = surrogate.mean(points)
    return bool(own - at_the_bound > surrogate.error(points)[0])


def _side_reached(dimension: Dimension, value: Any) -> Side | None:
    if isinstance(dimension, Interval):
        margin = _NEAR_A_BOUND
    elif dimension.ordered and len(dimension.values) > 2:
        margin = 1 / len(dimension.values)
    else:
        return None
    unit = dimension.unit(value)
    if margin < unit < 1 - margin:
        return None
    return "upper" if unit > 0.5 else "lower"


def _widened(key: str, dimension: Dimension, side: Side) -> Interval | None:
    """Ten times as far on a log scale, and otherwise twice as wide. None where the key allows nothing further out."""
    low, high = dimension.value(0), dimension.value(1)
    is_log = dimension.scale == "log"
    if side == "upper":
        wanted, usual_limit = high * 10 if is_log else 2 * high - low, 1
    else:
        wanted, usual_limit = low / 10 if is_log else 2 * low - high, 1 if isinstance(low, int) else 0
    for end in _allowed_values(key, [wanted, usual_limit]) if key in SETTINGS.keys else [wanted]:
        if not low <= end <= high and (end > 0 or not is_log):
            integer = key not in SETTINGS.keys and isinstance(low, int) and isinstance(high, int)  # no rule will say so
            end = max(int(end), int(is_log)) if integer else end
            if low <= end <= high:
                return None
            return Interval(min(low, end), max(high, end), "log" if is_log else "linear", integer)
    return None


def _allowed_values(key: str, candidates: list[float]) -> list[float]:
    allowed = []
    for value in candidates:
        try:
            allowed.append(SETTINGS.keys[key].rule.check(key, value))
        except InputError:
            continue
    return allowed
