"""Environments for the tests of sweeps: `env=faulty_envs:Levers-v0`."""

import os
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Levers(gym.Env):
    """One step, so gamma has no effect. While the file `broken` exists it fails, once it has been played a while."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=1.0, noise=0.1, delay=0.0, broken=None, crash=False, chatty=False):
        self.pay, self.delay, self.broken, self.crash, self.chatty, self.played = pay, delay, broken, crash, chatty, 0
        self.noise = noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.played += 1
        if self.chatty:
            print("a step")
            os.write(1, b"as a C library would")
        if self.delay:
            time.sleep(self.delay)
        if self.broken and self.played > 30 and Path(self.broken).exists():
            if self.crash == "exit":
                sys.exit(0)
            if self.crash:
                os._exit(9)
            raise ZeroDivisionError("the simulator broke")
        return np.ones(1, np.float32), self.pay * action + self.np_random.normal(0, self.noise), True, False, {}


class Steep(gym.Env):
    """One step that pays its real action. Plain gradient steps of a huge size overflow on it."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), float(action[0]), True, False, {}


gym.register("Levers-v0", Levers)
gym.register("Steep-v0", Steep)
