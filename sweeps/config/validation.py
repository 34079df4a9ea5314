"""Checks one override against its key, and gives its clean value or the dimension that it searches."""

import math
import re
from typing import Any

from reinforce.config.arguments import as_written
from reinforce.config.schema import as_lists, number_in, spell
from reinforce.errors import InputError
from sweeps.config.composer import Composer
from sweeps.config.keys import KEYS, argument_key, is_hydras
from sweeps.config.options import OPTIONS
from sweeps.config.overlay import DELETED
from sweeps.config.overrides import Override
from sweeps.config.space import Choice, Dimension, Interval, declared

_IMPLAUSIBLE_RATIO = 20  # between the two values of a list such as 10,500


def is_preset(key: str) -> bool:
    """Whether the value of this key names a preset. A preset of gamma stands for its number."""
    if key in KEYS:
        return key in ("algorithm", "policy", "baseline", "optimizer", "sweep")
    return not argument_key(key) and not is_hydras(key)


def validated(override: Override, composer: Composer) -> Any:
    """The value, Choice or Interval."""
    key, value = override.key, override.value
    if not isinstance(value, Choice | Interval):
        return _value(key, value, composer)
    if key == "sweep.compare" and isinstance(value, Choice):
        return _value(key, list(value.values), composer)
    _refuse_commas_in_a_number(override)
    if (argument_key(key) or key) in OPTIONS.keys or is_hydras(key):
        fix = "Use seeds=N to train on several seeds." if key == "seed" else "Give it one value."
        raise InputError(f"{override.text}: {key} steers the command, and cannot be searched. {fix}")
    if key == "reference" or argument_key(key) == "env.test_kwargs":
        raise InputError(
            f"{override.text}: {key} has no say in training, so it cannot be searched. Give it one value, "
            "and try others afterwards with `reinforce evaluate`."
        )
    if re.fullmatch(r"[\w.+]*hidden=\d+(,\d+)+", override.text):
        widths = override.text.partition("=")[2]
        choices = ",".join(f"[{width}]" for width in widths.split(","))
        raise InputError(f"{override.text}: write '{key}=[{widths}]' for layers, or '{key}={choices}' to compare.")
    if isinstance(value, Interval):
        return _interval(override, value)
    values = [_value(key, item, composer) for item in value.values]
    if not values:
        raise InputError(f"{override.text} holds no value.")
    distinct = Choice(tuple({spell(value): value for value in values}.values()))
    return declared(key, Choice(tuple(sorted(distinct.values))) if distinct.ordered else distinct)


def _value(key: str, value: Any, composer: Composer) -> Any:
    if value is DELETED or is_hydras(key):
        return value
    value = composer.freezer.freeze(key, as_written(key, value))
    if is_preset(key):
        leaves_it_out = value is None and key in ("env", "experiment")
        return None if leaves_it_out else composer.presets.name(key, value)
    if argument_key(key) or "${" in str(value):  # checked with the other settings, once it is resolved
        return value
    if key == "gamma" and isinstance(number_in(value), str):
        value = composer.compose({"gamma": composer.presets.name("gamma", value)})["gamma"]
    clean = KEYS[key].rule.check(key, value)
    return as_lists(key, clean)


def _interval(override: Override, interval: Interval) -> Dimension:
    key, low, high = override.key, interval.low, interval.high
    kind = KEYS[key].rule.kind if key in KEYS else type(low)
    if kind is None or is_preset(key):
        raise InputError(f"{override.text}: {key} is not a number. List its choices, as in {key}=a,b.")
    if key in KEYS:
        low, high = KEYS[key].rule.check(key, low), KEYS[key].rule.check(key, high)
    if not -math.inf < low < high < math.inf:
        fix = f"Did you mean interval({high:g},{low:g})?" if low > high else f"For one value, write {key}={low:g}."
        raise InputError(f"{override.text}: the lower bound must come first, and lie below the upper. {fix}")
    if interval.scale == "log" and low <= 0:
        raise InputError(f"{override.text}: a log scale needs a lower bound above 0.")
    return declared(key, Interval(low, high, interval.scale, kind is int))


def _refuse_commas_in_a_number(override: Override) -> None:
    """To Hydra, 0,99 and 1,500 are lists of two values. Where a number is the likelier reading, neither is assumed."""
    key, spelled = override.key, override.text.partition("=")[2]
    kind = KEYS[key].rule.kind if key in KEYS else None
    if kind is float and re.fullmatch(r"0,(?!1$)\d+|\d+,0\d+", spelled):
        meant = spelled.replace(",", ".")
    elif kind is int and _has_thousands_separators(key, spelled):
        meant = spelled.replace(",", "")
    else:
        return
    raise InputError(
        f"{override.text}: a comma separates the values of a list. Did you mean {key}={meant}? "
        f"For a list, write '{key}=choice({spelled})'."
    )


def _has_thousands_separators(key: str, spelled: str) -> bool:
    if not re.fullmatch(r"\d{1,3}(,\d{3})+", spelled):
        return False
    first, second = map(int, spelled.split(",")[:2])
    has_leading_zero = ",0" in spelled
    is_lopsided = spelled.count(",") == 1 and (first < 10 or second >= _IMPLAUSIBLE_RATIO * first)
    return has_leading_zero or is_lopsided or (key == "steps" and first < 100)
