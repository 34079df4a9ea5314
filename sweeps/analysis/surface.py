"""The surrogate over the discount and the learning rate. It is a guess, and the report says so."""

import numpy as np

from reinforce.config.schema import Role
from sweeps.config.space import Choice, Dimension, key_with_role, units
from sweeps.search.stages import ArmResult
from sweeps.store.verdict import GammaRateMap

_GRID_POINTS = 25
_FEWEST_SETTINGS = 12


def gamma_rate_map(result: ArmResult, sign: int) -> GammaRateMap | None:
    space, scores = result.arm.space, [trial.score for trial in result.search if trial.score is not None]
    discount, rate = key_with_role(space, Role.DISCOUNT), key_with_role(space, Role.LEARNING_RATE)
    if discount is None or rate is None or len(scores) < _FEWEST_SETTINGS or not np.ptp(scores):
        return None
    gammas, rates = _axis(space[discount]), _axis(space[rate])
    settings = [result.winner.params | {discount: gamma, rate: lr} for lr in rates for gamma in gammas]
    fitted = sign * result.evidence.surrogate.mean(np.array([units(space, params) for params in settings]))
    return GammaRateMap(gammas, rates, np.clip(fitted, min(scores), max(scores)).reshape(len(rates), -1).tolist())


def _axis(dimension: Dimension) -> list[float]:
    return list((dimension if isinstance(dimension, Choice) else dimension.grid(_GRID_POINTS)).values)
