"""A two-armed bandit. Its episodes have one step, so gamma can have no effect."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np

from reinforce.compiled.streams import normal
from reinforce.envs.dynamics import CompiledEnv


class TwoArms(NamedTuple):
    noise: float

    def new_state(self):
        return np.zeros(1)

    def reset(self, state, stream):
        pass

    def observe(self, state, observation, mask):
        observation[0] = 1
        return 0

    def step(self, state, action, terms, stream):
        return action[0] + self.noise * normal(stream), True


gym.register(
    "OneStepBandit-v0",
    lambda: CompiledEnv(TwoArms(1.0), gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)),
    max_episode_steps=1,
)
