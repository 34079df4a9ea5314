"""Compiled dynamics: what the compiled rollout steps, and a Gymnasium environment made from them."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from reinforce.compiled.jit import kernel, offer_method
from reinforce.compiled.streams import Purpose, start_episode


class Dynamics(Protocol):
    """A NamedTuple of constants. `new_state` runs in Python; the other methods are compiled, and allocate nothing."""

    def new_state(self) -> np.ndarray: ...

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None: ...

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        """Writes the flat observation and, where actions can be illegal, the mask. Returns the seat to act, 0 or 1."""

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        """Returns the reward and `terminated`. Writes the reward's terms if `terms` has room for them."""


for _method in (Dynamics.reset, Dynamics.observe, Dynamics.step):
    offer_method(_method)


def specialised(function: Callable[..., Any], dynamics: Dynamics | None) -> Callable[..., Any]:
    """`function` as a kernel for these dynamics. A user's are compiled once in each process."""
    return _kernel_for(function, type(dynamics).__module__)


@functools.cache
def _kernel_for(function: Callable[..., Any], module: str) -> Callable[..., Any]:
    return kernel(function, also_depends_on=module)


class CompiledEnv(gym.Env[Any, Any]):
    """An environment whose rules are written once, as Dynamics. Training runs them compiled, without this class."""

    def __init__(
        self,
        dynamics: Dynamics,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        masked: bool = False,
        two_seats: bool = False,
        terms: int = 0,
        render_mode: str | None = None,
    ) -> None:
        self.dynamics, self.render_mode, self.terms = dynamics, render_mode, terms
        self.observation_space, self.action_space = observation_space, action_space
        self.masked = masked
        self.state = dynamics.new_state()
        self._size = gym.spaces.flatdim(observation_space)
        self._choices = gym.spaces.flatdim(action_space) if masked else 0
        self._two_seats = two_seats
        self._stream = np.zeros(1, np.uint64)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        start_episode(self._stream, int(self.np_random.integers(2**63)), Purpose.TRAINING.value, 0)
        observation, _, _, _, info = self._advance(np.empty(0))
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._advance(_numbers(self.action_space, action))

    def _advance(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        flat = np.zeros(self._size, np.float32)
        mask = np.ones(self._choices, np.int8)
        terms = np.zeros(self.terms)
        advance = specialised(_advance, self.dynamics)
        reward, terminated, seat = advance(self.dynamics, self.state, action, terms, self._stream, flat, mask)
        info: dict[str, Any] = {}
        if self.masked:
            info["action_mask"] = mask
        if self.terms > 0:
            info["reward_terms"] = terms
        if self._two_seats:
            info["seat"] = seat
        return gym.spaces.unflatten(self.observation_space, flat), reward, terminated, False, info


def _numbers(space: gym.Space[Any], action: Any) -> np.ndarray:
    """The action as the compiled rollout passes it. It is checked here, since compiled code checks no bounds."""
    if isinstance(space, gym.spaces.Dict):
        return np.concatenate([_numbers(part, action[key]) for key, part in space.items()])
    if isinstance(space, gym.spaces.Tuple):
        return np.concatenate([_numbers(*pair) for pair in zip(space, action, strict=True)])
    if isinstance(space, gym.spaces.Box):
        return np.clip(np.array(action, np.float64).reshape(space.shape), space.low, space.high).ravel()
    if not space.contains(action):
        raise ValueError(f"{action!r} is not in {space}")
    return np.array(action, np.float64).ravel()


def _advance(
    dynamics: Dynamics,
    state: np.ndarray,
    action: np.ndarray,
    terms: np.ndarray,
    stream: np.ndarray,
    observation: np.ndarray,
    mask: np.ndarray,
) -> tuple[float, bool, int]:
    """Steps, or resets when the action is empty; then observes."""
    reward, terminated = 0.0, False
    if len(action):
        reward, terminated = dynamics.step(state, action, terms, stream)
    else:
        dynamics.reset(state, stream)
    return reward, terminated, dynamics.observe(state, observation, mask)
