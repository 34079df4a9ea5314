"""Keeps the arguments of the user's code in strict JSON, and gives them back as they were.

What JSON lacks is written as a mapping with one tag:

    (3, 4)             {"_tuple_": [3, 4]}
    float("inf")       {"_float_": "inf"}
    {0: 1.5}           {"_items_": [[0, 1.5]]}
    Path("a/b")        {"_path_": "a/b"}
    np.float32(0.5)    {"_numpy_": ["float32", 0.5]}
    np.zeros((1, 2))   {"_array_": ["float64", [1, 2], [0.0, 0.0]]}

Text may refer to a variable, as `${oc.env:NAME}`. Exported models carry this file, so it imports nothing of ours.
"""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

MOST_ARRAY_SIZE = 10_000  # settings are stored with every trial, and spelled out in commands
_TAGS = ("_tuple_", "_float_", "_items_", "_path_", "_numpy_", "_array_")
_PLAIN_DTYPES = "biufU"  # flags, numbers and text


def tag_of(value: Any) -> str | None:
    return next((key for key in value if key in _TAGS), None) if isinstance(value, dict) and len(value) == 1 else None


def encode(value: Any, where: str) -> Any:
    """The written form of `value`. Raises TypeError, naming `where` it lies, for what cannot be kept."""
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"_float_": repr(value)}
    if kind is list:
        return [encode(item, where) for item in value]
    if kind is tuple:
        return {"_tuple_": encode(list(value), where)}
    if kind is dict:
        if all(type(key) is str for key in value):
            return {key: encode(item, f"{where}.{key}") for key, item in value.items()}
        return {"_items_": [[encode(key, where), encode(item, f"{where}.{key}")] for key, item in value.items()]}
    if isinstance(value, Path):
        return {"_path_": str(value)}
    if isinstance(value, np.generic) and value.dtype.kind in _PLAIN_DTYPES and type(value.item()) is not kind:
        return {"_numpy_": [_dtype_name(value.dtype), encode(value.item(), where)]}
    if kind is np.ndarray and value.dtype.kind in _PLAIN_DTYPES:
        if value.size > MOST_ARRAY_SIZE:
            raise TypeError(f"{where} is an array of {value.size:,} values, and the limit is {MOST_ARRAY_SIZE:,}")
        return {"_array_": [_dtype_name(value.dtype), list(value.shape), encode(value.ravel().tolist(), where)]}
    raise TypeError(f"{where} is of type {kind.__name__}")


def _dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.str if dtype.kind == "U" else dtype.name


def readable(written: Any) -> Any:
    """Without the tags that YAML does not need: those of infinities and of whole numbers as keys."""
    if isinstance(written, list):
        return [readable(item) for item in written]
    if not isinstance(written, dict):
        return written
    tag = tag_of(written)
    if tag == "_float_":
        return float(written[tag])
    if tag == "_items_" and all(type(key) in (int, str) for key, _ in written[tag]):
        return {key: readable(item) for key, item in written[tag]}
    return {key: readable(item) for key, item in written.items()}


def decode(written: Any) -> Any:
    """The value itself, with the text of each variable that it refers to."""
    if isinstance(written, str):
        return _with_variables(written)
    if isinstance(written, list):
        return [decode(item) for item in written]
    if not isinstance(written, dict):
        return written
    content = {key: decode(item) for key, item in written.items()}
    match tag_of(written):
        case "_tuple_":
            return tuple(content["_tuple_"])
        case "_float_":
            return float(content["_float_"])
        case "_items_":
            return dict(content["_items_"])
        case "_path_":
            return Path(content["_path_"])
        case "_numpy_":
            dtype, item = content["_numpy_"]
            return np.dtype(dtype).type(item)
        case "_array_":
            dtype, shape, items = content["_array_"]
            return np.array(items, dtype).reshape(shape)
    return content


def needs_omegaconf(text: str) -> bool:
    """Whether it refers to a variable, or holds a `${` that was escaped."""
    return re.search(r"\$\{\s*oc\.env\b|\\\$\{", text) is not None


def _with_variables(text: str) -> Any:
    if not needs_omegaconf(text):
        return text
    from omegaconf import OmegaConf

    resolved: Any = OmegaConf.to_container(OmegaConf.create([text]), resolve=True)
    return resolved[0]
