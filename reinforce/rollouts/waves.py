"""Plays several episodes of one run side by side, so that its MLP reads each weight once for all of them.

A wave holds only episodes that the quota needs however long the earlier ones last. To `play_lanes`, each is a run.
"""

from typing import NamedTuple, Self

import numpy as np

from reinforce.compiled.jit import inlined
from reinforce.compiled.simd import copy_row
from reinforce.envs.dynamics import Dynamics
from reinforce.policies.dense import forward_rows
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.lanes import NEEDS_OUTPUTS, Workspace, play_lanes
from reinforce.rollouts.packing import append_episode
from reinforce.rollouts.quota import Quotas
from reinforce.state import DIVERGED, PLAYED_EPISODES, SEED


class Players(NamedTuple):
    """What `play_lanes` reads of a state, with a row a run."""

    weights: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    seeds: np.ndarray
    played: np.ndarray
    diverged: np.ndarray


class Wave(NamedTuple):
    """The arguments of `play_lanes`, with a row for each episode."""

    work: Workspace
    players: Players  # of the weights, only the log standard deviations
    quotas: Quotas
    out: Episodes

    @classmethod
    def of(cls, policy: Policy, work: Workspace, out: Episodes) -> Self:
        size = len(work.lanes)
        log_std = np.zeros((size, policy.real_actions), np.float32)
        mean, scale = policy.normalizer.mean.new(size), policy.normalizer.scale.new(size)
        players = Players(log_std, mean, scale, SEED.new(size), PLAYED_EPISODES.new(size), DIVERGED.new(size))
        return cls(work, players, Quotas(np.zeros(size, np.int64), np.ones(size, np.int64)), out)


def play_waves(dynamics: Dynamics, wave: Wave, players: Players, quotas: Quotas, out: Episodes) -> bool:
    """Fills `out` as `play_lanes` does. False means that something went wrong, and `play_lanes` must find out what."""
    steps, episodes = out.run_steps[1:], out.run_episodes[1:]  # how many each run has played
    for run in range(len(steps)):
        steps[run] = episodes[run] = 0
        while episodes[run] < quotas.episodes[run] and steps[run] < quotas.steps[run] and not players.diverged[run]:
            needed_for_steps = (quotas.steps[run] - steps[run] - 1) // wave.work.max_steps + 1
            size = min(quotas.episodes[run] - episodes[run], needed_for_steps, len(wave.work.lanes))
            _deal(players, run, episodes[run], size, wave)
            if not _play_wave(dynamics, wave, players.weights[run]):
                return False
            for index in range(size):
                if wave.players.diverged[index] or not append_episode(wave.out, index, out, run):
                    return False
    return True


@inlined
def _deal(players: Players, run: int, first_episode: int, size: int, wave: Wave) -> None:
    for index in range(len(wave.work.lanes)):
        wave.quotas.episodes[index] = 1 if index < size else 0
    for index in range(size):
        copy_row(players.weights[run, : wave.players.weights.shape[1]], wave.players.weights[index])
        copy_row(players.mean[run], wave.players.mean[index])
        copy_row(players.scale[run], wave.players.scale[index])
        wave.players.seeds[index] = players.seeds[run]
        wave.players.played[index] = players.played[run] + first_episode + index
        wave.players.diverged[index] = False


@inlined
def _play_wave(dynamics: Dynamics, wave: Wave, weights: np.ndarray) -> bool:
    work, (log_std, mean, scale, seeds, played, diverged), quotas, out = wave
    waiting = 0
    while True:
        reason, waiting = play_lanes(
            dynamics, work, log_std, mean, scale, seeds, played, diverged, quotas, out, waiting
        )
        if reason != NEEDS_OUTPUTS:
            return reason == 0
        forward_rows(work.layers, weights, work.inputs[:waiting], work.outputs[:waiting], work.scratch)
