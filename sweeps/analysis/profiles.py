"""Slices of the surrogate along the discount. They are estimates, not measurements."""

import numpy as np

from reinforce.config.schema import Role
from sweeps.analysis.effects import uniform_points
from sweeps.config.space import Choice, Dimension, key_with_role, units
from sweeps.search.stages import ArmResult
from sweeps.store.verdict import GammaCurve, GammaRateMap

_GRID_POINTS = 25
_TRIED_CANDIDATES, _RANDOM_CANDIDATES = 128, 64  # among which the other keys' best values are sought


def gamma_curve(result: ArmResult, sign: int) -> GammaCurve | None:
    space, surrogate = result.arm.space, result.evidence.surrogate
    key = key_with_role(space, Role.DISCOUNT)
    if key is None or len(result.evidence.first_trials) < 2:
        return None
    winning_gamma = result.winner.params[key]
    gammas = sorted({*_axis(space[key]), winning_gamma})
    points = _best_points(result, key, gammas)
    mean, margin = surrogate.mean(points), 1.96 * surrogate.error(points)
    tied = [*gammas[_tied_with_the_top(mean, margin)], winning_gamma]
    return GammaCurve(gammas, (sign * mean).tolist(), margin.tolist(), [min(tied), max(tied)], key)


def gamma_rate_map(result: ArmResult, sign: int) -> GammaRateMap | None:
    space = result.arm.space
    discount, rate = key_with_role(space, Role.DISCOUNT), key_with_role(space, Role.LEARNING_RATE)
    if discount is None or rate is None:
        return None
    gammas, rates = _axis(space[discount]), _axis(space[rate])
    settings = [result.winner.params | {discount: gamma, rate: lr} for lr in rates for gamma in gammas]
    scores = sign * result.evidence.surrogate.mean(np.array([units(space, params) for params in settings]))
    return GammaRateMap(gammas, rates, scores.reshape(len(rates), -1).tolist())


def _best_points(result: ArmResult, key: str, values: list[float]) -> np.ndarray:
    """For each value of `key`, the point of the unit cube that the surrogate scores highest."""
    space, evidence = result.arm.space, result.evidence
    tried = evidence.points[:_TRIED_CANDIDATES]
    drawn = uniform_points(space, _RANDOM_CANDIDATES, seed=2)
    candidates = np.concatenate([tried, [units(space, result.winner.params)], drawn])
    column = list(space).index(key)
    points = np.empty((len(values), len(space)))
    for row, value in enumerate(values):
        candidates[:, column] = space[key].unit(value)
        points[row] = candidates[evidence.surrogate.mean(candidates).argmax()]
    return points


def _tied_with_the_top(mean: np.ndarray, margin: np.ndarray) -> slice:
    """Every value is held to the margin between two that are as well known as the top, so few trials make no tie."""
    top = mean.argmax()
    worse = np.flatnonzero(mean[top] - mean > 2**0.5 * margin[top])
    first = max(worse[worse < top], default=-1) + 1
    end = min(worse[worse > top], default=len(mean))
    return slice(first, end)


def _axis(dimension: Dimension) -> list[float]:
    return list((dimension if isinstance(dimension, Choice) else dimension.grid(_GRID_POINTS)).values)
