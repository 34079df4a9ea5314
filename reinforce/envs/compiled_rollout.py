"""Plays episodes with policy and dynamics in one compiled loop."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reinforce.arrays import State
from reinforce.compiled.jit import inlined
from reinforce.compiled.simd import view
from reinforce.compiled.streams import open_stream
from reinforce.distributions import sample, to_environment
from reinforce.envs.acting import BAD_OBSERVATION, BAD_REWARD, COMPLAINTS, EMPTY_MASK, all_finite, allows_an_action
from reinforce.envs.dynamics import CompiledEnv, Dynamics, specialised
from reinforce.envs.rollout import Rollout
from reinforce.episodes import Episodes, Quota
from reinforce.errors import RunFailure
from reinforce.normalization import standardise
from reinforce.policies.dense import forward_rows
from reinforce.policies.network import Mlp


class _Table(NamedTuple):
    """The constants and scratch arrays of the loop."""

    layers: np.ndarray
    factors: np.ndarray
    copies: int
    max_steps: int
    purpose: int
    greedy: bool
    checked: bool  # a twin writes all that it is given, and its observations are always finite
    scratch: np.ndarray
    state: np.ndarray
    stream: np.ndarray
    mask: np.ndarray
    inputs: np.ndarray
    cumulative: np.ndarray
    command: np.ndarray


class CompiledRollout(Rollout):
    def collect(self, state: State, quota: Quota) -> Episodes:
        dynamics, out = self.task.dynamics, self.buffer(len(quota.steps))
        fault, run = specialised(_play, dynamics)(
            dynamics,
            self._table,
            state["policy"],
            state["observation.mean"],
            state["observation.scale"],
            state["seed"],
            state["played.episodes"],
            state["diverged"],
            quota,
            out,
        )
        if fault:
            raise RunFailure(f"The environment {self.task.settings.id} {COMPLAINTS[fault]}.", run)
        return out.trimmed()

    @cached_property
    def _table(self) -> _Table:
        network, task = self.policy.network, self.task
        assert isinstance(network, Mlp) and task.dynamics is not None
        return _Table(
            network.layers,
            self.policy.factors,
            network.copies,
            task.max_steps,
            self.purpose,
            self.greedy,
            isinstance(task.env, CompiledEnv),
            network.scratch,
            task.dynamics.new_state(),
            np.zeros(1, np.uint64),
            np.ones(task.outputs * task.masked, np.int8),
            np.zeros(task.observation_size, np.float32),
            np.zeros(task.outputs, np.float32),
            np.zeros(len(task.factors)),
        )


@inlined
def _clear(observation: np.ndarray, mask: np.ndarray, terms: np.ndarray) -> None:
    """As `CompiledEnv` hands them to the dynamics, so that what these leave unwritten is not another run's."""
    for i in range(len(observation)):
        observation[i] = 0
    for i in range(len(mask)):
        mask[i] = 1
    for i in range(len(terms)):
        terms[i] = 0


def _play(
    dynamics: Dynamics,
    table: _Table,
    weights: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    seeds: np.ndarray,
    played: np.ndarray,
    diverged: np.ndarray,
    quota: Quota,
    out: Episodes,
) -> tuple[int, int]:
    """Fills `out`. Returns the environment's fault, or 0, and the run that met it."""
    state, stream, mask, copies = table.state, table.stream, table.mask, table.copies
    features, scores = len(table.inputs) // copies, out.outputs.shape[1] // copies
    t = episode = 0
    for run in range(len(weights)):
        first_t, first_episode = t, episode
        while not diverged[run] and episode - first_episode < quota.episodes[run] and t - first_t < quota.steps[run]:
            open_stream(stream, seeds[run], table.purpose, played[run] + episode - first_episode)
            dynamics.reset(state, stream)
            time_limit, terminated = t + table.max_steps, False
            while not terminated and t < time_limit:
                inputs, outputs, action = out.observations[t], out.outputs[t], out.actions[t]
                if table.checked:
                    _clear(inputs, mask, out.terms[t])
                out.seats[t] = dynamics.observe(state, inputs, mask)
                if len(mask) and not allows_an_action(table.factors, mask):
                    return EMPTY_MASK, run
                if mean.shape[1]:
                    standardise(mean[run], scale[run], inputs, table.inputs)
                    inputs = table.inputs
                for copy in range(copies):  # one row at a time, which lets the compiler drop the loops over rows
                    x, y = view(inputs, copy * features, 1, features), view(outputs, copy * scores, 1, scores)
                    forward_rows(table.layers, weights[run], x, y, table.scratch)
                if not sample(
                    table.factors, weights[run], outputs, mask, table.greedy, stream, action, table.cumulative
                ):
                    if not all_finite(out.observations[t]):
                        return BAD_OBSERVATION, run
                    diverged[run] = True
                    break
                to_environment(table.factors, action, table.command)
                out.rewards[t], terminated = dynamics.step(state, table.command, out.terms[t], stream)
                if not math.isfinite(out.rewards[t]):
                    return BAD_REWARD, run
                t += 1
            _clear(out.final_observations[episode], mask, table.command[:0])
            dynamics.observe(state, out.final_observations[episode], mask)
            # Checked here in one pass, which costs far less than at each step. Clipping can hide them from `sample`.
            first, width = time_limit - table.max_steps, len(table.inputs)
            seen = view(out.observations, first * width, 1, (t - first) * width)[0]
            if table.checked and not (all_finite(seen) and all_finite(out.final_observations[episode])):
                return BAD_OBSERVATION, run
            out.terminated[episode] = terminated
            episode += 1
            out.episode_steps[episode] = t
        if diverged[run]:
            t, episode = first_t, first_episode
        out.run_steps[run + 1], out.run_episodes[run + 1] = t, episode
    return 0, 0
