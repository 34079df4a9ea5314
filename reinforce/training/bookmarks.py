"""Brings a new instance of an environment to where a run left its own, or finds that this cannot be done.

A bookmark holds the actions of the run's last episode, and a fingerprint of that episode and of all that the
environment held after it. A new instance plays the same episode. If the fingerprints agree, the environment remembers
nothing of the episodes before, and the run can go on in it. An object that cannot be looked into may remember anything,
unless the episode replaced it.
"""

from typing import NamedTuple

import numpy as np

from reinforce.compiled.streams import Purpose, start_episode
from reinforce.envs.actions import to_actions
from reinforce.envs.contract import scalar_reward
from reinforce.envs.instance import Instance
from reinforce.envs.observations import flattener, row_type
from reinforce.isolation import pulse
from reinforce.isolation.failures import FAILURES
from reinforce.isolation.fingerprint import fingerprint, sealed_objects
from reinforce.isolation.shared_state import SharedState
from reinforce.policies.distributions import to_environment


class Bookmark(NamedTuple):
    actions: np.ndarray  # float32 [steps, factors]; no steps where the run plays compiled dynamics
    fingerprint: str


def make_bookmark(instance: Instance, shared: SharedState | None) -> Bookmark:
    if instance.last_episode is None:
        return Bookmark(np.empty((0, len(instance.task.factors)), np.float32), _fingerprint(instance, [], shared))
    episodes, run = instance.last_episode
    last = episodes.run_episodes[run + 1] - 1
    steps = slice(episodes.episode_steps[last], episodes.episode_steps[last + 1])
    observations = episodes.observations[steps].astype(row_type(instance.task.observation_space), copy=False)
    played = [observations, episodes.rewards[steps], instance.env]
    return Bookmark(episodes.actions[steps].copy(), _fingerprint(instance, played, shared))


def go_to(bookmark: Bookmark, instance: Instance, played_episodes: int, shared: SharedState | None) -> bool:
    """Returns whether the instance is now as the run's own was."""
    try:
        with pulse.running(pulse.ANY_RUN):  # a hang or a crash here is no failure of the run
            played: list[object] = []
            if len(bookmark.actions):
                sealed = sealed_objects(instance.env)
                played = _replay(instance, bookmark.actions, played_episodes - 1)
                if sealed.keys() & sealed_objects(instance.env):
                    return False
            return _fingerprint(instance, played, shared) == bookmark.fingerprint
    except FAILURES:
        return False


def _replay(instance: Instance, actions: np.ndarray, episode: int) -> list[object]:
    task = instance.task
    flatten = flattener(task.observation_space)
    observations = np.empty((len(actions), task.observation_size), row_type(task.observation_space))
    rewards = np.empty(len(actions))
    factors = task.factors.view(np.recarray)  # Python, unlike numba, has field names only on these
    command = np.empty((1, len(factors)))
    observation, _ = instance.reset(
        start_episode(np.zeros(1, np.uint64), instance.seed, Purpose.TRAINING.value, episode)
    )
    for step, action in enumerate(actions):
        pulse.beat()
        observations[step] = flatten(observation)
        to_environment(factors, action, command[0])
        observation, reward, terminated, truncated, _ = instance.env.step(to_actions(task.action_space, command)[0])
        rewards[step] = scalar_reward(reward)
        if bool(terminated or truncated) != (step == len(actions) - 1):
            return []
    return [observations, rewards, instance.env]


def _fingerprint(instance: Instance, played: list[object], shared: SharedState | None) -> str:
    spare = instance.spare if instance.task.measures else None
    if shared is None:
        return fingerprint([played, spare])
    # Among several runs no shared variable has changed, or they would have been parted.
    changes = shared.changed_variables() if instance.alone else {}
    return fingerprint([played, spare, changes], shared.reach.module_names)
