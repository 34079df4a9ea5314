"""Environments that fail in some runs, or in all."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


def go_wrong(fault):
    if fault == "raise":
        raise RuntimeError("the solver did not converge")
    if fault == "hang":
        time.sleep(3600)
    if fault == "crash":
        ctypes.string_at(0)
    if fault == "exit":
        sys.exit(0)
    if fault == "quit":
        os._exit(0)
    if fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)


def failing_loss(batch, fault, after):
    """Goes wrong once the run has spent more than the share `after` of its budget."""
    if batch.progress > after:
        go_wrong(fault)
    return -(batch.log_prob * batch.advantages).mean()


class Rare(gym.Env):
    """Action 1 pays 1. From episode `after` on, one in `one_in` goes wrong, unless the file `flag` is missing."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, fault="raise", one_in=300, flag=None, after=0):
        self.fault, self.one_in, self.flag, self.after = fault, one_in, flag, after

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.after = max(self.after - 1, 0)
        self.doomed = self.np_random.random() < 1 / self.one_in and self.after <= 0
        return 0, {}

    def step(self, action):
        if self.doomed and (self.flag is None or Path(self.flag).exists()):
            go_wrong(self.fault)
        return 0, float(action), True, False, {}


class Tempting(Rare):
    """With `risky` it pays more, and fails in most runs."""

    def __init__(self, risky=False):
        super().__init__(one_in=15 if risky else 10**9)
        self.risky = risky

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 0.2 * self.risky, *rest


class Overflow(gym.Env):
    """Blows up under a wild policy only."""

    observation_space = action_space = gym.spaces.Box(-np.inf, np.inf, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.normal()
        return np.float32([self.x]), {}

    def step(self, action):
        self.x += float(action[0]) * (1 + self.x * self.x) * 0.02
        return np.float32([self.x]), -abs(self.x), False, False, {}


gym.register("Rare-v0", Rare)
gym.register("Tempting-v0", Tempting)
gym.register("Overflow-v0", Overflow, max_episode_steps=10)
