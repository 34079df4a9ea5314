"""Reads the words of a command that takes a stored result: its name, and a few overrides.

Hydra's parser is slow to import, so only the functions that need it import it.
"""

import os
from collections.abc import Sequence
from typing import Any

from reinforce.errors import InputError
from sweeps.store.folder import OUTPUTS


def key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def read_overrides(overrides: Sequence[str], allowed: Sequence[str], command: str) -> dict[str, Any]:
    from sweeps.config.overrides import parse_override
    from sweeps.config.space import Choice, Interval

    values = {}
    for override in map(parse_override, overrides):
        if override.key not in allowed or isinstance(override.value, Choice | Interval):
            raise InputError(f"{override.text}: `reinforce {command}` takes one value each for {', '.join(allowed)}.")
        values[override.key] = override.given
    return values


def typed_values(overrides: Sequence[str]) -> dict[str, Any]:
    from sweeps.config.overrides import parse_override

    return {override.key: override.given for override in map(parse_override, overrides)}


def name_and_overrides(words: list[str]) -> tuple[str | None, list[str]]:
    names = [word for word in words if ("=" not in word and word[:1] != "~") or _is_a_result(word)]
    overrides = [word for word in words if word not in names and not word.startswith("name=")]
    names += [word.removeprefix("name=") for word in words if word not in names and word not in overrides]
    if len(names) > 1:
        raise InputError(f"Give one name, not {' and '.join(names)}. Quote a name that has spaces.")
    return (names[0] if names else None), overrides


def _is_a_result(word: str) -> bool:
    return os.path.isfile(OUTPUTS / word / "manifest.json")  # noqa: PTH113 (a note may be too long for a path)
