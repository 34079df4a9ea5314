"""Environments as users write them. Each runs in worker processes, and is watched for shared state."""

import random

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv


class OwnCartPole(CartPoleEnv):
    """It shares nothing, so its runs train together."""


class WindyCartPole(CartPoleEnv):
    """A curriculum and global random numbers, so its runs train apart and start again on resuming."""

    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        self.wind = min(self.episodes / 50, 1.0) * random.uniform(0, 5)
        return super().reset(seed=seed, options=options)

    def step(self, action):
        self.force_mag = 10 + self.wind * np.random.random()
        return super().step(action)
