"""The compiled loop that plays episodes, with policy and dynamics in one.

Within an episode each step waits for the last, which leaves much of the CPU idle. So a few runs play at once, each in a
lane, and take every phase of a step in turn.

The loop can run the built-in MLP itself. Or else every run has a lane, and the loop returns at each step, so that its
caller gives the outputs of all of them at once.

Each run writes to its own stretch of the buffer, and the gaps are closed at the end.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from reinforce.compiled.jit import inlined
from reinforce.compiled.simd import copy_row, view
from reinforce.compiled.streams import open_stream
from reinforce.envs.dynamics import Dynamics
from reinforce.envs.masks import allows_an_action
from reinforce.policies.dense import forward_row
from reinforce.policies.distributions import sample, to_environment
from reinforce.policies.normalization import standardise
from reinforce.rollouts.acting import BAD_OBSERVATION, BAD_REWARD, EMPTY_MASK, all_finite
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.packing import rooms
from reinforce.rollouts.quota import Quotas

# Why the loop returns, beside the environment's faults.
NO_ROOM = -1  # a run has filled its stretch
NEEDS_OUTPUTS = -2

# `t` is the row being played, `start` the first of its episode, and `end` where the time limit or the stretch ends it.
# Unsigned indexes need no check for negatives.
LANE = np.dtype([*((name, np.uint64) for name in ("run", "start", "t", "end")), ("playing", np.bool_)], align=True)


class Workspace(NamedTuple):
    """The constants and scratch arrays of the loop."""

    layers: np.ndarray  # none for a network that Python calls
    factors: np.ndarray
    copies: int
    max_steps: int
    purpose: int
    greedy: bool
    checked: bool  # false for a twin, which is trusted to write every entry, and only finite observations
    scratch: np.ndarray
    cumulative: np.ndarray
    # One row a lane. The caller is handed the first rows of `waiting` and `inputs`, and fills as many of `outputs`.
    waiting: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    memory: np.ndarray
    lanes: np.ndarray
    states: np.ndarray
    streams: np.ndarray
    masks: np.ndarray
    commands: np.ndarray


@inlined
def play_lanes(
    dynamics: Dynamics,
    work: Workspace,
    weights: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    seeds: np.ndarray,
    played: np.ndarray,
    diverged: np.ndarray,
    quotas: Quotas,
    out: Episodes,
    answered: int | None,
) -> tuple[int, Any]:
    """Fills `out` as `close_gaps` takes it. Returns the environment's fault, or 0, and the run that met it.

    Or it returns NEEDS_OUTPUTS and for how many lanes, and goes on when it is called with that number as `answered`.
    If the loop runs the MLP itself, that is None, so numba compiles it without those branches, which is faster.
    """
    states, streams, masks, commands = work.states, work.streams, work.masks, work.commands
    runs = len(weights)
    steps, episodes = out.run_steps[1:], out.run_episodes[1:]  # how many each run has played
    step_room, episode_room = rooms(out)
    lanes = work.lanes[:runs]
    next_run = busy_lanes = len(lanes)
    has_outputs = False
    if answered is not None and answered > 0:
        has_outputs = True
        busy_lanes = answered
        for row in range(answered):
            copy_row(work.outputs[row], out.outputs[lanes[work.waiting[row]].t])
    else:
        for i in range(runs):
            steps[i] = episodes[i] = 0
        for i, lane in enumerate(lanes):
            lane.run = i
            lane.playing = False

    while busy_lanes:
        waiting = 0
        for i in range(0 if has_outputs else len(lanes)):  # start an episode if need be; observe; run the network
            lane = lanes[i]
            while not lane.playing and lane.run < runs:
                run = np.int64(lane.run)
                if episodes[run] < quotas.episodes[run] and steps[run] < quotas.steps[run] and not diverged[run]:
                    if steps[run] == step_room:
                        return NO_ROOM, run
                    open_stream(streams[i], seeds[run], work.purpose, played[run] + episodes[run])
                    dynamics.reset(states[i], streams[i])
                    lane.start = lane.t = run * step_room + steps[run]
                    lane.end = run * step_room + min(steps[run] + work.max_steps, step_room)
                    lane.playing = True
                    if answered is not None:
                        for k in range(work.memory.shape[1]):
                            work.memory[i, k] = 0
                else:
                    lane.run = next_run
                    next_run += 1
                    if lane.run >= runs:  # no run is waiting, so this lane is done
                        busy_lanes -= 1
            if lane.playing:
                inputs = out.observations[lane.t]
                if work.checked:
                    _clear(inputs, masks[i], out.terms[lane.t])
                out.seats[lane.t] = dynamics.observe(states[i], inputs, masks[i])
                if masks.shape[1] and not allows_an_action(work.factors, masks[i]):
                    return EMPTY_MASK, np.int64(lane.run)
                if mean.shape[1]:
                    standardise(mean[lane.run], scale[lane.run], inputs, work.inputs[waiting])
                    inputs = work.inputs[waiting]
                if answered is None:
                    _forward(work, weights[lane.run], inputs, out.outputs[lane.t])
                else:
                    copy_row(inputs, work.inputs[waiting])
                    work.waiting[waiting] = i
                    waiting += 1
        if waiting:
            return NEEDS_OUTPUTS, waiting
        has_outputs = False

        for i in range(len(lanes)):  # draw an action
            lane = lanes[i]
            if lane.playing:
                own, outputs, action = weights[lane.run], out.outputs[lane.t], out.actions[lane.t]
                if sample(work.factors, own, outputs, masks[i], work.greedy, streams[i], action, work.cumulative):
                    to_environment(work.factors, action, commands[i])
                elif all_finite(out.observations[lane.t]):
                    diverged[lane.run] = True
                    lane.playing = False
                else:
                    return BAD_OBSERVATION, np.int64(lane.run)

        for i in range(len(lanes)):  # step, and close the episode if it ends
            lane = lanes[i]
            if lane.playing:
                reward, terminated = dynamics.step(states[i], commands[i], out.terms[lane.t], streams[i])
                if not math.isfinite(reward):
                    return BAD_REWARD, np.int64(lane.run)
                out.rewards[lane.t] = reward
                lane.t += np.uint64(1)
                if terminated or lane.t == lane.end:
                    if not terminated and np.int64(lane.t - lane.start) < work.max_steps:
                        return NO_ROOM, np.int64(lane.run)
                    lane.playing = False
                    run = np.int64(lane.run)
                    episode = run * episode_room + episodes[run]
                    last = out.final_observations[episode]
                    _clear(last, masks[i], commands[i, :0])
                    dynamics.observe(states[i], last, masks[i])
                    # The normaliser's clipping can hide an infinite observation from `sample`. Checking the whole
                    # episode here costs far less than checking at each step.
                    seen = view(out.observations[lane.start], 0, 1, np.int64(lane.t - lane.start) * len(last))[0]
                    if work.checked and not (all_finite(seen) and all_finite(last)):
                        return BAD_OBSERVATION, np.int64(lane.run)
                    steps[run] = out.episode_steps[episode + 1] = np.int64(lane.t) - run * step_room
                    out.terminated[episode] = terminated
                    episodes[run] += 1
    return 0, 0


@inlined
def _forward(work: Workspace, weights: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """The network's outputs for one observation. A scorer takes it as `copies` rows, one for each action."""
    features, scores = work.layers[0].inputs, work.layers[len(work.layers) - 1].outputs
    for copy in range(work.copies):
        x, y = view(inputs, copy * features, 1, features), view(outputs, copy * scores, 1, scores)
        forward_row(work.layers, weights, x, y, work.scratch)


@inlined
def _clear(observation: np.ndarray, mask: np.ndarray, terms: np.ndarray) -> None:
    """Resets the arrays as `CompiledEnv` does, so that an entry that the dynamics skip holds no other run's value."""
    for i in range(len(observation)):
        observation[i] = 0
    for i in range(len(mask)):
        mask[i] = 1
    for i in range(len(terms)):
        terms[i] = 0
