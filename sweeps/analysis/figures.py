"""Numbers and settings as people read them."""

import math

from reinforce.config.schema import Flat, spell

_MOST_DECIMALS = 8


def figure(value: float, interval: list[float] | None = None) -> str:
    """Four significant digits, or fewer where the interval makes the last ones noise."""
    return _written(value, _decimals(value, interval))


def with_interval(value: float, interval: list[float] | None) -> str:
    return with_range(value, interval, "95% interval ")


def with_range(value: float, interval: list[float] | None, name: str = "") -> str:
    if not interval:
        return figure(value)
    mean, low, high = (_written(number, _decimals(value, interval)) for number in (value, *interval))
    return f"{mean} ({name}{low} to {high})"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def setting(params: Flat) -> str:
    return " ".join(f"{key}={spell(value)}" for key, value in params.items()) or "the one given"


def _decimals(value: float, interval: list[float] | None) -> int:
    width = interval[1] - interval[0] if interval else 0
    precision = max(abs(value) / 1000, width / 20)
    if not precision:
        return 0
    return -math.floor(math.log10(precision))


def _written(value: float, decimals: int) -> str:
    """With an exponent where the zeros would be too many to count."""
    if abs(decimals) <= _MOST_DECIMALS:
        return f"{value:z,.{max(decimals, 0)}f}"
    if not value:
        return "0"
    return f"{value:.{max(math.floor(math.log10(abs(value))) + decimals, 0)}e}"
