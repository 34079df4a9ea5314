"""A user's module behind one signature. Exported policies carry a copy, so this needs only torch and Gymnasium."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from gymnasium import spaces


def takes_the_space(build: Callable[..., Any]) -> bool:
    """Whether a module asks for observations as the environment gives them, by the name of its first argument."""
    return next(iter(inspect.signature(build).parameters), None) == "observation_space"


class Cell(torch.nn.Module):
    """Maps flat observations and a memory to outputs and the next memory. Without one, the memory has no columns."""

    def __init__(
        self, build: Callable[..., Any], space: spaces.Space[Any], outputs: int, arguments: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.space = space if takes_the_space(build) else None
        self.module = build(spaces.flatdim(space) if self.space is None else space, outputs, **arguments)
        self.memory_size = getattr(self.module, "memory_size", 0)

    def forward(self, rows: torch.Tensor, memory: torch.Tensor) -> Any:
        observations = rows if self.space is None else unflatten(self.space, rows)
        results = self.module(observations, memory) if self.memory_size else (self.module(observations), memory)
        if len(rows) == 1:  # `squeeze()` drops the axis of a batch of one
            return tuple(result.reshape(1, result.numel()) for result in results)
        return results


def unflatten(space: Any, rows: torch.Tensor) -> Any:
    """A batch of observations in the space's own structure, shape and type. Real numbers are float32."""
    if isinstance(space, spaces.Dict):
        return dict(zip(space, unflatten(spaces.Tuple(space.values()), rows), strict=True))
    if isinstance(space, spaces.Tuple):
        parts = rows.split([spaces.flatdim(part) for part in space], dim=1)
        return tuple(map(unflatten, space, parts))
    if isinstance(space, spaces.Discrete):
        return rows.argmax(dim=1) + int(space.start)
    if isinstance(space, spaces.MultiDiscrete):
        choices = [one_hot.argmax(dim=1) for one_hot in rows.split(space.nvec.ravel().tolist(), dim=1)]
        return torch.stack(choices, dim=1).reshape(-1, *space.shape) + rows.new_tensor(space.start, dtype=torch.int64)
    dtype = torch.float32 if space.dtype.kind == "f" else getattr(torch, space.dtype.name)
    return rows.reshape(len(rows), *space.shape).to(dtype)
