"""b = V(s), a network fitted to Monte Carlo returns with no bootstrapping."""

import numpy as np

from reinforce.arrays import State
from reinforce.baselines.base import Baseline
from reinforce.compiled.streams import Purpose
from reinforce.envs.task import Task
from reinforce.episodes import Episodes
from reinforce.moments import RunningMean, run_moments
from reinforce.optimizers import Optimizer, decayed
from reinforce.policies.network import Mlp
from reinforce.returns import first_steps
from reinforce.settings import Settings


class ValueBaseline(Baseline):
    """V(s) = μ + σ network(s), where μ and σ follow the returns, so that one rate suits any scale of reward."""

    MOMENTUM = 0.95

    def __init__(self, settings: Settings, task: Task) -> None:
        self._network = Mlp((task.observation_size, *settings.baseline.hidden, 1), settings.policy.activation)
        self._optimizer = Optimizer(settings.optimizer.name, "value")
        self._moments = RunningMean("value.returns", columns=2)
        self._from_start_state = settings.estimator == "trajectory"

    def init(self, seeds: np.ndarray) -> State:
        return self._optimizer.init(self._network.init(seeds, Purpose.VALUE)) | self._moments.init(len(seeds))

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        offsets = episodes.run_steps
        if self._from_start_state:
            inputs = inputs[first_steps(episodes)]
        standard_values = self._network.forward(state["value"], inputs, offsets)
        center, spread = self._scale(state)
        advantages: np.ndarray = returns - episodes.per_step(center) - episodes.per_step(spread) * standard_values

        mean, variance = run_moments(returns, offsets)
        momentum = np.full(episodes.runs, self.MOMENTUM)
        self._moments.update(state, np.concatenate([mean, variance + mean * mean], axis=1), offsets, momentum)
        center, spread = self._scale(state)
        errors = standard_values - (returns - episodes.per_step(center)) / episodes.per_step(spread + 1e-8)
        errors /= episodes.per_step(np.diff(offsets)[:, None])  # the gradient of the mean of ½ error²
        gradient = self._network.backward(state["value"], inputs, offsets, errors.astype(np.float32))
        self._optimizer.step(state, gradient, offsets, decayed(state, "baseline.lr"), state["clip_norm"])
        return advantages

    def _scale(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        mean, square = np.hsplit(self._moments.value(state), 2)
        return mean, np.sqrt(np.maximum(square - mean * mean, 0))
