"""Deals each run's steps into shuffled minibatches, epoch after epoch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reinforce.compiled.streams import Purpose, generator
from reinforce.learning.hyperparameters import MINIBATCH
from reinforce.state import PLAYED_EPISODES, SEED, State, hyperparameter

_EPOCHS = hyperparameter("algorithm.epochs")


class Epoch(NamedTuple):
    """A run's minibatch k is the rows order[cuts[k, run] : cuts[k + 1, run]], which may be none."""

    order: np.ndarray
    cuts: np.ndarray

    def minibatches(self, stopped: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows of each gradient step, and their offsets by run. A run gets no more once it is marked `stopped`."""
        for starts, counts in zip(self.cuts[:-1], np.diff(self.cuts, axis=0), strict=True):
            places, offsets = _ranges(starts, counts * ~stopped)
            if len(places):
                yield self.order[places], offsets


def epochs(state: State, offsets: np.ndarray, firsts: np.ndarray | None = None) -> Iterator[Epoch]:
    """Each is valid until the next. Given the `firsts` rows of sequences, it shuffles whole sequences.

    A run's rows are cut evenly, so that no small remainder makes a step of its own.
    """
    sizes = np.diff(offsets)
    parts = np.maximum(np.rint(sizes / state[MINIBATCH]), 1).astype(np.int64)
    parts_before = np.minimum(np.arange(parts.max() + 1)[:, None], parts)
    cuts = offsets[:-1] + sizes * parts_before // parts
    played = zip(state[SEED], state[PLAYED_EPISODES], strict=True)
    shufflers = [generator(seed, Purpose.MINIBATCHES, episode) for seed, episode in played]
    units = offsets if firsts is None else firsts.searchsorted(offsets)  # the offsets of what is shuffled
    shuffled = np.arange(units[-1])
    for epoch in range(int(state[_EPOCHS].max())):
        for shuffler, first, end in zip(shufflers, units, units[1:], strict=False):
            shuffler.shuffle(shuffled[first:end])
        order = shuffled
        if firsts is not None:
            order, _ = _ranges(firsts[shuffled], np.diff(firsts, append=offsets[-1])[shuffled])
        yield Epoch(order, cuts * (epoch < state[_EPOCHS]))  # a run that has had all its epochs gets no rows


def _ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These ranges end to end, and their offsets."""
    bounds = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=bounds[1:])
    return np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(counts), bounds
