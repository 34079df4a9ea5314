"""What the search says about each key. Only the permutation test is a claim; the importance is an estimate."""

from collections.abc import Sequence

import numpy as np

from sweeps.analysis.permutation import effect_p_values, stratified_p_value
from sweeps.config.plan import Arm
from sweeps.config.space import Choice, Space, units
from sweeps.search.stages import ArmResult
from sweeps.store.trial import Trial
from sweeps.store.verdict import Effect

SIGNIFICANCE = 0.05  # for all keys together
_FEWEST_SCORES = 8  # with fewer, no outcome could show an effect
_IMPORTANCE_SAMPLES = 512


def effects(result: ArmResult) -> dict[str, Effect]:
    space = result.arm.space
    if not space:
        return {}
    trials = [trial for trial in result.unselected if trial.scores]
    if not trials:
        p_values: Sequence[float | None] = [None] * len(space)
    elif tests_single_seeds(result.arm):
        p_values = _p_values_from_seeds(space, trials)
    else:
        p_values = _p_values_from_means(space, trials)
    return {
        key: Effect(p, mattered=p is not None and p <= SIGNIFICANCE / len(space), importance=importance)
        for key, p, importance in zip(space, p_values, _importances(result), strict=True)
    }


def tests_single_seeds(arm: Arm) -> bool:
    return arm.is_grid or len(arm.space) == 1


def uniform_points(space: Space, count: int, seed: int) -> np.ndarray:
    """[count, keys] in the unit cube, with each listed value at its own place."""
    points = np.random.default_rng(seed).random((count, len(space)))
    for column, dimension in enumerate(space.values()):
        if isinstance(dimension, Choice):
            choices = len(dimension.values)
            points[:, column] = (np.floor(points[:, column] * choices) + 0.5) / choices
    return points


def _importances(result: ArmResult) -> list[float]:
    """Sobol's total-effect indices of the surrogate, as shares: how far it moves when one key alone is drawn again."""
    space, surrogate = result.arm.space, result.evidence.surrogate
    points = uniform_points(space, _IMPORTANCE_SAMPLES, seed=0)
    redrawn = uniform_points(space, _IMPORTANCE_SAMPLES, seed=1)
    scores = surrogate.mean(points)
    variances = []
    for column in range(len(space)):
        moved = points.copy()
        moved[:, column] = redrawn[:, column]
        variances.append(float(np.mean((surrogate.mean(moved) - scores) ** 2)))
    return [variance / (sum(variances) or 1) for variance in variances]


def _p_values_from_means(space: Space, trials: list[Trial]) -> Sequence[float | None]:
    if len(trials) < _FEWEST_SCORES:
        return [None] * len(space)
    points = np.array([units(space, trial.params) for trial in trials])
    means = np.array([trial.score for trial in trials])
    return effect_p_values(points, means, [dimension.ordered for dimension in space.values()])


def _p_values_from_seeds(space: Space, trials: list[Trial]) -> Sequence[float | None]:
    """Where trials differ in one key alone, as on a grid, single seeds can be shuffled among them."""
    scores = np.concatenate([trial.scores for trial in trials])
    points = np.array([units(space, trial.params) for trial in trials for _ in trial.scores])
    always_applies = np.array([all(key in trial.params for trial in trials) for key in space])
    p_values: list[float | None] = []
    for column, dimension in enumerate(space.values()):
        if len(scores) < _FEWEST_SCORES or np.ptp(points[:, column]) == 0:
            p_values.append(None)
            continue
        held_fixed = always_applies & (np.arange(len(space)) != column)
        strata = np.unique(points * held_fixed, axis=0, return_inverse=True)[1].ravel()
        p_values.append(stratified_p_value(points[:, column], strata, scores, dimension.ordered))
    return p_values
