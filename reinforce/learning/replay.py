"""Each run's most recent steps, to learn from again."""

from typing import NamedTuple

import numpy as np

from reinforce.arrays import State
from reinforce.compiled.jit import kernel
from reinforce.compiled.streams import Purpose, open_stream, random_bits
from reinforce.errors import InputError
from reinforce.learning.returns import successors
from reinforce.rollouts.episodes import Episodes

MOST_BYTES = 2**32  # of one run


class Transitions(NamedTuple):
    """float32, one row a step. Observations are not normalised, since the statistics move on."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    continues: np.ndarray  # 0 where the episode ended by itself; 1 elsewhere, also at a time limit
    next_observations: np.ndarray

    @staticmethod
    def of(episodes: Episodes) -> "Transitions":
        rewards = episodes.rewards.astype(np.float32)[:, None]
        continues = successors(np.ones_like(rewards), ~episodes.terminated[:, None], episodes)
        following = successors(episodes.observations, episodes.final_observations, episodes)
        return Transitions(episodes.observations, episodes.actions, rewards, continues, following)


class Replay:
    """`state["replay"]` is a ring for each run, with a step's columns side by side so that it is one fetch."""

    def __init__(self, capacity: int, observation_size: int, action_size: int) -> None:
        self._capacity, self._widths = capacity, (observation_size, action_size, 1, 1, observation_size)
        self._stream = np.zeros(1, np.uint64)
        step_bytes = 4 * sum(self._widths)
        if capacity * step_bytes > MOST_BYTES:
            raise InputError(
                f"algorithm.replay_size={capacity} needs {capacity * step_bytes / 2**30:,.1f} GiB a run, and the limit "
                f"is {MOST_BYTES // 2**30} GiB. Set it to {MOST_BYTES // step_bytes} or less."
            )

    def init(self, runs: int) -> State:
        return {
            "replay": np.zeros((runs, self._capacity, sum(self._widths)), np.float32),
            "replay.added": np.zeros(runs, np.int64),
            "replay.draws": np.zeros(runs, np.int64),
        }

    def add(self, state: State, steps: Transitions, offsets: np.ndarray) -> None:
        _add(state["replay"], state["replay.added"], np.concatenate(steps, axis=1), offsets)

    def sample(self, state: State, offsets: np.ndarray) -> Transitions:
        """As many of each run's steps as `offsets` gives it rows, drawn uniformly with replacement."""
        columns = tuple(np.empty((offsets[-1], width), np.float32) for width in self._widths)
        _sample(
            state["replay"], state["replay.added"], state["replay.draws"], state["seed"], offsets, self._stream, columns
        )
        return Transitions(*columns)


@kernel
def _add(rings: np.ndarray, added: np.ndarray, rows: np.ndarray, offsets: np.ndarray) -> None:
    for run in range(len(rings)):
        for t in range(offsets[run], offsets[run + 1]):
            for j in range(rows.shape[1]):
                rings[run, added[run] % rings.shape[1], j] = rows[t, j]
            added[run] += 1


@kernel
def _sample(
    rings: np.ndarray,
    added: np.ndarray,
    draws: np.ndarray,
    seeds: np.ndarray,
    offsets: np.ndarray,
    stream: np.ndarray,
    columns: tuple[np.ndarray, ...],
) -> None:
    for run in range(len(rings)):
        if offsets[run] == offsets[run + 1]:
            continue
        open_stream(stream, seeds[run], Purpose.MINIBATCHES.value, draws[run])
        draws[run] += 1
        held = min(added[run], rings.shape[1])
        for t in range(offsets[run], offsets[run + 1]):
            step, at = rings[run, random_bits(stream) % held], 0
            for column in columns:
                for j in range(column.shape[1]):
                    column[t, j] = step[at + j]
                at += column.shape[1]
