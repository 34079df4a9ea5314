"""The search bandit (after Spooner, Vadori and Ganesh): one guess at a hidden centre, which costs its L1 distance.

The cost is a sum with one term a dimension, and each number of the action affects only its own term.
"""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
import scipy.sparse

from reinforce.config.schema import whole
from reinforce.envs.dynamics import CompiledEnv
from reinforce.envs.task import PolicyFunction


class SearchBandit(NamedTuple):
    center: np.ndarray

    def new_state(self) -> np.ndarray:
        return np.zeros(0)

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None:
        pass

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        observation[0] = 0
        return 0

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        reward = 0.0
        for i in range(len(action)):
            term = -abs(action[i] - self.center[i])
            reward += term
            if len(terms):
                terms[i] = term
        return reward, True


class SearchBanditEnv(CompiledEnv):
    measures = {"distance": "min"}  # noqa: RUF012

    def __init__(self, dimensions: int = 1000) -> None:
        dimensions = whole(1, 100_000).check("dimensions", dimensions)
        self.center = np.random.default_rng(0).uniform(-5, 5, dimensions)  # part of the problem, so no run's seed
        self.influence = scipy.sparse.eye_array(dimensions)
        guesses = gym.spaces.Box(-np.inf, np.inf, (dimensions,))
        super().__init__(SearchBandit(self.center), gym.spaces.Box(0, 1, (1,)), guesses, terms=dimensions)

    def measure(self, policy: PolicyFunction) -> dict[str, float]:
        """How far the policy's mean lies from the centre, averaged over the dimensions."""
        return {"distance": float(np.abs(policy([np.zeros(1)])[0] - self.center).mean())}
