"""Adam and SGD, with a learning rate and a step count for each run."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reinforce.compiled.jit import inlined, kernel
from reinforce.compiled.simd import LANES, if_greater, load, multiply_add, splat, square_root, store, total, view
from reinforce.learning.hyperparameters import (
    CLIP_NORM,
)
from reinforce.state import (
    Field,
    State,
)

BETA1, BETA2 = 0.9, 0.999
_VANISHING = 1e-30  # a dead unit's moments stop here, or they would decay into denormals, which are slow


class Descent(NamedTuple):
    """What an optimizer's step reads and moves. The arrays have a row a run."""

    weights: np.ndarray
    first_moment: np.ndarray
    second_moment: np.ndarray
    updates: np.ndarray
    lr: np.ndarray
    clip_norm: np.ndarray
    is_adam: bool
    epsilon: float


class Optimizer:
    """Moves these weights down a gradient. SGD keeps the first moment too, to estimate the gradient's variance."""

    def __init__(self, kind: str, weights: Field, epsilon: float = 1e-8) -> None:
        self._is_adam = kind == "adam"
        self._epsilon = epsilon
        self._weights = weights
        prefix = f"optimizer.{weights}"
        self._first_moment = Field(f"{prefix}.first_moment", weights.shape, np.float32)
        self._second_moment = Field(f"{prefix}.second_moment", weights.shape if self._is_adam else (0,), np.float32)
        self._updates = Field(f"{prefix}.updates", dtype=np.int64)
        self.fields = (self._first_moment, self._second_moment, self._updates)

    def step(
        self, state: State, gradient: np.ndarray, offsets: np.ndarray, lr: np.ndarray, stopped: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Steps the runs that have rows in `offsets` and are not `stopped`. Returns each gradient's norm and variance.

        The variance, summed over parameters, is estimated from how far the (clipped) gradient lies from the running
        mean m of the earlier ones: E|g - m|² = Var(g) 2 / (1 + β1) while the true gradient changes slowly.
        """
        norms, variances = np.zeros(len(lr)), np.zeros(len(lr))
        if stopped is not None and stopped.any():
            offsets = np.append(0, np.cumsum(np.diff(offsets) * ~stopped))
        step: Callable[..., None] = _step
        if not isinstance(gradient, np.ndarray):
            from reinforce.learning.device_optimizer import step
        step(*self.descent(state, lr), gradient, offsets, norms, variances)
        return norms, variances

    def descent(self, state: State, lr: np.ndarray) -> Descent:
        moments = state[self._first_moment], state[self._second_moment]
        updates, clip_norm = state[self._updates], state[CLIP_NORM]
        return Descent(state[self._weights], *moments, updates, lr, clip_norm, self._is_adam, self._epsilon)


@kernel
def _step(
    weights: np.ndarray,
    first_moment: np.ndarray,
    second_moment: np.ndarray,
    updates: np.ndarray,
    lr: np.ndarray,
    clip_norm: np.ndarray,
    is_adam: bool,
    epsilon: float,
    gradient: np.ndarray,
    offsets: np.ndarray,
    norms: np.ndarray,
    variances: np.ndarray,
) -> None:
    """A tuple would take longer to pass from Python than a small network's step does."""
    descent = Descent(weights, first_moment, second_moment, updates, lr, clip_norm, is_adam, epsilon)
    for run in range(len(gradient)):
        if offsets[run] < offsets[run + 1]:
            norms[run], variances[run] = step_run(descent, run, gradient[run])


@inlined
def step_run(descent: Descent, run: int, run_gradient: np.ndarray) -> tuple[float, float]:
    """`Optimizer.step` for one run."""
    weights, first_moment, second_moment, updates, lr, clip_norm, is_adam, epsilon = descent
    gradient = view(run_gradient, 0, 1, len(run_gradient))
    squares = splat(0.0)
    for j in range(0, weights.shape[1], LANES):
        squares = multiply_add(load(gradient, 0, j), load(gradient, 0, j), squares)
    norm = math.sqrt(total(squares))
    clip_scale = min(1.0, clip_norm[run] / (norm + 1e-6)) if clip_norm[run] > 0 else 1.0

    # Adam's bias corrections. The variance needs that of m before this update, and the step those after it.
    correction = 1.0 - BETA1 ** float(updates[run])
    m_scale = 1.0 / correction if updates[run] else 0.0
    updates[run] += 1
    step_size = lr[run] / (1.0 - BETA1 * (1.0 - correction))
    sqrt_v_scale = 1.0 / math.sqrt(1.0 - BETA2 ** float(updates[run]))
    deviations = splat(0.0)
    for j in range(0, weights.shape[1], LANES):
        g = load(gradient, 0, j) * clip_scale
        m = load(first_moment, run, j)
        deviation = multiply_add(m, -m_scale, g)
        deviations = multiply_add(deviation, deviation, deviations)
        m = multiply_add(g - m, 1.0 - BETA1, m)
        m = if_greater(_VANISHING, m * m, 0.0, m)
        store(first_moment, run, j, m)
        if is_adam:
            v = multiply_add(g * g, 1.0 - BETA2, load(second_moment, run, j) * BETA2)
            v = if_greater(_VANISHING, v, _VANISHING, v)
            store(second_moment, run, j, v)
            change = m * step_size / multiply_add(square_root(v), sqrt_v_scale, epsilon)
        else:
            change = g * lr[run]
        store(weights, run, j, load(weights, run, j) - change)
    return norm, total(deviations) * (1.0 + BETA1) / 2.0


@kernel
def polyak_update(target: np.ndarray, weights: np.ndarray, offsets: np.ndarray, tau: np.ndarray) -> None:
    """Moves `target` the share tau of the way to `weights`, in the runs that have rows in `offsets`."""
    for run in range(len(weights)):
        if offsets[run] < offsets[run + 1]:
            for j in range(0, weights.shape[1], LANES):
                online = load(weights, run, j)
                store(target, run, j, multiply_add(load(target, run, j) - online, 1.0 - tau[run], online))
