"""Named arrays whose first axis is the run, such as a trial's results or the state of runs in training."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from reinforce.compiled import CACHE_LINE

Arrays = dict[str, np.ndarray]
Name = TypeVar("Name", bound=str)


def aligned_empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, where vector loads cost half as much."""
    return _aligned(np.empty(4 * math.prod(shape) + CACHE_LINE, np.uint8), shape)


def aligned_zeros(*shape: int) -> np.ndarray:
    return _aligned(np.zeros(4 * math.prod(shape) + CACHE_LINE, np.uint8), shape)


def _aligned(memory: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    start = -memory.ctypes.data % CACHE_LINE
    end = start + len(memory) - CACHE_LINE
    return memory[start:end].view(np.float32).reshape(shape)


def select(arrays: dict[Name, np.ndarray], runs: slice | np.ndarray) -> dict[Name, np.ndarray]:
    """Some of the runs. A slice gives views, as it does in NumPy."""
    return {name: array[runs] for name, array in arrays.items()}


def join(groups: Sequence[dict[Name, np.ndarray]]) -> dict[Name, np.ndarray]:
    """A copy of the runs of all these groups, in order."""
    joined = {}
    for name, first in groups[0].items():
        parts = [group[name] for group in groups]
        out = aligned_empty(sum(map(len, parts)), *first.shape[1:]) if first.dtype == np.float32 else None
        joined[name] = np.concatenate(parts, out=out)
    return joined


def join_shared(groups: Sequence[Arrays]) -> Arrays:
    """The same, of the arrays that all the groups have."""
    shared = set.intersection(*map(set, groups))
    return join([{name: array for name, array in group.items() if name in shared} for group in groups])
