"""Compiled copies of Gymnasium's classic environments. Gymnasium's own are the reference, which a twin must match."""

import pkgutil
from collections.abc import Iterable
from typing import Any, NamedTuple

from reinforce.envs.dynamics import Dynamics
from reinforce.errors import InputError


class Twin(NamedTuple):
    path: str  # within this package
    arguments: tuple[str, ...] = ()  # those whose effect it reads from the real environment


# By the name of Gymnasium's class, since anything may be registered under Gymnasium's ids.
TWINS = {
    "CartPoleEnv": Twin("cartpole:CartPole"),
    "AcrobotEnv": Twin("acrobot:Acrobot"),
    "PendulumEnv": Twin("pendulum:Pendulum", ("g",)),
    "CartPoleNoVelEnv": Twin("cartpole:CartPoleNoVel"),
    "PendulumNoVelEnv": Twin("pendulum:PendulumNoVel", ("g",)),
    "FrozenLakeEnv": Twin(
        "frozenlake:FrozenLake", ("desc", "map_name", "is_slippery", "success_rate", "reward_schedule")
    ),
}


def has_twin(env: Any, arguments: Iterable[str]) -> bool:
    """`env` is one of Gymnasium's own, unwrapped, that was made with these arguments."""
    twin = TWINS.get(type(env).__name__)
    return twin is not None and set(arguments) <= set(twin.arguments)


def twin_of(env: Any) -> Dynamics:
    try:
        dynamics: Dynamics = pkgutil.resolve_name(f"{__name__}.{TWINS[type(env).__name__].path}").of(env)
    except (TypeError, ValueError) as error:
        raise InputError(f"{env.spec.id} cannot use env.kwargs={env.spec.kwargs}: {error}") from error
    return dynamics
