"""Environments for the tests of sweeps: `env=faulty_envs:Levers-v0`."""

import os
import time

import gymnasium as gym
import numpy as np


class Levers(gym.Env):
    """One step, so gamma has no effect."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=1.0, noise=0.1, delay=0.0, chatty=False):
        self.pay, self.noise, self.delay, self.chatty = pay, noise, delay, chatty

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        if self.chatty:
            print("a step")
            os.write(1, b"as a C library would")
        if self.delay:
            time.sleep(self.delay)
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
