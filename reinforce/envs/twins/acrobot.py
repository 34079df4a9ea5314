"""Twin of Gymnasium's Acrobot, with the equations of Sutton and Barto's book. The state is (θ1, θ2, θ̇1, θ̇2)."""

import math
from typing import Any, NamedTuple

import numpy as np

from reinforce.compiled.jit import inlined
from reinforce.compiled.streams import uniform

Four = tuple[float, float, float, float]
GRAVITY = 9.8


@inlined
def _moved(point: Four, rate: Four, time: float) -> Four:
    return point[0] + time * rate[0], point[1] + time * rate[1], point[2] + time * rate[2], point[3] + time * rate[3]


class Acrobot(NamedTuple):
    """Both links have the same mass, length, centre of mass and moment of inertia."""

    mass: float
    length: float
    center: float
    inertia: float
    time_step: float
    top_speeds: tuple[float, float]

    @staticmethod
    def of(env: Any) -> "Acrobot":
        link = env.LINK_MASS_1, env.LINK_LENGTH_1, env.LINK_COM_POS_1, env.LINK_MOI
        return Acrobot(*link, env.dt, (env.MAX_VEL_1, env.MAX_VEL_2))

    def new_state(self) -> np.ndarray:
        return np.zeros(4)

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None:
        for i in range(4):
            state[i] = uniform(stream, -0.1, 0.1)

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        for joint in range(2):
            observation[2 * joint], observation[2 * joint + 1] = math.cos(state[joint]), math.sin(state[joint])
            observation[4 + joint] = state[2 + joint]
        return 0

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        torque, dt = action[0] - 1.0, self.time_step
        start = end = (state[0], state[1], state[2], state[3])
        rate = (0.0, 0.0, 0.0, 0.0)
        for lead, weight in ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)):  # Runge-Kutta, fourth order
            rate = _rates(self, _moved(start, rate, lead * dt), torque)
            end = _moved(end, rate, weight * dt)
        for joint in range(2):
            state[joint] = end[joint] - math.tau * np.rint(end[joint] / math.tau)
            state[2 + joint] = min(max(end[2 + joint], -self.top_speeds[joint]), self.top_speeds[joint])
        raised = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1.0
        return (0.0 if raised else -1.0), raised


@inlined
def _rates(link: Acrobot, point: Four, torque: float) -> Four:
    upper, elbow, upper_speed, elbow_speed = point
    coupling = link.mass * link.length * link.center
    own_inertia = link.mass * link.center**2 + link.inertia
    shared_inertia = own_inertia + coupling * math.cos(elbow)
    whole_inertia = 2.0 * shared_inertia + link.mass * link.length**2
    swing = coupling * math.sin(elbow)
    lower_weight = link.mass * link.center * GRAVITY * math.sin(upper + elbow)
    upper_weight = link.mass * (link.center + link.length) * GRAVITY * math.sin(upper)
    upper_load = upper_weight + lower_weight - swing * elbow_speed * (elbow_speed + 2.0 * upper_speed)
    ratio = shared_inertia / whole_inertia
    elbow_load = torque + ratio * upper_load - swing * upper_speed**2 - lower_weight
    elbow_acceleration = elbow_load / (own_inertia - ratio * shared_inertia)
    return upper_speed, elbow_speed, -ratio * elbow_acceleration - upper_load / whole_inertia, elbow_acceleration
