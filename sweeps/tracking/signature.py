"""What an exported policy takes and gives, as MLflow's signature and as an example."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, ParamSchema, Schema, TensorSpec
from mlflow.types.schema import AnyType

from reinforce.export.plain_spaces import build_space
from reinforce.files import read_arrays

Batch = np.ndarray | dict[str, np.ndarray]


def example_and_signature(policy: Path, params: ParamSchema) -> tuple[Batch, ModelSignature]:
    """`params` are those of `predict`. The example is a batch of one."""
    header, arrays = read_arrays(policy, ("observation_space", "action_space", "factor.outputs"))
    observations, actions = (build_space(header[name], arrays) for name in ("observation_space", "action_space"))
    parts = dict(observations.items()) if isinstance(observations, spaces.Dict) else {"observation": observations}
    columns = {str(name): _plainest(part)[None] for name, part in parts.items()}
    if "action_mask" in columns:
        columns["action_mask"] = np.ones_like(columns["action_mask"])
    elif header["masked"]:
        columns["action_mask"] = np.ones((1, int(arrays["factor.outputs"].sum())), np.int8)
    example: Batch = columns if header["masked"] or isinstance(observations, spaces.Dict) else columns["observation"]
    output = ColSpec(AnyType()) if actions.shape is None else TensorSpec(np.dtype(actions.dtype), (-1, *actions.shape))
    signature = ModelSignature(infer_signature(example).inputs, Schema([output]), params)
    # The policy checks its own input. MLflow would refuse lists, and float64 where the space has float32.
    signature._is_signature_from_type_hint = True
    return example, signature


def as_code(example: Batch) -> str:
    if isinstance(example, dict):
        return "{" + ", ".join(f"{name!r}: {as_code(column)}" for name, column in example.items()) + "}"
    return repr(example.tolist()) if example.size <= 32 else f"np.full({example.shape}, {example.flat[0]})"


def _plainest(space: Any) -> np.ndarray:
    """The observation nearest to zero. That of a nested space is its numbers in order."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return np.concatenate([_plainest(part).ravel() for part in parts]).astype(np.float64)
    zeros = np.zeros(space.shape, space.dtype)
    if isinstance(space, spaces.Box):
        return np.asarray(zeros.clip(space.low, space.high))
    return np.asarray(zeros + getattr(space, "start", 0), space.dtype)
