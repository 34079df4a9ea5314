"""Twin of Gymnasium's Pendulum. The state is (θ, θ̇), with θ = 0 upright."""

import math
from typing import Any, NamedTuple

import numpy as np

from reinforce.compiled.streams import uniform


class Pendulum(NamedTuple):
    gravity: float
    mass: float
    length: float
    time_step: float
    top_speed: float

    @classmethod
    def of(cls, env: Any) -> "Pendulum":
        return cls(*map(float, (env.g, env.m, env.l, env.dt, env.max_speed)))

    def new_state(self) -> np.ndarray:
        return np.zeros(2)

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None:
        state[0], state[1] = uniform(stream, -math.pi, math.pi), uniform(stream, -1.0, 1.0)

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        observation[0], observation[1], observation[2] = math.cos(state[0]), math.sin(state[0]), state[1]
        return 0

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        angle, angular_velocity, torque = state[0], state[1], action[0]
        from_upright = angle - math.tau * np.rint(angle / math.tau)
        cost = from_upright**2 + 0.1 * angular_velocity**2 + 0.001 * torque**2
        acceleration = 1.5 * self.gravity / self.length * math.sin(angle) + 3.0 / (self.mass * self.length**2) * torque
        state[1] = min(max(angular_velocity + acceleration * self.time_step, -self.top_speed), self.top_speed)
        state[0] = angle + state[1] * self.time_step
        return -cost, False


class PendulumNoVel(Pendulum):
    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        observation[0], observation[1] = math.cos(state[0]), math.sin(state[0])
        return 0
