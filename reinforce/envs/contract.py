"""Checks of what an environment returns. Each failure names the rule that was broken, and the fix."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from reinforce.errors import ContractError

SHIMMY = (
    "For an environment of the old `gym` package, wrap it in Shimmy's GymV21CompatibilityV0 or GymV26CompatibilityV0."
)
BAD_OBSERVATION = "returned an observation that is not finite."
BAD_REWARD = "returned a reward that is not finite after a legal action."
EMPTY_MASK = "gave an action_mask that allows no action."


class Checked(gym.Wrapper[Any, Any, Any, Any]):
    """Lies below Gymnasium's wrappers while an environment is inspected, since their errors would hide the cause."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        try:
            inspect.signature(self.env.reset).bind(seed=seed, options=options)
        except TypeError as error:
            raise ContractError(
                f"has a `reset` that cannot be called as Gymnasium does ({error}). "
                f"Define it as `def reset(self, *, seed=None, options=None)`. {SHIMMY}"
            ) from None
        result = self.env.reset(seed=seed, options=options)
        if not isinstance(result, tuple | list) or len(result) != 2 or not isinstance(result[1], Mapping | None):
            raise ContractError(f"returned no pair from `reset`. End it with `return observation, {{}}`. {SHIMMY}")
        _check_info(result[1], "reset")
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if not isinstance(result, tuple | list) or len(result) != 5:
            got = f"{len(result)} values" if isinstance(result, tuple | list) else type(result).__name__
            raise ContractError(
                f"returned {got} from `step`. Return `observation, reward, terminated, truncated, info`. {SHIMMY}"
            )
        _check_info(result[4], "step")
        return result


def accepts(method: Any, *arguments: Any) -> bool:
    """Whether it could be called with these. A method that merely has one of our names may not."""
    try:
        inspect.signature(method).bind(*arguments)
    except (TypeError, ValueError):
        return False
    return True


def scalar_reward(reward: Any) -> float:
    if not isinstance(reward, float | int | np.number):
        if reward is None or isinstance(reward, str):
            raise ContractError(f"returned the reward {reward!r}, where a number is needed.")
        if np.asarray(reward).size != 1:
            raise ContractError(f"returned a reward of {np.asarray(reward).size} numbers, where one is needed.")
        reward = np.ravel(reward)[0]
    if not math.isfinite(reward):
        raise ContractError(BAD_REWARD)
    return float(reward)


def reward_terms(info: Mapping[str, Any], reward: Any, count: int) -> np.ndarray:
    if "reward_terms" not in info:
        raise ContractError("has `influence`, but gave no info['reward_terms'], which baseline=factored needs.")
    terms = np.asarray(info["reward_terms"], np.float64)
    if terms.shape != (count,):
        raise ContractError(f"gave {terms.size} reward_terms, but its influence matrix has {count} columns.")
    if not abs(terms.sum() - scalar_reward(reward)) <= 1e-4 * (1 + np.abs(terms).sum()) < math.inf:
        raise ContractError(f"gave reward_terms that add up to {terms.sum()}, and not to the reward {reward}.")
    return terms


def seat(info: Mapping[str, Any]) -> int:
    if info.get("seat") not in (0, 1):
        raise ContractError(
            f"gave the seat {info.get('seat')!r}, but a zero-sum game gives 0 or 1 at every step. "
            "If it is no such game, give info['seat'] another name."
        )
    return int(info["seat"])


def _check_info(info: Any, method: str) -> None:
    if not isinstance(info, Mapping):
        raise ContractError(f"returned {type(info).__name__} as the info of `{method}`. Return a dict, such as {{}}.")
