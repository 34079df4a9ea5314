"""Adam and SGD, with a learning rate and a step count for each run."""

import math

import numpy as np

from reinforce.arrays import State, aligned_zeros
from reinforce.compiled.jit import kernel
from reinforce.compiled.simd import LANES, if_greater, load, multiply_add, splat, square_root, store, total

BETA1, BETA2 = 0.9, 0.999
_VANISHING = 1e-30  # the moments of a dead unit decay into denormals, which are slow; they stop here


def decayed(state: State, key: str, decay: str = "lr_decay") -> np.ndarray:
    """Each run's value of a setting that falls linearly over its budget."""
    value: np.ndarray = state[key] * (1.0 - state[decay] * state["progress"])
    return value


class Optimizer:
    """Moves the weights in `state[name]`, and keeps its moments beside them."""

    def __init__(self, kind: str, name: str, epsilon: float = 1e-8) -> None:
        self._is_adam, self._epsilon = kind == "adam", epsilon
        self._names = (name, f"{name}.mean", f"{name}.square", f"{name}.updates")

    def init(self, weights: np.ndarray) -> State:
        runs, size = weights.shape
        moments = aligned_zeros(runs, size), aligned_zeros(runs, size if self._is_adam else 0)
        return dict(zip(self._names, (weights, *moments, np.zeros(runs, np.int64)), strict=True))

    def step(
        self, state: State, gradient: np.ndarray, offsets: np.ndarray, lr: np.ndarray, clip_norm: np.ndarray
    ) -> np.ndarray:
        """Steps the runs that have rows in `offsets`. Returns [2, runs]: the gradient's norm, and its variance.

        The variance, summed over parameters, is estimated from how far the (clipped) gradient lies from the running
        mean m of the earlier ones: E|g - m|² = Var(g) 2 / (1 + β1) while the true gradient changes slowly.
        """
        weights, mean, square, updates = (state[name] for name in self._names)
        figures = np.zeros((2, len(weights)))
        _step(weights, gradient, mean, square, updates, offsets, lr, clip_norm, self._is_adam, self._epsilon, figures)
        return figures


@kernel
def _step(
    weights: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    updates: np.ndarray,
    offsets: np.ndarray,
    lr: np.ndarray,
    clip_norm: np.ndarray,
    is_adam: bool,
    epsilon: float,
    figures: np.ndarray,
) -> None:
    for run in range(len(weights)):
        if offsets[run] == offsets[run + 1]:
            continue
        squares = splat(0.0)
        for j in range(0, weights.shape[1], LANES):
            squares = multiply_add(load(gradient, run, j), load(gradient, run, j), squares)
        norm = math.sqrt(total(squares))
        shrink = min(1.0, clip_norm[run] / (norm + 1e-6)) if clip_norm[run] > 0 else 1.0

        mean_fill = 1.0 - BETA1 ** float(updates[run])
        mean_scale = 1.0 / mean_fill if updates[run] else 0.0
        updates[run] += 1
        rate = lr[run] / (1.0 - BETA1 * (1.0 - mean_fill))
        root_scale = 1.0 / math.sqrt(1.0 - BETA2 ** float(updates[run]))
        deviations = splat(0.0)
        for j in range(0, weights.shape[1], LANES):
            g, m = load(gradient, run, j) * shrink, load(mean, run, j)
            deviation = multiply_add(m, -mean_scale, g)
            deviations = multiply_add(deviation, deviation, deviations)
            m = multiply_add(g - m, 1.0 - BETA1, m)
            m = if_greater(_VANISHING, m * m, 0.0, m)
            store(mean, run, j, m)
            if is_adam:
                v = multiply_add(g * g, 1.0 - BETA2, load(square, run, j) * BETA2)
                v = if_greater(_VANISHING, v, _VANISHING, v)
                store(square, run, j, v)
                change = m * rate / multiply_add(square_root(v), root_scale, epsilon)
            else:
                change = g * lr[run]
            store(weights, run, j, load(weights, run, j) - change)
        figures[0, run], figures[1, run] = norm, total(deviations) * (1.0 + BETA1) / 2.0


@kernel
def follow(target: np.ndarray, weights: np.ndarray, offsets: np.ndarray, tau: np.ndarray) -> None:
    """Moves `target` the share tau of the way to `weights`, in the runs that have rows in `offsets`."""
    for run in range(len(weights)):
        if offsets[run] < offsets[run + 1]:
            for j in range(0, weights.shape[1], LANES):
                goal = load(weights, run, j)
                store(target, run, j, multiply_add(load(target, run, j) - goal, 1.0 - tau[run], goal))
