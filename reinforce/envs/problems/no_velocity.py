"""Gymnasium's CartPole and Pendulum with their velocities hidden, so that solving them takes a memory."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv, PendulumEnv


class _ShowsPositions(gym.Env[Any, Any]):
    positions: slice  # of the full observation

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        full: Any = self.observation_space
        self.observation_space = gym.spaces.Box(full.low[self.positions], full.high[self.positions])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = super().reset(seed=seed, options=options)
        return observation[self.positions].copy(), info

    def step(self, action: Any) -> Any:
        observation, *rest = super().step(action)
        return observation[self.positions].copy(), *rest


class CartPoleNoVelEnv(_ShowsPositions, CartPoleEnv):
    metadata = CartPoleEnv.metadata
    positions = slice(0, None, 2)


class PendulumNoVelEnv(_ShowsPositions, PendulumEnv):
    metadata = PendulumEnv.metadata
    positions = slice(2)
