"""A one-step game whose scores are known on paper, and rules for it."""

import gymnasium as gym
import numpy as np


class Market(gym.Env):
    """Holding, action 1, earns `stake` times the move. That has the sign of the signal, unless `flipped`."""

    observation_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, stake=1.0, flipped=False, actions=2):
        self.action_space = gym.spaces.Discrete(actions)
        self.stake, self.sign = stake, -1 if flipped else 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.signal = self.np_random.choice([-1.0, 1.0])
        return np.array([self.signal], np.float32), {}

    def step(self, action):
        profit = self.stake * self.sign * self.signal * action
        return np.zeros(1, np.float32), float(profit), True, False, {"loss": 10 - profit}


class Finance(Market):
    def __init__(self):
        super().__init__(stake=1000.0)


class Closes(Market):
    """It fails on its 51st step."""

    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps > 50:
            raise RuntimeError("the market has closed")
        return super().step(action)


def trainer(seed, method):
    """A third of its seeds are disasters."""
    if method == "broken":
        raise RuntimeError("no such method")
    return seed % 7 / 100 - 50 * (seed % 3 == 0)


def follow(observation):
    """The best rule: it earns half the stake."""
    return observation[0] > 0


def stay_out(observation):
    return 0


def illegal(observation):
    return 2


def broken(observation):
    return observation["price"]


def push_with_the_pole(observation):
    return int(observation[2] + observation[3] > 0)
