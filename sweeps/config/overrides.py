"""Reads one `key=value` of the command line, in Hydra's grammar."""

import re
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, QuotedString, RangeSweep, Sweep
from hydra.errors import HydraException

from reinforce.config.schema import read_word, spell
from reinforce.errors import InputError
from sweeps.config.options import MOST_TRIALS
from sweeps.config.overlay import DELETED
from sweeps.config.space import Choice, Interval
from sweeps.config.yaml_files import MOST_LEVELS

_KEY = r"[\w./-]+"
_VERBATIM = ("name", "init", "note", "cluster", "script", "script_score")


@dataclass(frozen=True)
class Override:
    key: str
    value: Any  # plain data, a Choice, an Interval, or DELETED
    text: str

    @property
    def given(self) -> Any:
        """The value of a key that cannot be searched. `~key` gives null."""
        if isinstance(self.value, Choice | Interval):
            raise InputError(f"{self.text}: {self.key} takes one value here.")
        return None if self.value is DELETED else self.value


def is_verbatim(key: str) -> bool:
    """Whether this key's value is text, whatever it looks like."""
    return key.lower() in _VERBATIM or key.lower().startswith("tags.")


def parse_override(text: str) -> Override:
    key, has_value, spelled = text.partition("=")
    if re.fullmatch(f"~{_KEY}", key):
        return Override(key[1:], DELETED, text)
    key = key.lstrip("+")
    if not has_value or not re.fullmatch(_KEY, key):
        raise InputError(f"Cannot read the override {text!r}. Write key=value, with no spaces around the sign.")
    if is_verbatim(key) and spelled != "null":
        return Override(key, re.sub(r"""^(["'])((?:(?!\1).)*)\1$""", r"\2", spelled), text)
    value = _parse_value(key, spelled, text)
    if isinstance(value, IntervalSweep):
        return Override(key, _interval(key, value, text), text)
    if isinstance(value, RangeSweep):
        return Override(key, _range(value, text), text)
    if isinstance(value, ChoiceSweep):
        return Override(key, Choice(tuple(_plain(item, text) for item in value.list)), text)
    return Override(key, _plain(value, text), text)


def dimension_in_a_file(key: str, spelled: Any) -> Override:
    """A file gives one in the grammar of overrides, or as a YAML list of choices."""
    if isinstance(spelled, list):
        spelled = ",".join(map(spell, spelled * 2))  # twice, so that one choice is a list too; repeats are dropped
    return parse_override(f"{key}={spelled if isinstance(spelled, str) else spell(spelled)}")


def _parse_value(key: str, spelled: str, text: str) -> Any:
    try:
        (parsed,) = OverridesParser.create().parse_overrides([f"key={spelled}"])
    except RecursionError:
        raise _too_deep(text) from None
    except HydraException as error:
        if re.fullmatch(r"\$\{.*\}", spelled):  # Hydra wants quotes around nested interpolations
            return spelled
        raise InputError(
            f"Cannot read {text} ({str(error).splitlines()[0]}). A value is a number, a word, a list [a,b], choices "
            f"a,b, interval(a,b) or tag(log,interval(a,b)); other text needs inner quotes, as in '{key}=\"text\"'."
        ) from error
    if parsed.is_sweep_override() and not isinstance(parsed._value, Sweep):
        raise InputError(f"{text}: list the choices, as in {key}=a,b.")
    return parsed._value


def _interval(key: str, sweep: IntervalSweep, text: str) -> Interval:
    if sweep.tags - {"log"}:
        raise InputError(f"{text}: the only tag is log, as in {key}=tag(log,interval(a,b)).")
    return Interval(sweep.start, sweep.end, "log" if sweep.tags else "linear")  # type: ignore[arg-type]


def _range(sweep: Any, text: str) -> Choice:
    if "sort(" in text:  # Hydra's reversed range holds other values
        raise InputError(f"{text}: leave out sort(), since numbers are sorted anyway.")
    if not sweep.step or not abs((sweep.stop - sweep.start) / sweep.step) <= MOST_TRIALS:
        raise InputError(f"{text}: a range needs a step that is not 0, and at most {MOST_TRIALS:,} values.")
    # Hydra's rounding can give 0.30000000000000004, and can let the stop in.
    steps = (round(step, 12) for step in sweep.range())
    return Choice(tuple(step for step in steps if step != sweep.stop))


def _plain(value: Any, text: str, level: int = 0) -> Any:
    if level > MOST_LEVELS:
        raise _too_deep(text)
    if isinstance(value, list):
        return [_plain(item, text, level + 1) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item, text, level + 1) for key, item in value.items()}
    if isinstance(value, QuotedString):
        return value.text
    return read_word(value) if isinstance(value, str) else value


def _too_deep(text: str) -> InputError:
    return InputError(f"{text.partition('=')[0]} nests deeper than the limit of {MOST_LEVELS} levels.")
