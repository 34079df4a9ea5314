"""b = a running mean of the returns of earlier updates."""

import numpy as np

from reinforce.algorithms.baselines.base import Baseline
from reinforce.config.settings import Settings
from reinforce.policies.moments import RunningMean, run_moments
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.state import State, hyperparameter

_MOMENTUM = hyperparameter("baseline.momentum")


class MeanBaseline(Baseline):
    def __init__(self, settings: Settings, policy: Policy, columns: int = 1) -> None:
        self._mean = RunningMean("baseline.mean", columns)
        self.fields = self._mean.fields

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        advantages: np.ndarray = returns - episodes.per_step(self._mean.value(state))
        batch_mean, _ = run_moments(returns, episodes.run_steps)
        self._mean.update(state, batch_mean, episodes.run_steps, state[_MOMENTUM])
        return advantages
