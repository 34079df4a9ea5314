"""Plays finished policies, without learning."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from reinforce.compiled.streams import Purpose
from reinforce.envs.instance import Instance
from reinforce.envs.task import Task
from reinforce.errors import RunFailure
from reinforce.policies.policy import Policy
from reinforce.rollouts.engines import rollout_type
from reinforce.rollouts.quota import UNLIMITED, Quota, Quotas
from reinforce.state import COUNTERS, DIVERGED, PLAYED_EPISODES, SEED, Layout, State

_LANES = 16  # episodes in play at once, which share the cost of a policy call
_BUFFER_BYTES = 2**29


def acting_copies(policy: Policy, state: State, run: int, count: int) -> State:
    """A state of `count` runs that each have this run's seed and policy, and have played nothing."""
    copies = Layout([*COUNTERS, *policy.acting_fields]).new(count)
    for field in (SEED, *policy.acting_fields):
        copies[field][:] = state[field][run]
    return copies


def play(
    policy: Policy,
    state: State,
    instances: Sequence[Instance],
    episodes: int,
    purpose: Purpose,
    *,
    greedy: bool,
    twins: bool = True,
    info: str | None = None,
) -> np.ndarray:
    """[runs, episodes]: the returns of each run's episodes; NaN where its policy diverges or its instance fails.

    With `info`, that number at each episode's end takes the place of the return, and is NaN where it is not given.
    A run plays them one after another on its own instance, unless the environment is known to remember nothing.
    """
    task = policy.task
    rollout = rollout_type(policy, twins=twins)(policy, Quota(episodes=1), purpose, greedy=greedy)
    lanes = max(1, min(_LANES, episodes, _BUFFER_BYTES // rollout.bytes_per_run)) if task.compiled_as else 1
    returns = np.full((len(instances), episodes), np.nan)
    for run, instance in enumerate(instances):
        copies = acting_copies(policy, state, run, lanes)
        with new_instances(task, [instance.seed] * (lanes - 1)) as others:
            for start in range(0, episodes, lanes):
                numbers = np.arange(start, start + lanes)  # of the episodes that the copies play now
                copies[PLAYED_EPISODES][:] = numbers
                copies[DIVERGED][:] = False
                quotas = Quotas(np.where(numbers < episodes, 1, 0), np.full(lanes, UNLIMITED))
                try:
                    played = rollout.collect(copies, quotas, [instance, *others])
                except RunFailure as failure:
                    instance.failure = str(failure)
                instance.failure = next((each.failure for each in (instance, *others) if each.failure), None)
                if instance.failure:
                    break
                finished = numbers[np.diff(played.run_episodes) > 0]
                returns[run, finished] = info_values(rollout.infos, info) if info else played.returns()
    return returns


@contextlib.contextmanager
def new_instances(task: Task, seeds: Sequence[int]) -> Iterator[list[Instance]]:
    instances = [Instance(task, seed, alone=len(seeds) == 1) for seed in seeds]
    try:
        yield instances
    finally:
        for instance in instances:
            instance.close()


def info_values(infos: Sequence[dict[str, float]], name: str) -> np.ndarray:
    """This number at the end of each episode, or NaN where it was not given."""
    return np.array([numbers.get(name, np.nan) for numbers in infos])
