"""An environment that stops a sweep midway for as long as a test likes: `env=gated_env:Gated-v0`."""

import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Gated(gym.Env):
    """A bandit. Once the first trials are stored, it plays on only when the file `open` exists."""

    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.trains = seed > 100_000  # inspection plays the first few seeds
        return np.zeros(1, np.float32), {}

    def step(self, action):
        give_up = time.monotonic() + 120
        while self.trains and not Path("open").exists() and len(list(Path("outputs").glob("*/trials/*.npz"))) >= 6:
            assert time.monotonic() < give_up, "the test never opened the gate"
            time.sleep(0.02)
        return np.zeros(1, np.float32), float(action + self.np_random.random()), True, False, {}


gym.register("Gated-v0", Gated, max_episode_steps=1)
