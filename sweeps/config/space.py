"""The dimensions of a search space. Each maps its values to and from [0, 1], where sampling and fitting happen."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from reinforce.config.schema import Role, Scale, spell
from reinforce.config.settings import SETTINGS


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]
    scale: Scale = field(default="linear", compare=False)  # on which the list would be extended
    role: Role | None = field(default=None, compare=False)

    @property
    def ordered(self) -> bool:
        """Numbers are kept sorted, so that neighbours can be expected to behave alike."""
        return all(type(value) in (int, float) for value in self.values)

    @property
    def size(self) -> int:
        return len(self.values)

    def holds(self, value: Any) -> bool:
        return value in self.values

    def value(self, unit: float) -> Any:
        return self.values[min(max(int(unit * len(self.values)), 0), len(self.values) - 1)]

    def unit(self, value: Any) -> float:
        return (self.values.index(value) + 0.5) / len(self.values)

    def __str__(self) -> str:
        return ",".join(map(spell, self.values))


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    scale: Scale = "linear"
    integer: bool = False
    role: Role | None = field(default=None, compare=False)
    ordered = True

    @property
    def size(self) -> int | None:
        """How many values it has, if they can be counted."""
        return int(self.high) - int(self.low) + 1 if self.integer else None

    def holds(self, value: Any) -> bool:
        return type(value) in (int, float) and self.low <= value <= self.high and not (self.integer and value % 1)

    def value(self, unit: float) -> float:
        """Rounded before anything trains on it, so that the value shown is the value used."""
        if not 0 < unit < 1:
            exact = self.high if unit > 0 else self.low
            return int(exact) if self.integer else exact
        exact = self._exact(unit)
        step = self._exact(unit + 0.005) - exact
        rounded = round(exact) if self.integer else round(exact, -math.floor(math.log10(step or 1e-300)))
        return min(max(rounded, self.value(0)), self.value(1))

    def unit(self, value: float) -> float:
        low, high = self._stretch(self.low), self._stretch(self.high)
        return (self._stretch(value) - low) / (high - low)

    def grid(self, points: int) -> Choice:
        return Choice(tuple(dict.fromkeys(self.value(point / (points - 1)) for point in range(points))))

    def __str__(self) -> str:
        interval = f"interval({self.low:.15g},{self.high:.15g})"
        interval = f"int({interval})" if self.integer else interval
        return f"tag(log,{interval})" if self.scale == "log" else interval

    @property
    def _pole(self) -> float:
        return max(1.0, self.high + 0.001)  # so that a discount of 1 lies at a finite distance

    def _stretch(self, value: float) -> float:
        if self.scale == "horizon":
            return -math.log(self._pole - value)
        return math.log(value) if self.scale == "log" else value

    def _exact(self, unit: float) -> float:
        stretched = (1 - unit) * self._stretch(self.low) + unit * self._stretch(self.high)
        if self.scale == "horizon":
            return self._pole - math.exp(-stretched)
        return math.exp(stretched) if self.scale == "log" else stretched


Dimension = Choice | Interval
Space = dict[str, Dimension]


def declared(key: str, dimension: Dimension) -> Dimension:
    """With the role and scale that its key declares. An interval is on a log scale only where the user asks for it."""
    if key not in SETTINGS.keys:
        return dimension
    declaration = SETTINGS.keys[key]
    takes_scale = isinstance(dimension, Choice) or (dimension.scale, declaration.scale) == ("linear", "horizon")
    scale = declaration.scale if takes_scale else dimension.scale
    return dataclasses.replace(dimension, scale=scale, role=declaration.role)


def key_with_role(space: Space, role: Role) -> str | None:
    return next((key for key, dimension in space.items() if dimension.role is role), None)


def units(space: Space, params: dict[str, Any]) -> list[float]:
    """A trial's place in the unit cube. A key that did not apply to it lies in the middle."""
    return [dimension.unit(params[key]) if key in params else 0.5 for key, dimension in space.items()]


def corners(space: Space) -> Iterator[dict[str, Any]]:
    """Every combination of the listed values and of the intervals' ends."""
    ends = [d.values if isinstance(d, Choice) else (d.value(0), d.value(1)) for d in space.values()]
    return (dict(zip(space, values, strict=True)) for values in itertools.product(*ends))


def is_near(dimension: Dimension, a: Any, b: Any) -> bool:
    """The same choice, or numbers within a fifth of the range. None, for a key that did not apply, is near nothing."""
    if not dimension.ordered or a is None:
        return spell(a) == spell(b)
    return abs(dimension.unit(a) - dimension.unit(b)) <= 0.2


def as_proposed(dimension: Dimension, value: Any) -> Any:
    """A value that the dimension holds, with the type that it gives: 1 and 1.0 are the same setting."""
    if isinstance(dimension, Choice):
        return dimension.values[dimension.values.index(value)]
    return int(value) if dimension.integer else float(value)


def size_of(space: Space) -> float:
    return math.prod(dimension.size or math.inf for dimension in space.values())


def every_setting(space: Space) -> Iterator[dict[str, Any]]:
    """Of a space whose size is finite."""
    axes = [d.values if isinstance(d, Choice) else range(int(d.low), int(d.high) + 1) for d in space.values()]
    return (dict(zip(space, values, strict=True)) for values in itertools.product(*axes))


def space_to_data(space: Space) -> dict[str, Any]:
    """Without what the keys declare."""
    return {
        key: {"values": d.values}
        if isinstance(d, Choice)
        else {"low": d.low, "high": d.high, "scale": d.scale, "integer": d.integer}
        for key, d in space.items()
    }


def space_from_data(data: dict[str, Any]) -> Space:
    return {
        key: declared(key, Choice(tuple(d["values"])) if "values" in d else Interval(**d)) for key, d in data.items()
    }
