"""What a policy's weights mean: its spaces and its layers, as text that is the same in any library version."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces

from reinforce.envs.instance import have_same_spaces
from reinforce.envs.task import Task
from reinforce.errors import InputError
from reinforce.export.plain_spaces import build_space
from reinforce.files import read_arrays
from reinforce.policies.policy import Policy


def shapes_of(policies: Iterable[Policy]) -> dict[str, str]:
    """Where these policies differ, each of their shapes is listed once."""
    found: dict[str, list[str]] = {}
    for policy in policies:
        layers = ", ".join(f"{name} {list(shape)}" for name, shape in policy.layer_shapes.items())
        for part, text in (spaces_of(policy.task) | {"network": layers}).items():
            found.setdefault(part, []).append(text)
    return {part: " or ".join(dict.fromkeys(texts)) for part, texts in found.items()}


def spaces_of(holder: Any) -> dict[str, str]:
    """The spaces of a task or of an exported policy."""
    return {"observation space": _spell(holder.observation_space), "action space": _spell(holder.action_space)}


def require_same_spaces(trained: Task, changed: Task) -> None:
    if not have_same_spaces(trained, changed):
        then, now = (" and ".join(spaces_of(task).values()) for task in (trained, changed))
        raise InputError(f"A policy that is trained on {then} cannot play the changed environment, which has {now}.")


def exported_spaces(path: Path) -> dict[str, str]:
    """The spaces in a policy.npz. No module is built."""
    header, arrays = read_arrays(path, ("observation_space", "action_space"))
    built = {name: build_space(header[name], arrays) for name in ("observation_space", "action_space")}
    return spaces_of(SimpleNamespace(**built))


def _spell(space: Any) -> str:
    if isinstance(space, spaces.Dict):
        return f"Dict({', '.join(f'{key}: {_spell(part)}' for key, part in space.items())})"
    if isinstance(space, spaces.Tuple):
        return f"Tuple({', '.join(map(_spell, space))})"
    if isinstance(space, spaces.Box):
        return f"Box({list(space.shape)}, from {_numbers(space.low)} to {_numbers(space.high)})"
    if isinstance(space, spaces.MultiBinary):
        return f"MultiBinary({list(space.shape)})"
    if isinstance(space, spaces.Discrete):
        return f"Discrete({space.n}, from {space.start})"
    return f"MultiDiscrete({list(space.shape)}, {_numbers(space.nvec)} choices, from {_numbers(space.start)})"


def _numbers(array: np.ndarray) -> str:
    texts = [f"{value:g}" for value in np.unique(array)]
    if len(texts) == 1:
        return texts[0]
    return f"{texts[0]}..{texts[-1]} #{hashlib.sha256(array.astype(np.float32).tobytes()).hexdigest()[:6]}"
