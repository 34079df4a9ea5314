"""How a setting is declared: its default, its meaning, the values it takes and when it applies."""

import dataclasses
import functools
import json
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, TypeVar

from reinforce.errors import InputError, suggest

T = TypeVar("T")
Flat = dict[str, Any]  # settings as plain data, under the dotted keys of the command line


@dataclass(frozen=True)
class Rule:
    """`parse` returns the clean value, or raises ValueError with an optional hint; `wanted` completes 'must be ...'."""

    wanted: str
    parse: Callable[[Any], Any]
    kind: type | None = None  # int or float, for values that a sweep can draw from an interval

    def check(self, name: str, value: Any) -> Any:
        try:
            return self.parse(value)
        except ValueError as hint:
            raise InputError(f"{name}={spell(value)}: {name} must be {self.wanted}.{hint}") from None


def _require(holds: bool, value: T, hint: str = "") -> T:
    if not holds:
        raise ValueError(hint)
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def number(low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Rule:
    if high < math.inf:
        wanted = f"a number from {low:g} to {high:g}"
    elif low > -math.inf:
        wanted = f"a number above {low:g}" if above else f"a number, {low:g} or more"
    else:
        wanted = "a finite number"

    def parse(value: Any) -> float:
        return float(_require(_is_number(value) and low <= value <= high and not (above and value == low), value))

    return Rule(wanted, parse, float)


def whole(low: int, high: int) -> Rule:
    def parse(value: Any) -> int:
        return int(_require(_is_number(value) and value == int(value) and low <= value <= high, value))

    return Rule(f"a whole number from {low:,} to {high:,}", parse, int)


def one_of(*names: str) -> Rule:
    return Rule(f"one of {', '.join(names)}", lambda name: _require(name in names, name, suggest(str(name), names)))


def optional(rule: Rule) -> Rule:
    return Rule(f"{rule.wanted}, or null", lambda value: None if value is None else rule.parse(value), rule.kind)


def list_of(rule: Rule, example: str, longest: int = 16) -> Rule:
    def parse(value: Any) -> tuple[Any, ...]:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(rule.parse(item) for item in _require(len(items) <= longest, items))

    return Rule(f"a list such as {example}, of at most {longest} items, each {rule.wanted}", parse)


def _plain_mapping(value: Any) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(_require(isinstance(value, dict), value)))
    except TypeError:
        raise ValueError(" It may hold only numbers, text, lists and mappings.") from None


UNIT = number(0, 1)
POSITIVE = number(0, above=True)
WIDTHS = list_of(whole(1, 4096), "[64,64]", longest=8)
FLAG = Rule("true or false", lambda value: _require(isinstance(value, bool), value))
TEXT = Rule("text", lambda value: _require(isinstance(value, str) and value.strip() != "", value))
MAPPING = Rule("a mapping such as {key: value}", _plain_mapping)


# Where equal distances have about equal effects. `horizon` is log(1 - value), which suits a discount.
Scale = Literal["linear", "log", "horizon"]


class Role(Enum):
    """What a key means to the search and the charts, which know no key by its name."""

    DISCOUNT = auto()
    LEARNING_RATE = auto()
    CRITIC_LEARNING_RATE = auto()


@dataclass(frozen=True)
class Key:
    """One setting. Batchable ones may differ among runs that train together; all others are structural."""

    default: Any
    rule: Rule
    help: str
    batchable: bool
    scale: Scale
    role: Role | None
    only: Mapping[str, tuple[str, ...]]  # applies only while each of these keys has one of these values

    def obstacle(self, flat: Flat) -> str | None:
        """The key whose value keeps this one from applying, if any."""
        return next((other for other, values in self.only.items() if flat[other] not in values), None)


def setting(
    default: T,
    rule: Rule,
    help: str,
    *,
    batchable: bool = False,
    scale: Scale = "linear",
    role: Role | None = None,
    **only: tuple[str, ...],
) -> T:
    key = Key(default, rule, help, batchable, scale, role, only)
    return dataclasses.field(default_factory=lambda: rule.parse(default), metadata={"key": key})


def _walk(cls: Any, prefix: str = "", path: tuple[str, ...] = ()) -> Iterator[tuple[str, tuple[str, ...], Key]]:
    for field in dataclasses.fields(cls):
        if dataclasses.is_dataclass(field.type):
            yield from _walk(field.type, f"{prefix}{field.name}.", (*path, field.name))
        else:
            # A section's `name` goes by the section's own key: baseline=mean, not baseline.name=mean.
            name = prefix[:-1] if prefix and field.name == "name" else prefix + field.name
            yield name, (*path, field.name), field.metadata["key"]


class Schema:
    """Converts between a nested dataclass of settings and its flat form."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.keys = {name: key for name, _, key in _walk(cls)}
        self.paths = {name: path for name, path, _ in _walk(cls)}
        self.defaults = {name: key.default for name, key in self.keys.items()}

    def build(self, flat: Flat) -> Any:
        """The validated dataclass. Keys that do not apply keep their defaults, so they cannot change a result."""
        clean = {name: key.rule.check(name, flat.get(name, key.default)) for name, key in self.keys.items()}
        return _instantiate(self.cls, self.nest(self.applicable(clean)))

    def applicable(self, flat: Flat) -> Flat:
        return {name: flat[name] for name, key in self.keys.items() if name in flat and not key.obstacle(flat)}

    def flatten(self, settings: Any) -> Flat:
        """The keys that apply, as JSON holds them."""
        values = {name: functools.reduce(getattr, path, settings) for name, path in self.paths.items()}
        return self.applicable({name: list(v) if isinstance(v, tuple) else v for name, v in values.items()})

    def with_role(self, *roles: Role) -> list[str]:
        return [name for name, key in self.keys.items() if key.role in roles]

    def pick(self, nested: Any, name: str) -> Any:
        return functools.reduce(operator.getitem, self.paths[name], nested)

    def nest(self, flat: Flat) -> dict[str, Any]:
        """The form that a config file has."""
        nested: dict[str, Any] = {}
        for name, value in flat.items():
            *sections, leaf = self.paths[name]
            node = nested
            for section in sections:
                node = node.setdefault(section, {})
            node[leaf] = value
        return nested


def _instantiate(cls: Any, nested: dict[str, Any]) -> Any:
    sections = {field.name: field.type for field in dataclasses.fields(cls) if dataclasses.is_dataclass(field.type)}
    return cls(**nested | {name: _instantiate(type_, nested.get(name, {})) for name, type_ in sections.items()})


def spell(value: Any) -> str:
    """A value as it is typed in an override."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        reads_as_text = re.fullmatch(r"(?!(true|false|null|nan|inf)$)[a-z_][\w./:-]*", value, re.ASCII | re.IGNORECASE)
        escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", value).replace('"', '\\"')  # other backslashes stand for themselves
        return value if reads_as_text else f'"{escaped}"'
    return repr(value) if isinstance(value, float) else json.dumps(value, default=repr)
