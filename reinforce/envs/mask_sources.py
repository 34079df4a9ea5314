"""The places where environments offer an action mask. A wrapper copies it to `info["action_mask"]`."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from reinforce.envs.masks import flat_mask
from reinforce.errors import ContractError

KEY = "action_mask"
TURN_OFF = "To train without masks, set env.masks=false."


class MaskInInfo(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], source: str, read: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self._source, self._read = source, read
        self.mask_source: str | None = None  # set once it has supplied a mask, since one in `info` comes first

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        return observation, self._with_mask(observation, info)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not (terminated or truncated):
            info = self._with_mask(observation, info)
        return observation, reward, terminated, truncated, info

    def _with_mask(self, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        if KEY in info:
            return info
        self.mask_source = self._source
        return {**info, KEY: self._read(observation)}  # a copy, as the environment may reuse its own


def with_observation_mask(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """PettingZoo and RLlib put it in the observation as `action_mask`, and Tianshou as `mask` beside `obs`."""
    keys = set(env.observation_space) if isinstance(env.observation_space, gym.spaces.Dict) else set()
    key = KEY if KEY in keys else "mask" if {"obs", "mask"} <= keys else None
    if key is None or env.has_wrapper_attr("mask_source"):
        return env
    return MaskInInfo(env, f"observation[{key!r}]", lambda observation: observation[key])


def with_method_mask(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """sb3-contrib calls a method `action_masks`, on the environment or on a wrapper."""
    if not env.has_wrapper_attr("action_masks") or env.has_wrapper_attr("mask_source"):
        return env
    method = env.get_wrapper_attr("action_masks")
    if not callable(method):
        return MaskInInfo(env, "action_masks", lambda _: env.get_wrapper_attr("action_masks"))
    return MaskInInfo(env, "action_masks()", lambda _: method())


def mask_source(env: gym.Env[Any, Any]) -> str:
    """Of an environment that has just given a mask."""
    supplied = env.get_wrapper_attr("mask_source") if env.has_wrapper_attr("mask_source") else None
    return supplied or f"info[{KEY!r}]"


def read_mask(info: Mapping[str, Any], choices: int) -> np.ndarray:
    if KEY not in info:
        raise ContractError(f"gave an action_mask from `reset`, but none from a later `step`. {TURN_OFF}")
    mask = flat_mask(info[KEY])
    if len(mask) != choices:
        raise ContractError(f"gave an action mask of {len(mask)} entries for {choices} choices. {TURN_OFF}")
    return mask
