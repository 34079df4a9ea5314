"""A learned state value."""

from collections.abc import Sequence

import numpy as np

from reinforce.arrays import State
from reinforce.compiled.streams import Purpose
from reinforce.config.settings import Settings
from reinforce.learning.optimizers import Optimizer
from reinforce.policies.moments import RunningMean, run_moments
from reinforce.policies.network import Mlp


class ValueNetwork:
    """V(s) = μ + σ network(s), where μ and σ follow the targets, so that one rate suits any reward scale and gamma."""

    MOMENTUM = 0.95

    def __init__(self, settings: Settings, inputs: int, hidden: Sequence[int], init: str = "uniform") -> None:
        self.network = Mlp((inputs, *hidden, 1), settings.policy.activation, init)
        self._optimizer = Optimizer(settings.optimizer.name, "value")
        self._moments = RunningMean("value.returns", columns=2)

    def init(self, seeds: np.ndarray) -> State:
        return self._optimizer.init(self.network.init(seeds, Purpose.VALUE)) | self._moments.init(len(seeds))

    def predict(self, state: State, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """[rows, 1]"""
        return self.to_values(state, self.outputs(state, inputs, offsets), offsets)

    def outputs(self, state: State, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return self.network.forward(state["value"], inputs, offsets)

    def to_values(self, state: State, outputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        center, spread = self._scale(state, offsets)
        values: np.ndarray = center + spread * outputs
        return values

    def standardise(self, state: State, targets: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Takes these targets into μ and σ, and returns them in the network's units."""
        mean, variance = run_moments(targets, offsets)
        moments = np.concatenate([mean, variance + mean * mean], axis=1)
        self._moments.update(state, moments, offsets, np.full(len(mean), self.MOMENTUM))
        center, spread = self._scale(state, offsets)
        standard: np.ndarray = ((targets - center) / (spread + 1e-8)).astype(np.float32)
        return standard

    def fit(self, state: State, inputs: np.ndarray, errors: np.ndarray, offsets: np.ndarray, lr: np.ndarray) -> None:
        """One step down the mean of ½ errors², which are the outputs less the standardised targets."""
        sizes = offsets[1:] - offsets[:-1]
        errors /= sizes.repeat(sizes)[:, None]
        gradient = self.network.backward(state["value"], inputs, offsets, errors)
        self._optimizer.step(state, gradient, offsets, lr, state["clip_norm"])

    def _scale(self, state: State, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """μ and σ, for each row."""
        mean, square = self._moments.value(state).T
        spread, sizes = np.sqrt(np.maximum(square - mean * mean, 0)), offsets[1:] - offsets[:-1]
        return mean.repeat(sizes)[:, None], spread.repeat(sizes)[:, None]
