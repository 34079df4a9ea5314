"""Observations as rows of float32 or of bytes, laid out as `gymnasium.spaces.flatten` does.

That function casts to the space's dtype, which drops fractions, and lets an index of -1 wrap around. These do neither.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from reinforce.envs.spaces import leaves
from reinforce.errors import ContractError

Flattener = Callable[[Any], np.ndarray]


def row_type(space: Any) -> type[np.generic]:
    """The smaller of uint8 and float32 that holds this space's rows."""
    boxes = [leaf for leaf in leaves(space, "observation") if isinstance(leaf, spaces.Box)]
    return np.uint8 if boxes and all(box.dtype in (np.uint8, np.bool_) for box in boxes) else np.float32


def flattener(space: Any, dtype: type[np.generic] = np.float32) -> Flattener:
    if isinstance(space, spaces.Dict):
        return _of_parts(space, dict(space.items()), dtype)
    if isinstance(space, spaces.Tuple):
        return _of_parts(space, dict(enumerate(space)), dtype)
    if isinstance(space, spaces.Discrete):
        return _one_hot(space, [int(space.start)], [int(space.n)], dtype)
    if isinstance(space, spaces.MultiDiscrete):
        return _one_hot(space, space.start.ravel().tolist(), space.nvec.ravel().tolist(), dtype)
    size = spaces.flatdim(space)
    if dtype is np.uint8:
        return lambda observation: _bytes(space, observation, size)
    return lambda observation: _numbers(space, observation, size, np.float32)


def _of_parts(space: Any, parts: dict[Any, Any], dtype: type[np.generic]) -> Flattener:
    flatteners = {key: flattener(part, dtype) for key, part in parts.items()}

    def flatten(observation: Any) -> np.ndarray:
        try:
            values = [observation[key] for key in flatteners]
        except (KeyError, IndexError, TypeError):
            raise _misfit(space, observation, f"it needs the parts {list(flatteners)}") from None
        return np.concatenate([part(value) for part, value in zip(flatteners.values(), values, strict=True)])

    return flatten


def _one_hot(space: Any, starts: list[int], sizes: list[int], dtype: type[np.generic]) -> Flattener:
    def flatten(observation: Any) -> np.ndarray:
        values = (
            [observation]
            if type(observation) is int and len(sizes) == 1
            else _numbers(space, observation, len(sizes), np.float64).tolist()
        )
        row, offset = np.zeros(sum(sizes), dtype), 0
        for value, start, size in zip(values, starts, sizes, strict=True):
            if not start <= value < start + size or value % 1:
                raise _misfit(space, observation, f"it holds the whole numbers from {start} to {start + size - 1}")
            row[offset + int(value) - start] = 1
            offset += size
        return row

    return flatten


def _bytes(space: Any, observation: Any, size: int) -> np.ndarray:
    if getattr(observation, "dtype", None) in (np.uint8, np.bool_):
        return _numbers(space, observation, size, np.uint8)
    numbers = _numbers(space, observation, size, np.float32)
    if not np.array_equal(numbers, numbers.round().clip(0, 255)):
        raise _misfit(space, observation, "it holds bytes, the whole numbers from 0 to 255")
    return numbers.astype(np.uint8)


def _numbers(space: Any, observation: Any, size: int, dtype: type[np.generic]) -> np.ndarray:
    if observation is None:
        raise ContractError("returned None as an observation. Return a real one, also at the last step of an episode.")
    try:
        numbers: np.ndarray = np.asarray(observation, dtype).ravel()
    except (TypeError, ValueError):
        raise _misfit(space, observation, "it holds an array of numbers") from None
    if len(numbers) != size:
        raise ContractError(
            f"returned {len(numbers)} numbers for the observation space {space}, which has {size}. "
            "Make the space and the observation agree."
        )
    return numbers


def _misfit(space: Any, observation: Any, reason: str) -> ContractError:
    return ContractError(
        f"returned the observation {observation!r:.200}, which lies outside {space}: {reason}. "
        "Make the space and the observation agree."
    )
