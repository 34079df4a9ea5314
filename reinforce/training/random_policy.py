"""Plays the uniformly random policy, whose scores are the reference for trained ones."""

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from reinforce.compiled.streams import Purpose
from reinforce.config.settings import Settings
from reinforce.envs.observations import row_type
from reinforce.envs.spaces import GAUSSIAN, UNIFORM, is_bounded
from reinforce.envs.task import Task
from reinforce.errors import RunFailure
from reinforce.policies.network import Mlp
from reinforce.policies.policy import Policy
from reinforce.rollouts.engines import rollout_type
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import UNLIMITED, Quota, Quotas
from reinforce.state import COUNTERS, DIVERGED, PLAYED_EPISODES, SEED, Layout, State
from reinforce.training.evaluation import info_values, new_instances
from reinforce.training.measures import measure

_RANDOM_EPISODES, _RANDOM_STEPS = 1000, 20_000
_RANDOM_BATCH = 10  # episodes; the random policy plays a multiple of this


def random_returns(task: Task, run: Settings, seed: int = 0, share: float = 1.0) -> Iterator[np.ndarray]:
    """The returns of the random policy, a few at a time."""
    for played, _ in _random_play(task, run, seed, share):
        yield played.returns()


def random_info(task: Task, name: str, run: Settings, seed: int = 0, share: float = 1.0) -> Iterator[np.ndarray]:
    """This number in `info`, from those of the random policy's episodes that end with it."""
    for _, infos in _random_play(task, run, seed, share):
        values = info_values(infos, name)
        yield values[~np.isnan(values)]


def random_info_names(task: Task, wanted: str, run: Settings) -> Iterator[list[str]]:
    """The names of the numbers in `info` at the end of each random episode, up to the first that has `wanted`."""
    for _, infos in _random_play(task, run, seed=0, share=1.0):
        yield [name for numbers in infos for name in numbers]
        if any(wanted in numbers for numbers in infos):
            return


def _random_play(
    task: Task, run: Settings, seed: int, share: float
) -> Iterator[tuple[Episodes, Sequence[dict[str, float]]]]:
    """Episodes of uniformly random legal actions, with their `infos`, until there are enough or the environment fails.

    An environment that is not compiled may be slow, so it is played for about this `share` of the `run` at most.
    """
    most_episodes, most_steps, batch = _RANDOM_EPISODES, _RANDOM_STEPS, _RANDOM_BATCH
    if not task.compiled_as:
        whole_run = math.ceil(min(most_episodes, run.episodes or UNLIMITED) / _RANDOM_BATCH) * _RANDOM_BATCH
        most_episodes = math.ceil(share * whole_run)
        most_steps = math.ceil(share * min(most_steps, run.steps or UNLIMITED))
        batch = 1  # its observations may be large
    policy, state = _random_policy(task)
    if run.policy.name == "cnn" and not task.compiled_as:
        policy.network = _ZeroNetwork(task)
    state[SEED][:] = seed
    rollout = rollout_type(policy)(policy, Quota(episodes=batch), Purpose.EVALUATION)
    with new_instances(task, [seed]) as instances, contextlib.suppress(RunFailure):
        while state[PLAYED_EPISODES][0] < most_episodes and most_steps > 0:
            played = rollout.collect(state, Quotas(np.array([batch]), np.array([most_steps])), instances)
            if state[DIVERGED][0]:
                return
            yield played, rollout.infos
            most_steps -= len(played.rewards)
            state[PLAYED_EPISODES] += len(played.terminated)


def random_measure(task: Task, name: str, seed: int = 0) -> Iterator[np.ndarray]:
    """The environment's own measure of the random policy; nothing if it fails."""
    policy, state = _random_policy(task)
    with new_instances(task, [seed]) as (instance,):
        values = dict(zip(task.measures, measure(policy, state, 0, instance), strict=True))
    if not instance.failure:
        yield np.array([values[name]])


def _random_policy(task: Task) -> tuple[Policy, State]:
    policy = Policy(Settings.of({"policy": "linear", "policy.init": "zeros", "policy.spread": 1}), task)
    is_bounded_real = (policy.factors["kind"] == GAUSSIAN) & is_bounded(policy.factors)
    policy.factors["kind"][is_bounded_real] = UNIFORM
    state = Layout([*COUNTERS, *policy.fields]).new(1)
    policy.init(state)
    return policy, state


class _ZeroNetwork(Mlp):
    """Gives the random policy's outputs, which are all 0, without reading each picture or storing it as floats."""

    def __init__(self, task: Task) -> None:
        super().__init__((1, task.outputs))
        self.row_type = row_type(task.observation_space)

    def forward(self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return np.zeros((len(inputs), self.sizes[-1]), np.float32)
