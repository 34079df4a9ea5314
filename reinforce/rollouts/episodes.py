"""A batch of whole episodes from every run of a population, packed end to end with no padding."""

from typing import NamedTuple

import numpy as np


class Episodes(NamedTuple):
    """Run r owns episodes run_episodes[r:r+2] and steps run_steps[r:r+2]; episode e owns steps episode_steps[e:e+2].

    The arrays are reused for the next batch: copy what must last.
    """

    # One row a step.
    observations: np.ndarray  # flattened and not normalised; float32, or bytes for a network that reads bytes
    outputs: np.ndarray  # float32, of the network that acted; -inf where masked
    actions: np.ndarray  # float32, one column a factor
    rewards: np.ndarray  # float64
    terms: np.ndarray  # float64, the reward's terms; no columns unless they were asked for
    seats: np.ndarray  # int8: 1 where the second player of a zero-sum game acted
    # One row an episode.
    terminated: np.ndarray  # bool: it ended by itself, and was not cut by a time limit
    final_observations: np.ndarray
    # Offsets, int64.
    episode_steps: np.ndarray
    run_episodes: np.ndarray
    run_steps: np.ndarray

    @property
    def runs(self) -> int:
        return len(self.run_steps) - 1

    def per_step(self, per_run: np.ndarray) -> np.ndarray:
        """Repeats each run's row for each of its steps."""
        return per_run.repeat(self.run_steps[1:] - self.run_steps[:-1], axis=0)

    def returns(self) -> np.ndarray:
        """Each episode's undiscounted return."""
        return np.add.reduceat(self.rewards, self.episode_steps[:-1])

    def trimmed(self) -> "Episodes":
        """These episodes without the unused rows of their buffer."""
        steps, episodes = self.run_steps[-1], self.run_episodes[-1]
        return Episodes(
            self.observations[:steps],
            self.outputs[:steps],
            self.actions[:steps],
            self.rewards[:steps],
            self.terms[:steps],
            self.seats[:steps],
            self.terminated[:episodes],
            self.final_observations[:episodes],
            self.episode_steps[: episodes + 1],
            self.run_episodes,
            self.run_steps,
        )


class Widths(NamedTuple):
    """The columns of a step."""

    observation: int
    outputs: int
    action: int
    terms: int
    row_type: type[np.generic] = np.float32  # of an observation

    @property
    def step_bytes(self) -> int:
        observation = self.observation * np.dtype(self.row_type).itemsize
        return observation + 4 * (self.outputs + self.action) + 8 * (1 + self.terms) + 1


def allocate(widths: Widths, steps: int, episodes: int, runs: int) -> Episodes:
    """A buffer with room for this much. Rows that are never written cost no memory."""
    return Episodes(
        np.empty((steps, widths.observation), widths.row_type),
        np.empty((steps, widths.outputs), np.float32),
        np.empty((steps, widths.action), np.float32),
        np.empty(steps),
        np.empty((steps, widths.terms)),
        np.zeros(steps, np.int8),
        np.empty(episodes, np.bool_),
        np.empty((episodes, widths.observation), widths.row_type),
        np.zeros(episodes + 1, np.int64),
        np.zeros(runs + 1, np.int64),
        np.zeros(runs + 1, np.int64),
    )


def with_room(buffer: Episodes, widths: Widths, steps: int, kept: int) -> Episodes:
    """A buffer for at least this many steps, which starts with the first `kept` steps of this one."""
    if steps <= len(buffer.rewards):
        return buffer
    larger = allocate(widths, 2 * steps, episodes=0, runs=0)
    for name in ("observations", "outputs", "actions", "terms", "seats"):
        getattr(larger, name)[:kept] = getattr(buffer, name)[:kept]
    return larger
