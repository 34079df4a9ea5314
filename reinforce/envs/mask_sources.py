"""The places where environments offer an action mask. A wrapper copies it to `info["action_mask"]`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from reinforce.envs.contract import accepts
from reinforce.envs.masks import flat_mask
from reinforce.errors import ContractError

KEY = "action_mask"
_PLURAL = "action_masks"  # sb3-contrib's name for a method, which is also accepted in `info`
_ABSENT = object()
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
        if has_mask(info):
            return info
        self.mask_source = self._source
        return {**info, KEY: self._read(observation)}  # a copy, as the environment may reuse its own


def with_observation_mask(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """PettingZoo and RLlib put it in the observation as `action_mask`, and Tianshou as `mask` beside `obs`."""
    if env.has_wrapper_attr("mask_source"):
        return env
    keys = set(env.observation_space) if isinstance(env.observation_space, gym.spaces.Dict) else set()
    if KEY in keys or {"obs", "mask"} <= keys:
        key = KEY if KEY in keys else "mask"
        return MaskInInfo(env, f"observation[{key!r}]", lambda observation: observation[key])
    if isinstance(env, gym.Wrapper) and _has_same_actions(env):  # it may have flattened the observation
        env.env = with_observation_mask(env.env)
    return env


def with_method_mask(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """sb3-contrib calls a method `action_masks`, on the environment or on a wrapper."""
    if env.has_wrapper_attr("mask_source"):
        return env
    layer: Any = env
    while True:
        for name in (_PLURAL, KEY):
            found = inspect.getattr_static(layer, name, _ABSENT)  # a property may raise before the first reset
            if callable(found) and accepts(method := getattr(layer, name)):
                return MaskInInfo(env, f"{name}()", lambda _: method())
            if name == _PLURAL and found is not _ABSENT and not callable(found):  # an attribute or a property
                return MaskInInfo(env, name, lambda _: getattr(layer, name))  # noqa: B023 (the loop ends here)
        if not isinstance(layer, gym.Wrapper):
            return env
        layer = layer.env


def gives_masks(env: gym.Env[Any, Any], info: Mapping[str, Any]) -> bool:
    """Whether the `info` of a reset holds a mask. It refuses a mask that would be misread or missed."""
    if not has_mask(info):
        if isinstance(getattr(env.unwrapped, _PLURAL, None), np.ndarray | list):
            raise ContractError(f"first sets action_masks in `reset`. Set it in `__init__` too. {TURN_OFF}")
        return False
    mask = info[_key_in(info)]
    if isinstance(mask, np.ndarray) and (mask < 0).any():
        raise ContractError(f"gave an action mask below 0. Give 1 for a legal choice, and 0 for the others. {TURN_OFF}")
    return True


def mask_source(env: gym.Env[Any, Any], info: Mapping[str, Any]) -> str:
    """Where the mask in this `info` came from, as the user's code spells it."""
    supplied = env.get_wrapper_attr("mask_source") if env.has_wrapper_attr("mask_source") else None
    return supplied or f"info[{_key_in(info)!r}]"


def has_mask(info: Mapping[str, Any]) -> bool:
    return KEY in info or _PLURAL in info


def read_mask(info: Mapping[str, Any], choices: int) -> np.ndarray:
    if not has_mask(info):
        raise ContractError(f"gave an action_mask from `reset`, but none from a later `step`. {TURN_OFF}")
    given = info[_key_in(info)]
    mask = flat_mask(given)
    if len(mask) != choices:
        size = "a dict as its action mask" if isinstance(given, Mapping) else f"an action mask of {len(mask)} entries"
        raise ContractError(f"gave {size} for {choices} choices. Give an array with an entry for each. {TURN_OFF}")
    return mask


def _key_in(info: Mapping[str, Any]) -> str:
    return KEY if KEY in info else _PLURAL


def _has_same_actions(wrapper: gym.Wrapper[Any, Any, Any, Any]) -> bool:
    return getattr(wrapper, "action_space", None) == getattr(wrapper.env, "action_space", None)
