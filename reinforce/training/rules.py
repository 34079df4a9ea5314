"""Plays a user's rule, a function from an observation to an action, on the episodes that a final policy gets."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from reinforce.compiled.streams import Purpose, start_episode
from reinforce.config.imports import import_named
from reinforce.envs import contract
from reinforce.envs.infos import numbers_in
from reinforce.envs.instance import Instance
from reinforce.envs.task import Task
from reinforce.errors import InputError, ReinforceError, user_traceback
from reinforce.generators import seeded
from reinforce.isolation import pulse
from reinforce.isolation.failures import FAILURES
from reinforce.isolation.supervision import call_isolated, supervisor
from reinforce.training.evaluation import new_instances

Rule = Callable[[Any], Any]


def rule_scores(name: str, task: Task, seed: int, episodes: int, info: str | None = None) -> np.ndarray:
    """Each episode's return, or that number in its last `info`."""
    rule = import_named("reference", name)
    if not callable(rule) or isinstance(rule, type):
        raise InputError(f"reference={name} must name a function that takes an observation and returns an action.")
    if task.two_seats:
        raise InputError(f"reference={name}: in a game of two seats each would play itself, which compares nothing.")
    return call_isolated(f"reference={name}", partial(_play, name, task, seed, episodes, info))


def _play(name: str, task: Task, seed: int, episodes: int, info: str | None) -> np.ndarray:
    rule, stream, scores = import_named("reference", name), np.zeros(1, np.uint64), []
    with new_instances(task, [seed]) as (instance,), seeded(seed), pulse.running(seed):
        for episode in range(episodes):
            try:
                reset_seed = start_episode(stream, seed, Purpose.FINAL_EVALUATION.value, episode)
                total, last_info = _episode(rule, instance, reset_seed)
            except _NoAction as error:
                raise InputError(f"reference={name} returned {error}, which is not in {task.action_space}.") from None
            except FAILURES as error:
                if supervisor().in_process:  # for the debugger
                    raise
                raise ReinforceError(f"Playing reference={name} failed:\n{user_traceback(error)}") from None
            scores.append(numbers_in(last_info).get(info, np.nan) if info else total)
    return np.array(scores)


def _episode(rule: Rule, instance: Instance, seed: int) -> tuple[float, dict[str, Any]]:
    observation, _ = instance.reset(seed)
    total = 0.0
    while True:
        pulse.beat()
        action = _checked(rule(observation), instance.task.action_space)
        observation, reward, terminated, truncated, info = instance.env.step(action)
        total += contract.scalar_reward(reward)
        if terminated or truncated:
            return total, info


class _NoAction(Exception):
    pass


def _checked(action: Any, space: gym.Space[Any]) -> Any:
    """Real actions are clipped to their bounds, as a policy's are. A flag or a whole float can be a choice."""
    try:
        if isinstance(space, gym.spaces.Dict):
            return {key: _checked(action[key], part) for key, part in space.items()}
        if isinstance(space, gym.spaces.Tuple):
            return tuple(_checked(each, part) for each, part in zip(action, space, strict=True))
        values = np.asarray(action, float).reshape(space.shape or ())
    except (KeyError, IndexError, TypeError, ValueError):
        raise _NoAction(repr(action)) from None
    is_real = isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating)
    if not np.isfinite(values).all() or (not is_real and (values % 1).any()):
        raise _NoAction(repr(action))
    if isinstance(space, gym.spaces.Box):
        return np.clip(values, space.low, space.high).astype(space.dtype)
    choice = int(values) if isinstance(space, gym.spaces.Discrete) else values.astype(space.dtype)
    if not space.contains(choice):
        raise _NoAction(repr(action))
    return choice
