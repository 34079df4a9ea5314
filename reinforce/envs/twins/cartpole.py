"""Twin of Gymnasium's CartPole. The state is (x, ẋ, θ, θ̇)."""

from typing import Any, NamedTuple

import numpy as np

from reinforce.compiled.jit import inlined
from reinforce.compiled.streams import uniform


@inlined
def _sin_cos(angle: float) -> tuple[float, float]:
    """Taylor's series: within 1e-13 up to the 12 degrees at which an episode ends, and far cheaper than libm."""
    square = angle * angle
    sin = angle * (1 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040 - square * (1 / 362880)))))
    cos = 1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720 - square * (1 / 40320))))
    return sin, cos


class CartPole(NamedTuple):
    gravity: float
    cart_mass: float
    pole_mass: float
    half_length: float
    force: float
    time_step: float
    x_limit: float
    angle_limit: float

    @classmethod
    def of(cls, env: Any) -> "CartPole":
        constants = env.gravity, env.masscart, env.masspole, env.length, env.force_mag, env.tau
        return cls(*constants, env.x_threshold, env.theta_threshold_radians)

    def new_state(self) -> np.ndarray:
        return np.zeros(4)

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None:
        for i in range(4):
            state[i] = uniform(stream, -0.05, 0.05)

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        for i in range(4):
            observation[i] = state[i]
        return 0

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        x, speed, angle, angular_velocity = state[0], state[1], state[2], state[3]
        sin, cos = _sin_cos(angle)
        # No division depends on the action, so the CPU can do them while it still computes the policy.
        inverse_mass = 1.0 / (self.cart_mass + self.pole_mass)
        lever = self.pole_mass * self.half_length * inverse_mass
        inverse_inertia = 1.0 / (self.half_length * 4.0 / 3.0 - lever * cos * cos)
        direction = 2.0 * action[0] - 1.0
        push = direction * (self.force * inverse_mass) + lever * angular_velocity * angular_velocity * sin
        angular_acceleration = (self.gravity * sin - cos * push) * inverse_inertia
        acceleration = push - lever * cos * angular_acceleration

        state[0] = x + self.time_step * speed
        state[1] = speed + self.time_step * acceleration
        state[2] = angle + self.time_step * angular_velocity
        state[3] = angular_velocity + self.time_step * angular_acceleration
        return 1.0, abs(state[0]) > self.x_limit or abs(state[2]) > self.angle_limit


class CartPoleNoVel(CartPole):
    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        observation[0], observation[1] = state[0], state[2]
        return 0
