"""What the search says about each parameter. Only the test is a claim; what the surface shows is an estimate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sweeps.analysis.statistics import effect_p_values, stratified_p_value
from sweeps.config.space import Choice, Dimension, Interval, Space, units
from sweeps.search.stages import ArmResult

SIGNIFICANCE = 0.05  # for all parameters together
_NEAR_A_BOUND = 0.04  # of the range, on its own scale
_GRID = 25
_FEWEST_SCORES = 8


def effects(result: ArmResult) -> dict[str, dict[str, Any]]:
    """For each key: its p-value, whether it mattered, and its share of the surface's total-effect variance."""
    space = result.arm.space
    if not space:
        return {}
    p_values = _p_values(result)
    here, there = _sample(space, 512, seed=0), _sample(space, 512, seed=1)
    surface, variances = result.evidence.surface, []
    unmoved = surface.mean(here)
    for column in range(len(space)):
        moved = np.where(np.arange(len(space)) == column, there, here)
        variances.append(float(np.mean((surface.mean(moved) - unmoved) ** 2)))
    return {
        key: {
            "p": p,
            "mattered": p is not None and p <= SIGNIFICANCE / len(space),
            "importance": variance / (sum(variances) or 1),
        }
        for key, p, variance in zip(space, p_values, variances, strict=True)
    }


def _p_values(result: ArmResult) -> Sequence[float | None]:
    """None where there are so few scores that no outcome could have shown an effect."""
    space, trials = result.arm.space, result.unled
    points = np.array([units(space, trial.params) for trial in trials])
    if not result.arm.is_grid and len(space) > 1:
        if len(trials) < _FEWEST_SCORES:
            return [None] * len(space)
        means = np.array([trial.score for trial in trials])
        return effect_p_values(points, means, [dimension.ordered for dimension in space.values()])
    scores = np.concatenate([trial.scores for trial in trials])
    points = points.repeat([len(trial.scores) for trial in trials], axis=0)
    everywhere = np.array([all(key in trial.params for trial in trials) for key in space])
    p_values: list[float | None] = []
    for column, dimension in enumerate(space.values()):
        others = points * (everywhere & (np.arange(len(space)) != column))
        strata = np.unique(others, axis=0, return_inverse=True)[1].ravel()
        is_testable = len(scores) >= _FEWEST_SCORES and np.ptp(points[:, column]) > 0
        p_values.append(
            stratified_p_value(points[:, column], strata, scores, dimension.ordered) if is_testable else None
        )
    return p_values


def gamma_curve(result: ArmResult) -> dict[str, Any] | None:
    """The surface along gamma, with the other keys at their best for each, and the range that ties with its top."""
    space, evidence, sign = result.arm.space, result.evidence, result.objective.sign
    if "gamma" not in space or len(evidence.first) < 2:
        return None
    column, axis = list(space).index("gamma"), _axis(space["gamma"])
    winner = evidence.first[result.winner].params
    axis = sorted({*axis, winner["gamma"]})
    candidates = np.concatenate(
        [evidence.points[evidence.surface.kept][:128], [units(space, winner)], _sample(space, 64, 2)]
    )
    ridge = np.empty((len(axis), len(space)))
    for row, gamma in enumerate(axis):
        candidates[:, column] = space["gamma"].unit(gamma)
        ridge[row] = candidates[evidence.surface.mean(candidates).argmax()]
    mean, margin = evidence.surface.mean(ridge), 1.96 * evidence.surface.error(ridge)
    # Every gamma is held to the margin between two that are as well known as the top, so a lack of trials is no tie.
    top = mean.argmax()
    worse = np.flatnonzero(mean[top] - mean > 2**0.5 * margin[top])
    tied = axis[max(worse[worse < top], default=-1) + 1 : min(worse[worse > top], default=len(axis))]
    return {
        "gamma": axis,
        "score": (sign * mean).tolist(),
        "error": margin.tolist(),
        "tied": [min(*tied, winner["gamma"]), max(*tied, winner["gamma"])],
    }


def gamma_lr_map(result: ArmResult) -> dict[str, Any] | None:
    """The surface over gamma (columns) and lr (rows), with the other keys as the winner has them."""
    space, evidence = result.arm.space, result.evidence
    if not {"gamma", "lr"} <= space.keys():
        return None
    gammas, rates, winner = _axis(space["gamma"]), _axis(space["lr"]), evidence.first[result.winner].params
    points = np.array([units(space, winner | {"gamma": gamma, "lr": lr}) for lr in rates for gamma in gammas])
    scores = result.objective.sign * evidence.surface.mean(points)
    return {"gamma": gammas, "lr": rates, "score": scores.reshape(len(rates), -1).tolist()}


def bounds_reached(space: Space, params: dict[str, Any]) -> dict[str, str]:
    """The keys whose value lies at the `lower` or `upper` end of a range."""
    reached = {}
    for key, dimension in space.items():
        is_range = isinstance(dimension, Interval) or (dimension.ordered and len(dimension.values) > 2)
        if key in params and is_range:
            margin = _NEAR_A_BOUND if isinstance(dimension, Interval) else 1 / len(dimension.values)
            if not margin < dimension.unit(params[key]) < 1 - margin:
                reached[key] = "upper" if dimension.unit(params[key]) > 0.5 else "lower"
    return reached


def _axis(dimension: Dimension) -> list[float]:
    return list((dimension if isinstance(dimension, Choice) else dimension.grid(_GRID)).values)


def _sample(space: Space, count: int, seed: int) -> np.ndarray:
    points = np.random.default_rng(seed).random((count, len(space)))
    for column, dimension in enumerate(space.values()):
        if isinstance(dimension, Choice):
            points[:, column] = (np.floor(points[:, column] * len(dimension.values)) + 0.5) / len(dimension.values)
    return points
