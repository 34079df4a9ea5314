"""b = V(s), a network fitted to Monte Carlo returns with no bootstrapping."""

import numpy as np

from reinforce.algorithms.baselines.base import Baseline
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.learning.critic import ValueNetwork
from reinforce.learning.hyperparameters import (
    decayed,
)
from reinforce.learning.returns import first_steps
from reinforce.rollouts.episodes import Episodes
from reinforce.state import (
    State,
    hyperparameter,
)

_LR = hyperparameter("baseline.lr")


class ValueBaseline(Baseline):
    def __init__(self, settings: Settings, task: Task) -> None:
        self._value = ValueNetwork(settings, task.observation_size, settings.baseline.hidden)
        self._from_start_state = settings.estimator == "trajectory"
        self.fields = self._value.fields

    def init(self, state: State) -> None:
        self._value.init(state)

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        offsets = episodes.run_steps
        if self._from_start_state:
            inputs = inputs[first_steps(episodes)]
        outputs = self._value.outputs(state, inputs, offsets)
        advantages: np.ndarray = returns - self._value.to_values(state, outputs, offsets)
        errors = outputs - self._value.standardise(state, returns, offsets)
        self._value.fit(state, inputs, errors, offsets, decayed(state, _LR))
        return advantages
