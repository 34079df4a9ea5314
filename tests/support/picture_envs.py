"""An environment that must be read from pictures."""

import gymnasium as gym
import numpy as np


class Spot(gym.Env):
    """One pixel is lit, and the action must say in which half. `order` names the observation's axes."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    action_space = gym.spaces.Discrete(2)

    def __init__(self, order="hwc", dtype="uint8", real=False, render_mode=None):
        self.order, self.render_mode = order, render_mode
        self.high = 255 if dtype == "uint8" else 1
        self.observation_space = gym.spaces.Box(0, self.high, self._arranged(np.zeros((6, 7, 3))).shape, dtype)
        if real:
            self.action_space = gym.spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._observe(), {}

    def step(self, action):
        reward = 1 - abs(float(np.ravel(action)[0]) - self.is_low)
        self.time += 1
        return self._observe(), reward, self.time == 8, False, {}

    def render(self):
        return (self.picture * (255 / self.high)).astype(np.uint8)

    def _observe(self):
        row, column, channel = self.np_random.integers((6, 7, 3))
        self.picture, self.is_low = np.zeros((6, 7, 3)), row >= 3
        self.picture[row, column, channel] = self.high
        return self._arranged(self.picture).astype(self.observation_space.dtype)

    def _arranged(self, picture):
        return np.einsum(f"hwc->{self.order}", picture)
