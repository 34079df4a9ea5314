"""Makes the Gymnasium environment that the settings describe."""

import contextlib
import copy
import dataclasses
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from reinforce.config.imports import STOCK_PACKAGES, import_named
from reinforce.config.settings import EnvSettings
from reinforce.envs.contract import SHIMMY
from reinforce.envs.mask_sources import with_method_mask, with_observation_mask
from reinforce.envs.registry import find_spec
from reinforce.errors import InputError, ReinforceError, user_traceback
from reinforce.isolation.supervision import supervisor

# A saved policy would lack the statistics of these, and returns would change their scale as a run goes.
_NORMALISING_WRAPPERS = {
    gym.wrappers.NormalizeObservation: "normalize_observations=true",
    gym.wrappers.NormalizeReward: "normalize_advantages=true",
}


@dataclass(frozen=True, eq=False)
class Blueprint:
    """All that a process needs to make the environment, even one that is registered elsewhere."""

    settings: EnvSettings
    spec: EnvSpec

    @staticmethod
    def of(settings: EnvSettings) -> "Blueprint":
        if "max_episode_steps" in settings.kwargs:  # `gym.make` would take it, and the task would not know
            raise InputError("Set the time limit with env.max_steps, not with env.kwargs.max_episode_steps.")
        return Blueprint(settings, find_spec(settings.id))

    @property
    def time_limit(self) -> int | None:
        return self.settings.max_steps or self.spec.max_episode_steps

    def makers(self) -> list[Any]:
        """The class or factory, and then the wrappers. This imports their modules, and makes nothing."""
        if source := self.settings.id.rpartition(":")[0]:
            import_named("env", source)
        with self._explained():
            entry_points = [self.spec.entry_point, *(each.entry_point for each in self.spec.additional_wrappers)]
            registered = [load_env_creator(each) if isinstance(each, str) else each for each in entry_points]
        return registered + [import_named("env.wrappers", each["_target_"]) for each in self.settings.wrappers]

    @cached_property
    def is_stock(self) -> bool:
        """Whether it is made of Gymnasium's code and ours alone, with no method replaced."""
        makers = self.makers()
        methods = [held for maker in makers for held in getattr(maker, "__dict__", {}).values() if callable(held)]
        if not all(isinstance(maker, type) for maker in makers):
            return False
        return all(str(getattr(code, "__module__", "")).startswith(STOCK_PACKAGES) for code in makers + methods)

    def make(self, max_steps: int, render_mode: str | None = None, innermost: Any = None) -> gym.Env[Any, Any]:
        """`innermost` is a wrapper that goes directly around the class or factory."""
        arguments = copy.deepcopy(self.settings.kwargs)  # an environment may use up a list that it is given
        if render_mode:
            arguments["render_mode"] = render_mode
        lean = dataclasses.replace(
            self.spec, order_enforce=False, disable_env_checker=True, max_episode_steps=max_steps
        )
        with self._explained():
            env = gym.make(lean, **arguments)
        if innermost:
            time_limit = next(layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit))
            time_limit.env = innermost(time_limit.env)
        if self.settings.masks:
            env = with_observation_mask(env)  # before a wrapper flattens the observation
        for wrapper in self.settings.wrappers:
            env = _wrap(env, **copy.deepcopy(wrapper))
        _refuse_normalising(env)
        if self.settings.masks:
            env = with_method_mask(with_observation_mask(env))
        if self.settings.wrappers:  # a wrapper may ignore the inner limit
            env = gym.wrappers.TimeLimit(env, max_steps)
        return env

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Box2D's, and old ids'
                yield
        except Exception as error:
            if supervisor().in_process:
                raise
            raise InputError(self._explanation(error)) from None

    def _explanation(self, error: Exception) -> str:
        name, cause = self.settings.id, str(error).partition(" was raised from")[0]
        if isinstance(error, gym.error.DependencyNotInstalled):
            extra = next((extra for extra in ("box2d", "mujoco") if extra in str(self.spec.entry_point)), None)
            fix = f'Install it with: pip install "gymnasium[{extra}]"' if extra else cause
            return f"env={name} needs a package that is not installed. {fix}"
        if isinstance(error, ImportError):  # ids that Gymnasium has retired raise this too
            return f"env={name} cannot be made: {cause}"
        if isinstance(error, TypeError) and "gymnasium.Env" in cause:
            return f"env={name} does not give a subclass of gymnasium.Env. {SHIMMY}"
        if missing := re.search(r"missing \d+ required [\w-]+ arguments?: '(\w+)'.*", cause):
            return f"env={name} is {missing[0]}. Give each as in env.kwargs.{missing[1]}=VALUE."
        is_about_arguments = isinstance(error, TypeError | KeyError | ValueError | AssertionError | ReinforceError)
        if self.settings.kwargs and is_about_arguments:
            return f"{name} refused env.kwargs={self.settings.kwargs}: {cause}"
        return f"env={name} cannot be made:\n{user_traceback(error)}"


def layers(env: gym.Env[Any, Any]) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def _wrap(env: gym.Env[Any, Any], /, _target_: str, **arguments: Any) -> gym.Env[Any, Any]:
    wrapper = import_named("env.wrappers", _target_)
    try:
        wrapped = wrapper(env, **arguments)
    except (TypeError, ValueError, AssertionError) as error:
        raise InputError(f"env.wrappers: {_target_} refused this environment or {arguments}: {error}") from error
    if not isinstance(wrapped, gym.Env):
        raise InputError(f"env.wrappers: {_target_} gave {type(wrapped).__name__}, which is no Gymnasium environment.")
    return wrapped


def _refuse_normalising(env: gym.Env[Any, Any]) -> None:
    for layer in layers(env):
        for wrapper, replacement in _NORMALISING_WRAPPERS.items():
            if isinstance(layer, wrapper):
                raise InputError(
                    f"The environment is wrapped in {type(layer).__name__}, whose statistics would be lost from the "
                    f"saved policy and its scores. Use {replacement} instead."
                )
