"""What an environment offers a learner, found by making it and resetting it once."""

import pickle
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from reinforce.config.settings import EnvSettings
from reinforce.envs.dynamics import Dynamics
from reinforce.envs.making import make_env, time_limit
from reinforce.envs.registry import find_spec
from reinforce.envs.spaces import CATEGORICAL, action_factors, leaves
from reinforce.envs.twins import find_dynamics
from reinforce.errors import InputError

# policy(observations, masks=None) gives `distributions.parameters` for a list of observations.
PolicyFunction = Callable[..., np.ndarray]


@dataclass(frozen=True, eq=False)
class Task:
    settings: EnvSettings
    env: Any  # unwrapped; asked for its optional attributes, never stepped
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    factors: np.ndarray
    max_steps: int
    capped: bool  # it has no time limit of its own, so max_steps is ours
    solved_above: float | None
    masked: bool
    two_seats: bool
    dynamics: Dynamics | None

    @property
    def observation_size(self) -> int:
        return gym.spaces.flatdim(self.observation_space)

    @property
    def outputs(self) -> int:
        return int(self.factors["outputs"].sum())

    @property
    def measures(self) -> dict[str, str | None]:
        """The environment's own measures of a policy, each with what is better: 'min', 'max', or None for neither."""
        return dict(getattr(self.env, "measures", {})) if hasattr(self.env, "measure") else {}


_TASKS: dict[bytes, tuple[Any, Task]] = {}


def inspect(settings: EnvSettings) -> Task:
    key, spec = pickle.dumps(settings), find_spec(settings.id)
    if key not in _TASKS or _TASKS[key][0] is not spec:  # a notebook may register an id again
        with ExitStack() as cleanup:
            env = make_env(settings)
            cleanup.callback(env.close)
            task = _inspect(settings, spec, env)
            if task.measures:  # which it may need its resources to take
                weakref.finalize(task, cleanup.pop_all().close)
        _TASKS[key] = spec, task
    return _TASKS[key][1]


def _inspect(settings: EnvSettings, spec: gym.envs.registration.EnvSpec, env: gym.Env[Any, Any]) -> Task:
    factors = action_factors(env.action_space)
    if not list(leaves(env.observation_space, "observation")) or not len(factors):
        raise InputError(f"env={settings.id} has an empty observation or action space.")
    observation, info = env.reset(seed=0)
    size = np.asarray(gym.spaces.flatten(env.observation_space, observation)).size
    if size != gym.spaces.flatdim(env.observation_space):
        raise InputError(
            f"env={settings.id} returned {size} numbers for the observation space {env.observation_space}."
        )
    if "action_mask" in info and (factors["kind"] != CATEGORICAL).any():
        raise InputError(f"env={settings.id} gives an action_mask, which needs Discrete or MultiDiscrete actions.")
    spaces, own = (env.observation_space, env.action_space), env.unwrapped
    if hasattr(own, "measure") and spaces != (own.observation_space, own.action_space):
        raise InputError(
            f"env={settings.id} measures a policy in its own spaces, which a wrapper has changed. Remove that wrapper."
        )
    if settings.kwargs.get("map_name", "") is None and not settings.kwargs.get("desc") and "FrozenLake" in spec.id:
        raise InputError("env.kwargs.map_name=null would give each run another map. Give one as env.kwargs.desc.")
    max_steps = time_limit(settings, spec)
    is_as_registered = not settings.kwargs and not settings.wrappers
    keeps_its_threshold = is_as_registered and settings.max_steps in (None, spec.max_episode_steps)
    threshold = spec.reward_threshold if keeps_its_threshold else None
    return Task(
        settings,
        env.unwrapped,
        env.observation_space,
        env.action_space,
        factors,
        max_steps,
        capped=not settings.max_steps and not spec.max_episode_steps,
        solved_above=threshold if settings.solved_above is None else settings.solved_above,
        masked="action_mask" in info,
        two_seats="seat" in info,
        dynamics=find_dynamics(settings, spec, env.unwrapped),
    )
