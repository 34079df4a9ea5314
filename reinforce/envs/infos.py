"""The numbers and flags that an environment gives in `info` at an episode's end."""

import functools
import re
from collections.abc import Mapping
from typing import Any

PREFIX = "info."
LONGEST_NAME = 64


def numbers_in(info: Mapping[Any, Any]) -> dict[str, float]:
    """The numbers by name, in the order of `info`. A flag is 0 or 1. Text, arrays and mappings are left out."""
    found: dict[str, float] = {}
    for key, value in info.items():
        if getattr(value, "shape", None) == () and hasattr(value, "item"):  # a scalar of NumPy, torch or JAX
            value = value.item()
        if not isinstance(value, float | int) or not isinstance(key, str):
            continue
        name = name_of(key)
        if name == key or name not in found:  # where two keys come to one name, the one that is spelled so has it
            try:
                found[name] = float(value)
            except OverflowError:  # an int such as a long hash
                continue
    return found


@functools.lru_cache(maxsize=4096)
def name_of(key: str) -> str:
    """The key in a form that suits a column, a file and a metric in MLflow."""
    return re.sub(r"[^\w.-]", "_", key)[:LONGEST_NAME] or "_"
