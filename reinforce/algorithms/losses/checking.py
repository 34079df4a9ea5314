"""Tries a user's loss on made-up episodes, before anything trains."""

import inspect
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from reinforce.algorithms.losses.calling import MinibatchLoss
from reinforce.algorithms.losses.experience import Experience, Minibatch
from reinforce.algorithms.losses.tracing import Traced
from reinforce.config.settings import Settings
from reinforce.envs.spaces import CATEGORICAL, GAUSSIAN
from reinforce.errors import ContractError, InputError, user_traceback
from reinforce.generators import global_states, seeded
from reinforce.isolation.failures import FAILURES
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Widths, allocate
from reinforce.state import COUNTERS, PROGRESS, Layout, hyperparameter

_RUNS = 2
_GROUP = 4  # episodes of a run, where no key says how many
_MOST_EPISODES = 64


class Findings(NamedTuple):
    records: tuple[str, ...]  # the names of the numbers that it returns
    is_packable: bool  # one call serves all runs


def check(function: Any, settings: Settings, policy: Policy) -> Findings:
    """Refuses a loss that cannot train."""
    name = f"loss={settings.loss.name}"
    try:
        inspect.signature(function).bind("batch", **settings.loss.kwargs)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a function of (batch, **loss.kwargs): {error}.") from None
    episodes = settings.episodes_per_update if "episodes_per_update" in settings.flat else _GROUP
    minibatch = _made_up(settings, policy, _RUNS, min(episodes, _MOST_EPISODES))
    try:
        first, second = (_one_at_a_time(function, settings, minibatch) for _ in range(2))
    except ContractError as error:
        raise InputError(f"{name} {error}") from None
    except FAILURES as error:
        raise InputError(f"{name} failed on a made-up batch:\n{user_traceback(error)}") from error
    if not first.gradients:
        raise InputError(
            f"{name} has no gradient. Compute it from batch.log_prob, batch.entropy or batch.distribution, in torch "
            "and without detach(), item() or no_grad() on the way."
        )
    if not _agree(first, second, tolerance=0):
        raise InputError(
            f"{name} gave two results for one batch. It must hold no memory, since all runs share it. "
            "For a schedule, read batch.progress."
        )
    if episodes == 1 and not _has_gradient(first) and _compares_episodes(function, settings, policy):
        raise InputError(
            f"{name} compares the episodes of an update, and with episodes_per_update=1 its gradient is 0 or not a "
            "number. Set episodes_per_update to 2 or more."
        )
    return Findings(tuple(first.records), _is_packable(function, settings, minibatch))


def _has_gradient(losses: MinibatchLoss) -> bool:
    """Whether the gradient is finite, and not all 0."""
    gradients = losses.gradients.values()
    return any(each.any() for each in gradients) and all(np.isfinite(each).all() for each in gradients)


def _compares_episodes(function: Callable[..., Any], settings: Settings, policy: Policy) -> bool:
    """Whether the same episodes give a gradient in groups, and none one by one."""
    alone, grouped = _made_up(settings, policy, _RUNS * _GROUP, 1), _made_up(settings, policy, _RUNS, _GROUP)
    try:
        losses_alone = _one_at_a_time(function, settings, alone)
        losses_grouped = _one_at_a_time(function, settings, grouped)
    except FAILURES:
        return False
    return _has_gradient(losses_grouped) and not _has_gradient(losses_alone)


def _is_packable(function: Callable[..., Any], settings: Settings, minibatch: Minibatch) -> bool:
    """A run rounds differently on the two paths, so the answer must not depend on which run's numbers are tried."""
    for name in settings.loss.numbers:
        minibatch.experience.state[hyperparameter(f"loss.kwargs.{name}")][:] = np.linspace(0.25, 0.5, _RUNS)
        minibatch.experience.state[hyperparameter(f"loss.is_int.{name}")][:] = False
    traced = Traced(function)
    packed = MinibatchLoss(traced, settings.loss, minibatch)
    try:
        with seeded(0):
            before = _generator_states()
            packed.add_all_runs()
            draws = _generator_states() != before
        apart = _one_at_a_time(traced, settings, minibatch)
        # A loss that asks for a type or catches an error takes another path, which made-up numbers need not reveal.
        has_one_path = all(path == traced.paths[0] for path in traced.paths)
        return not draws and has_one_path and _agree(packed, apart, tolerance=1e-3)
    except FAILURES:
        return False


def _generator_states() -> bytes:
    return pickle.dumps([state.numpy() if hasattr(state, "numpy") else state for state in global_states()])


def _one_at_a_time(function: Callable[..., Any], settings: Settings, minibatch: Minibatch) -> MinibatchLoss:
    losses = MinibatchLoss(function, settings.loss, minibatch)
    with seeded(0):
        for run in range(len(losses.loss)):
            losses.add_run(run)
    return losses


def _agree(a: MinibatchLoss, b: MinibatchLoss, tolerance: float) -> bool:
    """Whether the losses and their gradients agree. The values of records may differ: one may hold the time."""
    if a.gradients.keys() != b.gradients.keys() or a.records.keys() != b.records.keys():
        return False
    pairs = [(a.loss, b.loss), *((a.gradients[name], b.gradients[name]) for name in a.gradients)]
    return all(
        np.allclose(x, y, rtol=0, atol=tolerance * np.abs(y).max(initial=1e-2, where=np.isfinite(y)), equal_nan=True)
        for x, y in pairs
    )


def _made_up(settings: Settings, policy: Policy, runs: int, per_run: int) -> Minibatch:
    """Runs of unequal lengths, whose policy has moved a little since it acted."""
    random, task, factors = np.random.default_rng(0), policy.task, policy.factors
    lengths = 5 + np.arange(runs * per_run) % 7
    steps = int(lengths.sum())
    episodes = allocate(Widths(task.observation_size, task.outputs, len(factors), 0), steps, len(lengths), runs)
    episodes.episode_steps[1:] = lengths.cumsum()
    episodes.run_episodes[:] = per_run * np.arange(runs + 1)
    episodes.run_steps[:] = episodes.episode_steps[episodes.run_episodes]
    episodes.terminated[:] = True
    episodes.seats[:] = np.arange(steps) % 2
    episodes.observations[:] = random.integers(0, 2, episodes.observations.shape)
    episodes.outputs[:] = random.normal(size=episodes.outputs.shape)
    episodes.rewards[:] = random.normal(size=steps)
    choices = random.integers(0, np.where(factors["kind"] == CATEGORICAL, factors["outputs"], 2), (steps, len(factors)))
    episodes.actions[:] = np.where(factors["kind"] == GAUSSIAN, random.normal(size=choices.shape), choices)

    state = Layout([*COUNTERS, *map(hyperparameter, settings.batchable), policy.weights]).new(runs)
    state[PROGRESS][:] = 0.5
    for key, value in settings.batchable.items():
        state[hyperparameter(key)][:] = value
    experience = Experience(policy, state, episodes, advantages=random.normal(size=(steps, 1)))
    old_log_prob = policy.log_probability(state, episodes.outputs, episodes.actions, episodes.run_steps)
    outputs = episodes.outputs + random.normal(0, 0.3, episodes.outputs.shape).astype(np.float32)
    return Minibatch(experience, outputs, episodes.run_steps, old_log_prob=old_log_prob)
