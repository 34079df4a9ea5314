"""The short corridor (Sutton and Barto, Example 13.1), whose best policy is stochastic.

Three squares lead to a goal, at a cost of 1 a step. The second swaps left and right, and all three look alike.
"""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from reinforce.envs.dynamics import CompiledEnv
from reinforce.envs.task import PolicyFunction

LEFT, RIGHT = range(2)
BEST_RIGHT = 2 - math.sqrt(2)


def exact_value(right: float) -> float:
    """The expected return, with no time limit, of stepping right with this probability."""
    return (2 * right - 4) / (right * (1 - right)) if 0 < right < 1 else -math.inf


class Corridor(NamedTuple):
    swapped: int = 1
    goal: int = 3

    def new_state(self) -> np.ndarray:
        return np.zeros(1, np.int64)

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None:
        state[0] = 0

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        observation[0] = 0  # so a linear policy is just its two biases: the book's two preferences
        return 0

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        forwards = (action[0] == RIGHT) != (state[0] == self.swapped)
        state[0] = max(state[0] + (1 if forwards else -1), 0)
        return -1.0, state[0] == self.goal


class CorridorEnv(CompiledEnv):
    measures = {"value": "max", "p_right": None}  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__(Corridor(), gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2))

    def measure(self, policy: PolicyFunction) -> dict[str, float]:
        right = float(policy([np.zeros(1)])[0, RIGHT])
        return {"value": exact_value(right), "p_right": right}

    def describe(self, policy: PolicyFunction) -> list[dict[str, Any]]:
        policies = {"learned": self.measure(policy)["p_right"], "best": BEST_RIGHT}
        policies |= {"ε-greedy right": 0.95, "ε-greedy left": 0.05}
        rows = [[name, round(right, 3), round(exact_value(right), 2)] for name, right in policies.items()]
        return [{"title": "The policy and its exact value", "columns": ["Policy", "P(right)", "Value"], "rows": rows}]
