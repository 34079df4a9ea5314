"""Gymnasium's spaces as flat rows of numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from reinforce.errors import InputError

# An action is made of factors, each one number. A factor's kind says how a policy draws it.
CATEGORICAL, BERNOULLI, GAUSSIAN = range(3)
SQUASHED = 3  # a deterministic policy's exploration: tanh(output) plus Gaussian noise, clipped to [-1, 1]
UNIFORM = 4  # the random policy's bounded real action

FACTOR = np.dtype(
    [
        ("kind", np.int64),
        ("first_output", np.int64),  # the first of the network's outputs that describe this factor
        ("outputs", np.int64),  # how many of them do
        ("log_std_at", np.int64),  # the column of a run's weights that holds a real action's log standard deviation
        ("learns_std", np.int64),
        # The environment receives clip(center + scale * action, low, high).
        ("center", np.float64),
        ("scale", np.float64),
        ("low", np.float64),
        ("high", np.float64),
    ]
)

_SUPPORTED = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_MOST_INTEGER_CHOICES = 64  # a wider range of an integer Box is drawn from a Gaussian and rounded
_UNBOUNDED = 1e9  # bounds beyond this, such as the dtype's own, say nothing about scale


def leaves(space: spaces.Space[Any], role: str) -> Iterator[Any]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from leaves(part, role)
    elif isinstance(space, _SUPPORTED):
        yield space
    else:
        raise InputError(
            f"The {role} space holds {space}, which is not an array of fixed size. Box, Discrete, MultiDiscrete and "
            "MultiBinary work, also nested in Dict and Tuple. Convert it with a wrapper (env.wrappers)."
        )


def action_factors(space: spaces.Space[Any]) -> np.ndarray:
    """One FACTOR for each number of an action, in the order of the space's leaves."""
    rows = []
    outputs = gaussians = 0  # of the factors so far
    for leaf in leaves(space, "action"):
        for low, high, is_integer in _ranges(leaf):
            size, center, scale = 1, low, 1.0
            if isinstance(leaf, spaces.MultiBinary):
                kind = BERNOULLI
            elif is_integer and (high - low < _MOST_INTEGER_CHOICES or not isinstance(leaf, spaces.Box)):
                kind, size = CATEGORICAL, int(high - low) + 1
            elif max(-low, high) < _UNBOUNDED:
                kind, center, scale = GAUSSIAN, (low + high) / 2, (high - low) / 2
            else:
                kind, center = GAUSSIAN, min(max(0.0, low + 1), high - 1)
            rows.append((kind, outputs, size, gaussians, False, center, scale, low, high))
            outputs += size
            if kind == GAUSSIAN:
                gaussians += 1
    return np.array(rows, FACTOR)


def is_bounded(factors: np.ndarray) -> np.ndarray:
    return np.maximum(-factors["low"], factors["high"]) < _UNBOUNDED


def _ranges(leaf: Any) -> Iterator[tuple[float, float, bool]]:
    is_integer = leaf.dtype.kind != "f"
    if isinstance(leaf, spaces.Box):
        largest = 2.0**53 if is_integer else float(np.finfo(leaf.dtype).max)  # what survives float64 and the cast
        low, high = (np.clip(bound.astype(np.float64), -largest, largest) for bound in (leaf.low, leaf.high))
    elif isinstance(leaf, spaces.MultiBinary):
        low, high = np.zeros(leaf.shape), np.ones(leaf.shape)
    else:
        low, high = leaf.start, leaf.start + ((leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1)
    return ((float(a), float(b), is_integer) for a, b in zip(np.ravel(low), np.ravel(high), strict=True))
