"""What an environment offers a learner, as plain data. `inspection` finds it out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from reinforce.config.settings import EnvSettings
from reinforce.envs.dynamics import Dynamics
from reinforce.envs.making import Blueprint
from reinforce.envs.twins import twin_of
from reinforce.generators import seeded

# policy(observations, masks=None) gives `distributions.parameters` for a list of observations.
PolicyFunction = Callable[..., np.ndarray]


@dataclass(frozen=True, eq=False)
class Task:
    blueprint: Blueprint
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    factors: np.ndarray
    max_steps: int
    likely_steps: int  # a generous length of an episode, by which memory is planned
    mask_source: str | None
    two_seats: bool
    measures: dict[str, str | None]  # its own, each with what is better: 'min', 'max', or None for neither
    describes: bool  # it has `describe(policy)`
    influence: Any  # of action factors on reward terms, as the environment gave it
    render_modes: tuple[str, ...]
    compiled_as: Literal["twin", "dynamics"] | None  # a twin of Gymnasium's, or the dynamics of a CompiledEnv
    draws_its_problem: bool  # new instances differ, as they do with a random map
    shares_state: str | None  # how its instances affect each other within a process, in words; None if they do not

    @property
    def settings(self) -> EnvSettings:
        return self.blueprint.settings

    @property
    def masked(self) -> bool:
        return self.mask_source is not None

    @property
    def capped(self) -> bool:
        """Whether it has no time limit of its own, so that `max_steps` is ours."""
        return self.blueprint.time_limit is None

    @property
    def observation_size(self) -> int:
        return gym.spaces.flatdim(self.observation_space)

    @cached_property
    def outputs(self) -> int:
        return int(self.factors["outputs"].sum())

    @property
    def solved_above(self) -> float | None:
        """The registered threshold holds only for the registered task."""
        settings, spec = self.settings, self.blueprint.spec
        if settings.solved_above is not None:
            return settings.solved_above
        if settings.kwargs or settings.wrappers or settings.max_steps not in (None, spec.max_episode_steps):
            return None
        return spec.reward_threshold

    @cached_property
    def compiled_env(self) -> Any:
        """The unwrapped environment of a compiled task. All its instances are alike, so one serves every run."""
        with seeded(0):
            return self.blueprint.make(self.max_steps).unwrapped

    @cached_property
    def dynamics(self) -> Dynamics:
        dynamics: Dynamics = twin_of(self.compiled_env) if self.compiled_as == "twin" else self.compiled_env.dynamics
        return dynamics

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("compiled_env", "dynamics")}
