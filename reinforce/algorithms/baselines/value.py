"""b = V(s), a network fitted to Monte Carlo returns with no bootstrapping."""

import numpy as np

from reinforce.algorithms.baselines.base import Baseline
from reinforce.arrays import State
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.learning.critic import ValueNetwork
from reinforce.learning.optimizers import decayed
from reinforce.learning.returns import first_steps
from reinforce.rollouts.episodes import Episodes


class ValueBaseline(Baseline):
    def __init__(self, settings: Settings, task: Task) -> None:
        self._value = ValueNetwork(settings, task.observation_size, settings.baseline.hidden)
        self._from_start_state = settings.estimator == "trajectory"

    def init(self, seeds: np.ndarray) -> State:
        return self._value.init(seeds)

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        offsets = episodes.run_steps
        if self._from_start_state:
            inputs = inputs[first_steps(episodes)]
        outputs = self._value.outputs(state, inputs, offsets)
        advantages: np.ndarray = returns - self._value.to_values(state, outputs, offsets)
        errors = outputs - self._value.standardise(state, returns, offsets)
        self._value.fit(state, inputs, errors, offsets, decayed(state, "baseline.lr"))
        return advantages
