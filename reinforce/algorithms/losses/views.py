"""Turns the arrays of a minibatch into what a loss is given: one run's tensors, or every run's, packed."""

from typing import Any, Protocol

import numpy as np
import torch

from reinforce.algorithms.losses.experience import Minibatch
from reinforce.algorithms.losses.packed import Packed, PackedDistribution, PackedIndex, Segments, padded_runs


class View(Protocol):
    rows: slice  # those of the minibatch that it shows

    def tensor(self, by_step: np.ndarray) -> torch.Tensor:
        """A copy of those rows."""

    def steps(self, tensor: torch.Tensor) -> Any:
        """Such a tensor, as the loss is given it."""

    def episode_index(self, tensor: torch.Tensor) -> Any:
        """As `steps`, for a tensor that indexes what `episodes` gives."""

    def distribution(self, distribution: Any) -> Any:
        """As `steps`, for a distribution with a batch entry for each step."""

    def episodes(self, by_episode: np.ndarray) -> Any:
        """An array with a row for each episode of the population, as the loss is given it."""

    def number(self, by_run: np.ndarray) -> Any:
        """An array with a number for each run, as the loss is given it."""


def _dtype(array: np.ndarray) -> Any:
    return np.float32 if array.dtype == np.float64 else array.dtype


class OneRun:
    def __init__(self, minibatch: Minibatch, run: int) -> None:
        self._run = run
        self.rows = slice(*minibatch.offsets[run : run + 2])
        self._episodes = slice(*minibatch.experience.episodes.run_episodes[run : run + 2])

    def tensor(self, by_step: np.ndarray) -> torch.Tensor:
        return self._copy(by_step[self.rows])

    def steps(self, tensor: Any) -> Any:
        return tensor

    episode_index = distribution = steps

    def episodes(self, by_episode: np.ndarray) -> torch.Tensor:
        return self._copy(by_episode[self._episodes])

    def number(self, by_run: np.ndarray) -> Any:
        return by_run[self._run].item()

    def _copy(self, array: np.ndarray) -> torch.Tensor:
        """In torch's own memory, whose alignment is the same for every run. That affects rounding."""
        return torch.from_numpy(array.astype(_dtype(array), copy=False)).clone()


class AllRuns:
    """Shows all the runs that have rows in the minibatch."""

    def __init__(self, minibatch: Minibatch) -> None:
        steps, episodes = np.diff(minibatch.offsets), np.diff(minibatch.experience.episodes.run_episodes)
        self.runs = np.flatnonzero(steps)
        self.rows = slice(0, minibatch.offsets[-1])
        self._steps, self._episodes = Segments(steps[self.runs]), Segments(episodes[self.runs])
        self._takes_part = (steps > 0).repeat(episodes)

    def tensor(self, by_step: np.ndarray) -> torch.Tensor:
        return self._steps.pad(by_step, _dtype(by_step))

    def steps(self, tensor: torch.Tensor) -> Packed:
        return Packed(tensor, self._steps)

    def episode_index(self, tensor: torch.Tensor) -> Packed:
        return PackedIndex(tensor, self._steps, into=self._episodes)

    def distribution(self, distribution: Any) -> PackedDistribution:
        return PackedDistribution(distribution, self._steps)

    def episodes(self, by_episode: np.ndarray) -> Packed:
        return Packed(self._episodes.pad(by_episode[self._takes_part], _dtype(by_episode)), self._episodes)

    def number(self, by_run: np.ndarray) -> Packed:
        return Packed(padded_runs(by_run[self.runs]))
