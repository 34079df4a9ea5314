"""Numbers and settings as people read them."""

import math

from reinforce.config.schema import Flat, spell


def figure(value: float, interval: list[float] | None = None) -> str:
    """Four significant digits, or fewer where the interval makes the last ones noise."""
    return f"{value:,.{_decimals(value, interval)}f}"


def with_interval(value: float, interval: list[float] | None) -> str:
    if interval is None:
        return figure(value)
    mean, low, high = (f"{number:,.{_decimals(value, interval)}f}" for number in (value, *interval))
    return f"{mean} (95% interval {low} to {high})"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def setting(params: Flat) -> str:
    return " ".join(f"{key}={spell(value)}" for key, value in params.items()) or "the one given"


def _decimals(value: float, interval: list[float] | None) -> int:
    width = interval[1] - interval[0] if interval else 0
    precision = max(abs(value) / 1000, width / 20)
    if not precision:
        return 0
    return min(max(-math.floor(math.log10(precision)), 0), 8)
