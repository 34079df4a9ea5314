"""State as a value: named arrays whose first axis is the run."""

import math
from collections.abc import Sequence

import numpy as np

Arrays = dict[str, np.ndarray]
State = Arrays

_CACHE_LINE = 64


def aligned_empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, where vector loads cost half as much."""
    size = 4 * math.prod(shape)
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % _CACHE_LINE
    return memory[skip : skip + size].view(np.float32).reshape(shape)


def aligned_zeros(*shape: int) -> np.ndarray:
    zeros = aligned_empty(*shape)
    zeros.fill(0)
    return zeros


def select(state: State, runs: slice | np.ndarray) -> State:
    return {name: array[runs] for name, array in state.items()}


def join(states: Sequence[State]) -> State:
    """A new state that holds a copy of the runs of all these."""
    joined = {}
    runs = sum(len(state["seed"]) for state in states)
    for name, first in states[0].items():
        out = aligned_empty(runs, *first.shape[1:]) if first.dtype == np.float32 else None
        joined[name] = np.concatenate([state[name] for state in states], out=out)
    return joined
