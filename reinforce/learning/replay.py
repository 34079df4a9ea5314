"""Each run's most recent steps, to learn from again."""

from typing import NamedTuple

import numpy as np

from reinforce.compiled.jit import kernel
from reinforce.compiled.streams import Purpose, open_stream, random_bits
from reinforce.errors import InputError
from reinforce.learning.returns import successors
from reinforce.rollouts.episodes import Episodes
from reinforce.state import (
    SEED,
    Field,
    State,
)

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
        next_observations = successors(episodes.observations, episodes.final_observations, episodes)
        return Transitions(episodes.observations, episodes.actions, rewards, continues, next_observations)


class Replay:
    """A ring buffer for each run. A step's columns lie side by side, so that sampling it reads one place in memory."""

    def __init__(self, capacity: int, observation_size: int, action_size: int) -> None:
        self._widths = (observation_size, action_size, 1, 1, observation_size)
        self._stream = np.zeros(1, np.uint64)
        step_bytes = 4 * sum(self._widths)
        if capacity * step_bytes > MOST_BYTES:
            raise InputError(
                f"algorithm.replay_size={capacity} needs {capacity * step_bytes / 2**30:,.1f} GiB a run, and the limit "
                f"is {MOST_BYTES // 2**30} GiB. Set it to {MOST_BYTES // step_bytes} or less."
            )
        self._buffer = Field("replay", (capacity, sum(self._widths)), np.float32)
        self.added = Field("replay.added", dtype=np.int64)  # steps so far, including those since overwritten
        self._draws = Field("replay.draws", dtype=np.int64)  # minibatches so far; each has its own random stream
        self.fields = (self._buffer, self.added, self._draws)

    def add(self, state: State, steps: Transitions, offsets: np.ndarray) -> None:
        _add(state[self._buffer], state[self.added], np.concatenate(steps, axis=1), offsets)

    def sample(self, state: State, offsets: np.ndarray) -> Transitions:
        """As many of each run's steps as `offsets` gives it rows, drawn uniformly with replacement."""
        columns = tuple(np.empty((offsets[-1], width), np.float32) for width in self._widths)
        _sample(state[self._buffer], state[self.added], state[self._draws], state[SEED], offsets, self._stream, columns)
        return Transitions(*columns)


@kernel
def _add(buffers: np.ndarray, added: np.ndarray, rows: np.ndarray, offsets: np.ndarray) -> None:
    for run in range(len(buffers)):
        for t in range(offsets[run], offsets[run + 1]):
            for j in range(rows.shape[1]):
                buffers[run, added[run] % buffers.shape[1], j] = rows[t, j]
            added[run] += 1


@kernel
def _sample(
    buffers: np.ndarray,
    added: np.ndarray,
    draws: np.ndarray,
    seeds: np.ndarray,
    offsets: np.ndarray,
    stream: np.ndarray,
    columns: tuple[np.ndarray, ...],
) -> None:
    for run in range(len(buffers)):
        if offsets[run] == offsets[run + 1]:
            continue
        open_stream(stream, seeds[run], Purpose.MINIBATCHES.value, draws[run])
        draws[run] += 1
        held = min(added[run], buffers.shape[1])
        for t in range(offsets[run], offsets[run + 1]):
            step = buffers[run, random_bits(stream) % held]
            at = 0
            for column in columns:
                for j in range(column.shape[1]):
                    column[t, j] = step[at + j]
                at += column.shape[1]
