"""The state of runs in training: arrays that each part of the engine declares, with the run as their first axis.

A part, such as an optimizer, lists its `Field`s in `fields` and reads them as `state[self.first_moment]`. The trainer
gathers all of them in a `Layout`. Outside the trainer a state is plain `Arrays`, which can be split, joined, pickled
and saved.
"""

import functools
import math
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from reinforce.arrays import Arrays, aligned_zeros
from reinforce.errors import ReinforceError


class Field(str):
    """The name of one array of a state, with the shape, dtype and starting value of one run's part of it.

    It is a string, as a member of a StrEnum is, so that reading it costs an update no more than a dictionary lookup.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    fill: float

    def __new__(cls, name: str, shape: tuple[int, ...] = (), dtype: DTypeLike = np.float64, fill: float = 0) -> Self:
        field = super().__new__(cls, name)
        field.shape = tuple(map(int, shape))
        field.dtype = np.dtype(dtype)
        field.fill = fill
        return field

    def new(self, runs: int) -> np.ndarray:
        shape = (runs, *self.shape)
        array = aligned_zeros(*shape) if self.dtype == np.float32 else np.zeros(shape, self.dtype)
        if self.fill != 0:  # zeros that are never written cost no memory, which matters for a replay buffer
            array.fill(self.fill)
        return array


class Statistic(Field):
    """A running statistic. It is saved with the final policy, so that a later run can start from it."""


# The keys are typed as fields, so mypy refuses a lookup by a bare string.
State = dict[Field, np.ndarray]

SEED = Field("seed", dtype=np.int64)
DIVERGED = Field("diverged", dtype=np.bool_)  # its policy gave a number that is not finite, and it trains no more
PLAYED_EPISODES = Field("played.episodes", dtype=np.int64)
PLAYED_STEPS = Field("played.steps", dtype=np.int64)
PROGRESS = Field("progress")  # the share of its budget that is spent
COUNTERS = (SEED, DIVERGED, PLAYED_EPISODES, PLAYED_STEPS, PROGRESS)  # every run has these, whatever its algorithm


@functools.cache
def hyperparameter(key: str) -> Field:
    """Each run's value of a batchable setting. The trainer adds those that apply, so no part lists them."""
    return Field(key)


class Layout:
    """All the fields of a state."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self.fields = tuple(fields)
        for field in self.fields:
            if self.fields.count(field) > 1:
                raise ReinforceError(f"Two parts of the state declare the array {field!r}. Rename one of them.")

    @property
    def bytes_per_run(self) -> int:
        return sum(math.prod(field.shape) * field.dtype.itemsize for field in self.fields)

    def new(self, runs: int) -> State:
        return {field: field.new(runs) for field in self.fields}

    def checked(self, arrays: Arrays) -> State:
        """The same arrays as a state. Kernels check no bounds, so each must be exactly as it was declared."""
        if missing := [field for field in self.fields if field not in arrays]:
            raise ReinforceError(f"The state of these runs lacks {', '.join(missing)}.")
        if unknown := sorted(arrays.keys() - set(self.fields)):
            raise ReinforceError(
                f"The state of these runs holds {', '.join(unknown)}, which their settings do not use."
            )
        runs = arrays[self.fields[0]].shape[:1]
        for field in self.fields:
            array, shape = arrays[field], (*runs, *field.shape)
            if array.shape != shape or array.dtype != field.dtype:
                raise ReinforceError(
                    f"The state of these runs holds {field} as {array.dtype} {list(array.shape)}, where their "
                    f"settings need {field.dtype} {list(shape)}."
                )
        return {field: arrays[field] for field in self.fields}


def as_arrays(state: State) -> Arrays:
    """The same arrays under plain names."""
    return {str(field): array for field, array in state.items()}
