"""Random streams (SplitMix64). A stream is one uint64 in an array, and a function of (seed, purpose, index) alone.

So a run's numbers depend on no other run, and a checkpoint needs no generator state.
"""

import math
from enum import IntEnum

import numpy as np

from reinforce.compiled.jit import inlined, kernel

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


class Purpose(IntEnum):
    """What a stream is for. Stored results would not replay if one of these numbers changed."""

    POLICY = 1
    VALUE = 2
    TRAINING = 3
    EVALUATION = 4  # episodes whose scores a sweep may use to choose a setting
    FINAL_EVALUATION = 5  # episodes of a saved policy, which no choice depends on
    MINIBATCHES = 6
    LOSS = 7  # seeds the global generators for a user's loss


@inlined
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def open_stream(stream: np.ndarray, seed: int, purpose: int, index: int) -> None:
    bits = _scramble(np.uint64(seed) + _INCREMENT)
    bits = _scramble(bits + np.uint64(purpose) * _INCREMENT)
    stream[0] = _scramble(bits + np.uint64(index) * _INCREMENT)


@inlined
def random_bits(stream: np.ndarray) -> np.int64:
    """53 random bits."""
    stream[0] += _INCREMENT
    return np.int64(_scramble(stream[0]) >> np.uint64(11))


@inlined
def uniform(stream: np.ndarray, low: float, high: float) -> float:
    return low + (high - low) * (float(random_bits(stream)) * 2.0**-53)


@inlined
def normal(stream: np.ndarray) -> float:
    """Marsaglia's polar method."""
    while True:
        x, y = uniform(stream, -1.0, 1.0), uniform(stream, -1.0, 1.0)
        square = x * x + y * y
        if 0.0 < square < 1.0:
            return x * math.sqrt(-2.0 * math.log(square) / square)


@kernel
def start_episode(stream: np.ndarray, seed: int, purpose: int, episode: int) -> int:
    """Opens an episode's stream, and returns the seed for Gymnasium's `reset`."""
    open_stream(stream, seed, purpose, episode)
    return int(random_bits(stream) >> 22)  # 31 bits, as many simulators take no more


def generator(seed: int, purpose: Purpose, index: int = 0) -> np.random.Generator:
    """For draws made in Python."""
    return np.random.default_rng([int(seed), int(purpose), int(index)])
