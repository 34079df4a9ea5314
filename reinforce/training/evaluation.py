"""Plays finished policies, and the random one, without learning."""

import numpy as np

from reinforce.compiled.streams import Purpose
from reinforce.config.settings import Settings
from reinforce.envs.spaces import GAUSSIAN, UNIFORM, is_bounded
from reinforce.envs.task import Task
from reinforce.errors import RunFailure
from reinforce.policies.policy import Policy
from reinforce.rollouts.engines import rollout_type
from reinforce.rollouts.quota import UNLIMITED, Quota, Quotas
from reinforce.state import (
    COUNTERS,
    DIVERGED,
    PLAYED_EPISODES,
    SEED,
    Layout,
    State,
)
from reinforce.training.measures import measure

_LANES = 16  # episodes in play at once, which share the cost of a policy call on the Gymnasium path
_BUFFER_BYTES = 2**29
_RANDOM_EPISODES, _RANDOM_STEPS = 1000, 20_000


def acting_copies(policy: Policy, state: State, run: int, count: int) -> State:
    """A state of `count` runs that each have this run's seed and policy, and have played nothing."""
    copies = Layout([*COUNTERS, *policy.acting_fields]).new(count)
    for field in (SEED, *policy.acting_fields):
        copies[field][:] = state[field][run]
    return copies


def play(
    policy: Policy, state: State, episodes: int, purpose: Purpose, *, greedy: bool, twins: bool = True
) -> np.ndarray:
    """[runs, episodes]: the returns of each run's episodes; NaN where its policy diverges."""
    rollout = rollout_type(policy, twins=twins)(policy, Quota(episodes=1), purpose, greedy=greedy)
    lanes = max(1, min(_LANES, episodes, _BUFFER_BYTES // rollout.bytes_per_run))
    returns = np.full((len(state[SEED]), episodes), np.nan)
    for run in range(len(returns)):
        copies = acting_copies(policy, state, run, lanes)
        for start in range(0, episodes, lanes):
            numbers = np.arange(start, start + lanes)  # of the episodes that the copies play now
            copies[PLAYED_EPISODES][:] = numbers
            copies[DIVERGED][:] = False
            quotas = Quotas(np.where(numbers < episodes, 1, 0), np.full(lanes, UNLIMITED))
            try:
                played = rollout.collect(copies, quotas)
            except RunFailure as failure:
                raise RunFailure(str(failure), run) from None
            finished = numbers[np.diff(played.run_episodes) > 0]
            returns[run, finished] = played.returns()
    return returns


def play_randomly(task: Task, run: Settings | None = None) -> tuple[np.ndarray, dict[str, float]]:
    """The returns of uniformly random legal actions, and the environment's own measures of that policy.

    An environment that is not compiled may be slow, so it is played for about as long as the `run` at most.
    """
    most_episodes, most_steps = _RANDOM_EPISODES, _RANDOM_STEPS
    if run and task.dynamics is None:
        most_episodes = min(most_episodes, run.episodes or UNLIMITED)
        most_steps = min(most_steps, run.steps or UNLIMITED)
    policy = Policy(Settings.of({"policy": "linear", "policy.init": "zeros", "policy.spread": 1}), task)
    is_bounded_real = (policy.factors["kind"] == GAUSSIAN) & is_bounded(policy.factors)
    policy.factors["kind"][is_bounded_real] = UNIFORM
    state = Layout([*COUNTERS, *policy.fields]).new(1)
    policy.init(state)
    rollout = rollout_type(policy)(policy, Quota(episodes=10), Purpose.EVALUATION)
    returns, steps = [], 0
    while state[PLAYED_EPISODES][0] < most_episodes and steps < most_steps:
        played = rollout.collect(state, Quotas(np.array([10]), np.array([most_steps - steps])))
        returns.append(played.returns())
        steps += len(played.rewards)
        state[PLAYED_EPISODES] += len(played.terminated)
    measures = dict(zip(task.measures, measure(policy, state, 0), strict=True)) if task.measures else {}
    return np.concatenate(returns), measures
