"""The environments of the folders in stored/own-envs-format-1."""

import gymnasium as gym
import numpy as np


class Masked(gym.Env):
    """The actions that the mask forbids cost 10."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(8)

    def action_masks(self):
        return np.arange(8) < 2

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 0.0 if action < 2 else -10.0, True, False, {}

    def describe(self, policy):
        return [{"title": "Costs & <fees>", "columns": ["action", "cost"], "rows": [["a < b", 10.125], ["7", None]]}]


class Lasting(gym.Env):
    """Pays 1 a step, and ends by itself."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 1.0, self.steps == self.length, False, {}


gym.register("OldMasked-v0", Masked, max_episode_steps=5)
gym.register("OldLasting-v0", Lasting)
