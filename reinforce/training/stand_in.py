"""An environment of one step with a task's spaces, on which a trainer loads its kernels without running users' code."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from reinforce.envs.task import Task


class StandIn(gym.Env[Any, Any]):
    def __init__(self, task: Task, terms: int) -> None:
        self.observation_space, self.action_space = copy.deepcopy((task.observation_space, task.action_space))
        self.observation_space.seed(0)
        self._info = {"seat": 0, "reward_terms": np.zeros(terms)}
        if task.masked:
            self._info["action_mask"] = np.ones(task.outputs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.observation_space.sample(), self._info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.observation_space.sample(), 0.0, True, False, self._info
