"""Which environments have compiled dynamics. Gymnasium's own are the reference, so a twin must match exactly."""

import pkgutil
from typing import Any

import gymnasium as gym

from reinforce.config.settings import EnvSettings
from reinforce.envs.dynamics import CompiledEnv, Dynamics
from reinforce.errors import InputError

_LAKE_ARGUMENTS = {"desc", "map_name", "is_slippery", "success_rate", "reward_schedule"}

# Gymnasium's id: the twin, and the arguments whose effect it reads from the real environment.
TWINS: dict[str, tuple[str, set[str]]] = {
    "CartPole-v0": ("cartpole:CartPole", set()),
    "CartPole-v1": ("cartpole:CartPole", set()),
    "Acrobot-v1": ("acrobot:Acrobot", set()),
    "Pendulum-v1": ("pendulum:Pendulum", {"g"}),
    "FrozenLake-v1": ("frozenlake:FrozenLake", _LAKE_ARGUMENTS),
    "FrozenLake8x8-v1": ("frozenlake:FrozenLake", _LAKE_ARGUMENTS),
}


def find_dynamics(settings: EnvSettings, spec: gym.envs.registration.EnvSpec, env: Any) -> Dynamics | None:
    """`env` is the unwrapped environment that `spec` made."""
    if not settings.compiled or settings.wrappers or spec.additional_wrappers:
        return None
    if isinstance(env, CompiledEnv):
        keeps_the_rules = type(env).step is CompiledEnv.step and type(env).reset is CompiledEnv.reset
        return env.dynamics if keeps_the_rules else None
    path, arguments = TWINS.get(spec.id, ("", set()))
    if path and type(env).__module__.startswith("gymnasium.") and settings.kwargs.keys() <= arguments:
        try:
            dynamics: Dynamics = pkgutil.resolve_name(f"reinforce.envs.twins.{path}").of(env)
        except (TypeError, ValueError) as error:
            raise InputError(f"{settings.id} cannot use env.kwargs={settings.kwargs}: {error}") from error
        return dynamics
    return None
