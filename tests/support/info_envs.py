"""Environments with numbers of their own, in `info` or from a costly `measure`."""

import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Coin(gym.Env):
    """Two steps. The last action is the reward, so what `info` must come to follows from the logged returns."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), {"at_reset": 1}

    def step(self, action):
        self.steps += 1
        ended = self.steps == 2
        info = self.final_info(int(action)) if ended else {"is_success": 7, "midway": 1}
        return np.ones(1, np.float32), float(action) * ended, ended, False, info

    def final_info(self, action):
        return {"is_success": np.bool_(action), "cost": np.float32(3 - action), "gap/km": action or np.nan}


class Messy(Coin):
    def final_info(self, action):
        numbers = {
            "steps": np.int8(5),
            "zero_d": np.array(2.5),
            "a/b": 1,
            "a_b": 2,
            "<b>, %": 3,
            "TimeLimit.cut": False,
        }
        others = {"text": "1", "array": np.ones(1), "nested": {"r": 1.0}, "none": None, 4: 1.0, "hash": 10**400}
        return numbers | others | {"never": np.nan} | ({"won": 4} if action else {})


class Late(Coin):
    """It counts its episodes. Which key comes first depends on the seed."""

    episodes = 0

    def final_info(self, action):
        self.episodes += 1
        return {f"chose_{action}": self.episodes} | ({"level": 2} if self.episodes > 30 else {})


class Crowded(Coin):
    def final_info(self, action):
        return {f"key{number}": number + action for number in range(30)}


class Measured(Coin):
    """Its measure takes `seconds`, leaves a line in a file, and depends on how often this copy has measured."""

    def __init__(self, seconds=0.0):
        self.measures, self.seconds, self.calls = {"heads": "max"}, seconds, 0

    def measure(self, policy):
        self.calls += 1
        if self.seconds:
            time.sleep(self.seconds)
            with Path("calls.txt").open("a") as file:
                file.write("call\n")
        return {"heads": policy([[1.0]])[0, 1] + self.calls}


class Damaged(Coin):
    def final_info(self, action):
        return {"damage": np.nan if action else 5}


class Picky(Measured):
    """It cannot measure a policy that has not learned yet."""

    def measure(self, policy):
        assert policy([[1.0]])[0, 1] > 0.9
        return {"heads": 1.0}
