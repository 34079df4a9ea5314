"""Reads a batch of observations as people pass one. Exported policies carry a copy, so this needs only Gymnasium."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

_OBSERVATION, _MASK = "observation", "action_mask"


def read_batch(space: spaces.Space[Any], batch: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """The observations as `gymnasium.spaces.flatten` lays them out, and the mask of each, which may be empty.

    A batch is a sequence of rows, a mapping of columns or a DataFrame. A row is an observation, its numbers in order,
    or a mapping of `observation` and `action_mask`.
    """
    if hasattr(batch, "columns"):
        batch = batch.to_dict("records")
    elif isinstance(batch, Mapping):
        if any(np.isscalar(column) for column in batch.values()):
            raise ValueError("`predict` takes a batch, such as [observation].")
        batch = [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
    low, high = (np.concatenate(bounds) for bounds in zip(*map(_bounds, _leaves(space)), strict=True))
    rows, masks = np.empty((len(batch), len(low))), []
    for index, row in enumerate(batch):
        observation, mask = _split(space, row)
        numbers = _numbers(observation, space)
        if len(numbers) != len(low):
            raise ValueError(
                f"Observation {index} has {len(numbers)} numbers, where {space} needs {len(low)}. "
                "`predict` takes a batch, such as [observation], and `act` takes one observation."
            )
        if not (np.isfinite(numbers) & (low <= numbers) & (numbers <= high)).all():
            raise ValueError(f"{numbers} is no observation of {space}.")
        rows[index] = numbers
        masks.append(_numbers(mask))
    return _one_hot_choices(space, rows), masks


def _one_hot_choices(space: spaces.Space[Any], rows: np.ndarray) -> np.ndarray:
    """The numbers of a Box stay as they are, as in training: a cast to its dtype could drop their fractions."""
    columns, at = [], 0
    for leaf in _leaves(space):
        if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
            for low, high in zip(*_bounds(leaf), strict=True):
                columns.append(np.rint(rows[:, at, None]) == np.arange(low, int(high) + 1))
                at += 1
        else:
            columns.append(rows[:, at : at + spaces.flatdim(leaf)])
            at += spaces.flatdim(leaf)
    return np.concatenate(columns, axis=1).astype(np.float32)


def _split(space: spaces.Space[Any], row: Any) -> tuple[Any, list[Any]]:
    if not isinstance(row, Mapping):
        return row, []
    mask = [value for key, value in row.items() if str(key).startswith(_MASK)]
    if _has_keys(row, space):
        return row, mask
    if _OBSERVATION in row:
        return row[_OBSERVATION], mask
    return [value for key, value in row.items() if not str(key).startswith(_MASK)], mask


def _has_keys(value: Any, space: Any) -> bool:
    return isinstance(space, spaces.Dict) and isinstance(value, Mapping) and all(key in value for key in space)


def _numbers(value: Any, space: Any = None) -> np.ndarray:
    """All that a nested value holds, with a Dict's parts in the space's order."""
    if _has_keys(value, space):
        parts = [_numbers(value[key], part) for key, part in space.items()]
    elif isinstance(value, Mapping):
        raise ValueError(f"An observation with the keys {list(value)} does not fit {space}.")
    elif not isinstance(value, list | tuple):
        return np.asarray(value, np.float64).ravel()
    elif isinstance(space, spaces.Tuple) and len(value) == len(space):
        parts = list(map(_numbers, value, space))
    else:
        parts = list(map(_numbers, value))
    return np.concatenate([np.empty(0), *parts])


def _leaves(space: Any) -> Iterator[Any]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(part)
    else:
        yield space


def _bounds(leaf: Any) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest of each choice. A Box's are left open, since environments often overstep them."""
    if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        choices = leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
        return np.ravel(leaf.start), np.ravel(leaf.start + (choices - 1))
    return np.full(spaces.flatdim(leaf), -np.inf), np.full(spaces.flatdim(leaf), np.inf)
