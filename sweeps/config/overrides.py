"""Reads one `key=value` of the command line, in Hydra's grammar."""

import re
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, QuotedString
from hydra.errors import HydraException

from reinforce.errors import InputError
from sweeps.config.options import MOST_TRIALS
from sweeps.config.space import Choice, Interval

_VERBATIM = ("name", "cluster")  # text, whatever it looks like


@dataclass(frozen=True)
class Override:
    key: str
    value: Any  # plain data, a Choice or an Interval
    text: str


def parse_override(text: str) -> Override:
    key, has_value, spelled = text.partition("=")
    key = key.lstrip("+")
    if not has_value or not re.fullmatch(r"[\w.-]+", key):
        raise InputError(f"Cannot read the override {text!r}. Write key=value, with no spaces around the sign.")
    if key in _VERBATIM and spelled != "null":
        return Override(key, re.sub(r"""^(["'])(.*)\1$""", r"\2", spelled), text)
    try:
        (parsed,) = OverridesParser.create().parse_overrides([f"{key}={spelled}"])
    except HydraException as error:
        raise InputError(
            f"Cannot read {text} ({str(error).splitlines()[0]}). A value is a number, a word, a list [a,b], choices "
            f"a,b, interval(a,b) or tag(log,interval(a,b)); other text needs inner quotes, as in '{key}=\"text\"'."
        ) from error
    value: Any = parsed._value
    if parsed.is_interval_sweep():
        if value.tags - {"log"}:
            raise InputError(f"{text}: the only tag is log, as in {key}=tag(log,interval(a,b)).")
        return Override(key, Interval(value.start, value.end, "log" if value.tags else "linear"), text)
    if parsed.is_range_sweep():
        if "sort" in spelled:  # Hydra's reversed range holds other values
            raise InputError(f"{text}: leave out sort(), since numbers are sorted anyway.")
        if not value.step or not abs((value.stop - value.start) / value.step) <= MOST_TRIALS:
            raise InputError(f"{text}: a range needs a step that is not 0, and at most {MOST_TRIALS:,} values.")
        # Hydra's rounding can give 0.30000000000000004, and can let the stop in.
        steps = (round(step, 12) for step in value.range())
        return Override(key, Choice(tuple(step for step in steps if step != value.stop)), text)
    if isinstance(value, ChoiceSweep):
        return Override(key, Choice(tuple(map(_plain, value.list))), text)
    if parsed.is_sweep_override():
        raise InputError(f"{text}: list the choices, as in {key}=a,b.")
    return Override(key, _plain(value), text)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value
