"""b = V(s), a network fitted to Monte Carlo returns with no bootstrapping."""

import numpy as np

from reinforce.algorithms.baselines.base import Baseline
from reinforce.config.settings import Settings
from reinforce.learning.critic import ValueNetwork
from reinforce.learning.hyperparameters import decayed
from reinforce.learning.returns import first_steps
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.state import State, hyperparameter

_LR = hyperparameter("baseline.lr")


class ValueBaseline(Baseline):
    def __init__(self, settings: Settings, policy: Policy) -> None:
        self._value = ValueNetwork(settings, policy, settings.baseline.hidden)
        self._from_start_state = settings.estimator == "trajectory"
        self.fields = self._value.fields

    def init(self, state: State) -> None:
        self._value.init(state)

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        offsets = episodes.run_steps
        states = self._value.read(state, episodes, inputs)
        if self._from_start_state:
            states = states.take(first_steps(episodes), axis=0)
        outputs = self._value.outputs(state, states, offsets)
        advantages: np.ndarray = returns - self._value.to_values(state, outputs, offsets)
        errors = outputs - self._value.standardise(state, returns, offsets)
        self._value.fit(state, states, errors, offsets, decayed(state, _LR))
        return advantages
