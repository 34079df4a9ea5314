"""An environment that trains slowly until the file `open` exists: `env=paced_env:Paced`."""

import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Paced(gym.Env):
    """A bandit, with episodes of two steps. Until the gate opens it plays at most `most` of them."""

    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, most=10**9):
        self.left = most

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        if any(Path("outputs").glob("*/manifest.json")) and not Path("open").exists():  # not while it is inspected
            time.sleep(0.02)
            self.left -= 1
            while self.left < 0 and not Path("open").exists():
                time.sleep(0.02)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), float(action + self.np_random.random()), self.steps == 2, False, {}
