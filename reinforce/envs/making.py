"""Makes the Gymnasium environment that the settings describe."""

import dataclasses
import warnings
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from reinforce.config.imports import import_named
from reinforce.config.settings import EnvSettings
from reinforce.envs.registry import find_spec
from reinforce.errors import InputError

DEFAULT_MAX_STEPS = 10_000

# These learn across episodes. That would leak from run to run, and be missing from checkpoints and saved policies.
_STATEFUL_WRAPPERS = {
    gym.wrappers.NormalizeObservation: "normalize_observations=true",
    gym.wrappers.NormalizeReward: "normalize_advantages=true",
}


def time_limit(settings: EnvSettings, spec: EnvSpec) -> int:
    return settings.max_steps or spec.max_episode_steps or DEFAULT_MAX_STEPS


def make_env(settings: EnvSettings, render_mode: str | None = None) -> gym.Env[Any, Any]:
    if "max_episode_steps" in settings.kwargs:  # `gym.make` would take it, behind the back of the buffers
        raise InputError("Set the time limit with env.max_steps, not with env.kwargs.max_episode_steps.")
    spec = find_spec(settings.id)
    limit = time_limit(settings, spec)
    rendering: dict[str, Any] = {"render_mode": render_mode} if render_mode else {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Box2D's import, and older versions of an id
            lean = dataclasses.replace(spec, order_enforce=False, disable_env_checker=True, max_episode_steps=limit)
            env = gym.make(lean, **settings.kwargs | rendering)
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in ("box2d", "mujoco") if extra in str(spec.entry_point)), None)
        fix = f'Install it with: pip install "gymnasium[{extra}]"' if extra else str(error)
        raise InputError(f"env={settings.id} needs a package that is not installed. {fix}") from error
    except ImportError as error:  # ids that Gymnasium has retired raise this
        raise InputError(f"env={settings.id} cannot be made: {error}") from error
    except (TypeError, KeyError, ValueError, AssertionError) as error:
        if not settings.kwargs:
            raise
        cause = str(error).partition(" was raised from")[0]
        raise InputError(f"{settings.id} refused env.kwargs={settings.kwargs}: {cause}") from error
    for wrapper in settings.wrappers:
        env = _wrap(env, **wrapper)
    _refuse_memory(env)
    return gym.wrappers.TimeLimit(env, limit) if settings.wrappers else env  # a wrapper may ignore the inner limit


def _wrap(env: gym.Env[Any, Any], /, _target_: str, **arguments: Any) -> gym.Env[Any, Any]:
    wrapper = import_named("env.wrappers", _target_)
    try:
        wrapped = wrapper(env, **arguments)
    except (TypeError, ValueError, AssertionError) as error:
        raise InputError(f"env.wrappers: {_target_} refused this environment or {arguments}: {error}") from error
    if not isinstance(wrapped, gym.Env):
        raise InputError(f"env.wrappers: {_target_} gave {type(wrapped).__name__}, which is no Gymnasium environment.")
    return wrapped


def _refuse_memory(env: gym.Env[Any, Any]) -> None:
    while isinstance(env, gym.Wrapper):
        for wrapper, replacement in _STATEFUL_WRAPPERS.items():
            if isinstance(env, wrapper):
                raise InputError(
                    f"The environment is wrapped in {type(env).__name__}, whose statistics would be shared between "
                    f"runs and lost from the saved policy. Use {replacement} instead."
                )
        env = env.env
