"""Steps an environment with random legal actions, before any policy exists for it."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from reinforce.envs import contract, mask_sources
from reinforce.envs.actions import to_actions
from reinforce.envs.observations import flattener
from reinforce.envs.spaces import CATEGORICAL, GAUSSIAN
from reinforce.errors import ContractError
from reinforce.isolation import pulse


class Step(NamedTuple):
    outcome: tuple[bytes, float]  # the observation and the reward, in a form that can be compared
    ended: bool
    info: dict[str, Any]


def random_steps(env: gym.Env[Any, Any], factors: np.ndarray, seed: int, masked: bool) -> Iterator[Step]:
    """Plays episode after episode, without end. Each reset counts as a step."""
    flatten, random = flattener(env.observation_space), np.random.default_rng(seed)
    for episode_seed in itertools.count(1000 * seed):
        observation, info = env.reset(seed=episode_seed)
        reward, ended = 0.0, False
        while True:
            pulse.beat()
            yield Step((flatten(observation).tobytes(), reward), ended, info)
            if ended:
                break
            mask = None
            if masked and mask_sources.has_mask(info):
                mask = mask_sources.read_mask(info, int(factors["outputs"].sum()))
            (action,) = to_actions(env.action_space, _random_command(factors, mask, random))
            observation, given, terminated, truncated, info = env.step(action)
            reward, ended = contract.scalar_reward(given), bool(terminated or truncated)


def _random_command(factors: np.ndarray, mask: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    """[1, factors], in the environment's own units."""
    draws = random.random(len(factors))
    choices = np.where(factors["kind"] == CATEGORICAL, factors["outputs"], 2)
    actions = np.where(factors["kind"] == GAUSSIAN, 2 * draws - 1, np.floor(draws * choices))
    if mask is not None:
        for index, factor in enumerate(factors):
            first = factor["first_output"]
            legal = np.flatnonzero(mask[first : first + factor["outputs"]])
            if not len(legal):
                raise ContractError(contract.EMPTY_MASK)
            actions[index] = legal[int(draws[index] * len(legal))]
    return np.clip(factors["center"] + factors["scale"] * actions, factors["low"], factors["high"])[None]
