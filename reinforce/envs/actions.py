"""Rows of numbers as members of an action space. Exported policies carry a copy, so this needs only Gymnasium."""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces


class Choice(int):
    """An action of a Discrete. It serves environments that expect Python's int, and those that call NumPy's `item`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(np.int64(self), name)


_choice = functools.lru_cache(4096)(Choice)


def to_actions(space: spaces.Space[Any], commands: np.ndarray) -> list[Any]:
    """One action for each row of `commands`, which holds the numbers of the space's leaves in order, within bounds."""
    return _take(space, commands, 0)[0]


def _take(space: Any, commands: np.ndarray, at: int) -> tuple[list[Any], int]:
    if isinstance(space, spaces.Discrete):
        choices = commands[:, at].astype(space.dtype)
        return (list(map(_choice, choices.tolist())) if space.dtype == np.int64 else list(choices)), at + 1
    if isinstance(space, spaces.Dict | spaces.Tuple):
        columns = []
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            actions, at = _take(part, commands, at)
            columns.append(actions)
        rows = list(zip(*columns, strict=True))
        return [dict(zip(space, row, strict=True)) for row in rows] if isinstance(space, spaces.Dict) else rows, at
    end = at + int(np.prod(space.shape))
    numbers = commands[:, at:end] if space.dtype.kind == "f" else np.rint(commands[:, at:end])
    arrays = numbers.astype(space.dtype).reshape(len(commands), *space.shape)
    return [arrays[row, ...] for row in range(len(arrays))], end
