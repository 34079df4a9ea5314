"""A user's command as a template. It is split into arguments once, so no value can add one or reach a shell."""

import functools
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from reinforce.errors import InputError, suggest

# Marks between digits are taken along, so that 1,234.5 and 3/10 are refused, and not read as 1 and 3.
_NUMBER = r"[-+]?(?>(?:\d+(?:[.,/:]\d+)*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?))"
SCORE = rf"(?<![\w./-])score ?= ?({_NUMBER})(?!\w)"
RUN_VALUES = ("seed", "folder")  # each run is given these, beside the params

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}|\{(?:params\.)?([^\W\d][\w./-]*)\}")
_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|\d?>>?(&\d)?|&>|<")


@functools.lru_cache
def split(script: str) -> list[str]:
    try:
        arguments = shlex.split(script.replace("\\\n", " "))
    except ValueError as error:
        raise InputError(f"script={script} cannot be split into arguments: {error}.") from None
    unquoted = re.sub(r"""'[^']*'|"[^"]*"|\\.""", "_", script).split()
    if operator := next(filter(_SHELL_OPERATOR.fullmatch, unquoted), None):
        raise InputError(f"script runs without a shell, so {operator} means nothing in it. Put that in a shell script.")
    return arguments


def name_of(script: str) -> str:
    """The file that an interpreter is given, or else the program."""
    program, *arguments = split(script)
    file = next(
        (argument for argument in arguments[:2] if re.fullmatch(r"[\w./][\w./ -]*\.[A-Za-z]\w*", argument)), None
    )
    return (file or program).rpartition("/")[2]


def placeholders(script: str) -> list[str]:
    return [found[2] for argument in split(script) for found in _PLACEHOLDER.finditer(argument) if found[2]]


def check(script: str, params: Mapping[Any, Any]) -> None:
    """Every placeholder needs a value, and a value with no placeholder would change nothing."""
    known, used = dict(dotted(params)), placeholders(script)
    for name in used:
        if name not in known and name not in RUN_VALUES:
            hint = suggest(name, [*known, *RUN_VALUES]) or f" For the text itself, write {{{{{name}}}}}."
            raise InputError(f"script has {{{name}}}, but params.{name} is not given.{hint}")
    for name, value in known.items():
        if not isinstance(value, dict) and not any(f"{name}.".startswith(f"{each}.") for each in used):
            raise InputError(f"params.{name} would have no effect, since script has no {{{name}}}.")


def fill(script: str, values: Mapping[Any, Any]) -> list[str]:
    known = dict(dotted(values))

    def replacement(found: re.Match[str]) -> str:
        return _as_argument(known[found[2]]) if found[2] else f"{{{found[1]}}}"

    return [_PLACEHOLDER.sub(replacement, argument) for argument in split(script)]


def dotted(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value at any depth, the mappings among them too."""
    for name, value in values.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{name}.")


def _as_argument(value: Any) -> str:
    return json.dumps(value, default=str) if isinstance(value, bool | list | tuple | dict | None) else str(value)
