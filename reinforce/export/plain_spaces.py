"""Gymnasium's spaces as JSON and arrays, and back. Exported policies carry a copy, so this needs only Gymnasium."""

from typing import Any

import numpy as np
from gymnasium import spaces


def describe_space(space: Any, name: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Adds the space's bounds to `arrays`, under names that start with `name`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        described = [describe_space(part, f"{name}.{index}", arrays) for index, part in enumerate(parts)]
        if isinstance(space, spaces.Tuple):
            return {"type": "Tuple", "parts": described}
        return {"type": "Dict", "keys": list(space), "parts": described}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": space.n}
    if isinstance(space, spaces.Box):
        kind, arguments = "Box", ["low", "high"]
    elif isinstance(space, spaces.Discrete):
        kind, arguments = "Discrete", ["n", "start"]
    else:
        kind, arguments = "MultiDiscrete", ["nvec", "start"]
    arrays |= {f"{name}.{argument}": np.asarray(getattr(space, argument)) for argument in arguments}
    return {"type": kind, "dtype": str(space.dtype), "name": name}


def build_space(described: dict[str, Any], arrays: dict[str, np.ndarray]) -> spaces.Space[Any]:
    kind = described["type"]
    if kind in ("Dict", "Tuple"):
        parts = [build_space(part, arrays) for part in described["parts"]]
        return spaces.Tuple(parts) if kind == "Tuple" else spaces.Dict(list(zip(described["keys"], parts, strict=True)))
    if kind == "MultiBinary":
        return spaces.MultiBinary(described["n"])
    name, dtype = described["name"], np.dtype(described["dtype"]).type
    if kind == "Box":
        return spaces.Box(arrays[f"{name}.low"], arrays[f"{name}.high"], dtype=dtype)
    if kind == "Discrete":
        return spaces.Discrete(int(arrays[f"{name}.n"]), start=int(arrays[f"{name}.start"]), dtype=dtype)
    return spaces.MultiDiscrete(arrays[f"{name}.nvec"], start=arrays[f"{name}.start"], dtype=dtype)
