"""How a setting is declared: its default, its meaning, the values it takes and when it applies."""

import dataclasses
import functools
import json
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from typing import Any, Literal, TypeVar

from reinforce.config.arguments import Arguments, as_written
from reinforce.config.values import readable, tag_of
from reinforce.errors import InputError, suggest

T = TypeVar("T")
Flat = dict[str, Any]  # settings as plain data, under the dotted keys of the command line

_NUMBER = r"(?P<digits>[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?)(?P<multiple>[kKM]?)"
_MULTIPLES = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6}

# The words that YAML or Python would not read as text.
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WORDS = _FLAGS | {"null": None, ".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}


def read_word(word: str) -> Any:
    """What a word without quotes stands for."""
    return None if word == "None" else _WORDS.get(word.lower(), word)


@dataclass(frozen=True)
class Rule:
    """`parse` returns the clean value, or raises ValueError with an optional hint; `wanted` completes 'must be ...'."""

    wanted: str
    parse: Callable[[Any], Any]
    kind: type | None = None  # int or float, for values that a sweep can draw from an interval
    holds_arguments: bool = False  # of the user's code: any values, which arrive as they were written

    def check(self, name: str, value: Any) -> Any:
        try:
            return self.parse(value)
        except InputError:
            raise
        except ValueError as hint:
            raise InputError(f"{name}={spell(value)}: {name} must be {self.wanted}.{hint}") from None


def _require(holds: bool, value: T, hint: str = "") -> T:
    if not holds:
        raise ValueError(hint)
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def number_in(value: Any) -> Any:
    """The number that a text such as "0.97" or "100k" spells. Any other value comes back as it is."""
    found = isinstance(value, str) and re.fullmatch(_NUMBER, value.strip())
    if not found:
        return value
    exact = Decimal(found["digits"]) * _MULTIPLES[found["multiple"]]
    return int(exact) if exact == exact.to_integral_value() else float(exact)


def number(low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Rule:
    if high < math.inf:
        wanted = f"a number from {low:g} to {high:g}"
    elif low > -math.inf:
        wanted = f"a number above {low:g}" if above else f"a number, {low:g} or more"
    else:
        wanted = "a finite number"

    def parse(value: Any) -> float:
        value = number_in(value)
        return float(_require(_is_number(value) and low <= value <= high and not (above and value == low), value))

    return Rule(wanted, parse, float)


def whole(low: int, high: int) -> Rule:
    def parse(value: Any) -> int:
        value = number_in(value)
        return int(_require(_is_number(value) and value == int(value) and low <= value <= high, value))

    return Rule(f"a whole number from {low:,} to {high:,}", parse, int)


def one_of(*names: str) -> Rule:
    def parse(value: Any) -> str:
        name = str(value).lower()  # None is the name none
        if name not in names:
            raise ValueError(suggest(name, names))
        return name

    return Rule(f"one of {', '.join(names)}", parse)


def optional(rule: Rule) -> Rule:
    def parse(value: Any) -> Any:
        spells_null = rule.kind is not None and str(value).lower() in ("null", "none")
        return None if value is None or spells_null else rule.parse(value)

    return Rule(f"{rule.wanted}, or null", parse, rule.kind, rule.holds_arguments)


def list_of(rule: Rule, example: str, longest: int = 16) -> Rule:
    def parse(value: Any) -> tuple[Any, ...]:
        if value is None and rule.holds_arguments:  # `wrappers:` above lines that are commented out
            return ()
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(rule.parse(item) for item in _require(len(items) <= longest, items))

    wanted = f"a list such as {example}, of at most {longest} items, each {rule.wanted}"
    return Rule(wanted, parse, holds_arguments=rule.holds_arguments)


def _flag(value: Any) -> bool:
    flag = read_word(value) if isinstance(value, str) else value
    return _require(isinstance(flag, bool), flag)


def _arguments(value: Any) -> Arguments:
    written = as_written("arguments", {} if value is None else value)
    return Arguments.of(_require(isinstance(written, dict) and not tag_of(written), written))


UNIT = number(0, 1)
POSITIVE = number(0, above=True)
WIDTHS = list_of(whole(1, 4096), "[64,64]", longest=8)
FLAG = Rule("true or false", _flag)
TEXT = Rule("text", lambda value: _require(isinstance(value, str) and value.strip() != "", value))
MAPPING = Rule("a mapping of names to values, such as {key: value}", _arguments, holds_arguments=True)


# Where equal distances have about equal effects. `horizon` is log(1 - value), which suits a discount.
Scale = Literal["linear", "log", "horizon"]


class Role(Enum):
    """What a key means to the search and the charts, which know no key by its name."""

    DISCOUNT = auto()
    LEARNING_RATE = auto()
    CRITIC_LEARNING_RATE = auto()


class AnyBut(tuple[str, ...]):
    """As the values under which a key applies: all but one. Messages list the example."""

    excluded: str

    def __new__(cls, excluded: str, example: str) -> "AnyBut":
        values = super().__new__(cls, [example])
        values.excluded = excluded
        return values

    def __contains__(self, value: object) -> bool:
        return value != self.excluded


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
    if rule.holds_arguments:  # these are mutable
        return dataclasses.field(default_factory=lambda: rule.parse(default), metadata={"key": key})
    clean: T = rule.parse(default)
    return dataclasses.field(default=clean, metadata={"key": key})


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
        clean = {name: key.rule.check(name, flat[name]) for name, key in self.keys.items() if name in flat}
        applicable = self.applicable(self.defaults | clean)
        return _instantiate(self.cls, self.nest({name: clean[name] for name in clean if name in applicable}))

    def applicable(self, flat: Flat) -> Flat:
        return {name: flat[name] for name, key in self.keys.items() if name in flat and not key.obstacle(flat)}

    def flatten(self, settings: Any) -> Flat:
        """The keys that apply, as JSON holds them."""
        values = {name: functools.reduce(getattr, path, settings) for name, path in self.paths.items()}
        return {name: as_lists(name, value) for name, value in self.applicable(values).items()}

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


def as_lists(name: str, value: Any) -> Any:
    """A clean value as JSON holds it."""
    return [as_lists(name, item) for item in value] if isinstance(value, tuple) else as_written(name, value)


def _instantiate(cls: Any, nested: dict[str, Any]) -> Any:
    return cls(**nested | {name: _instantiate(type_, nested.get(name, {})) for name, type_ in _sections(cls).items()})


@functools.cache
def _sections(cls: Any) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(cls) if dataclasses.is_dataclass(field.type)}


def spell(value: Any) -> str:
    """A value as it is typed in an override."""
    value = readable(value.written if isinstance(value, Arguments) else value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, dict):
        if not all(type(key) is int or _is_bare_key(key) for key in value):  # Hydra's grammar has no quotes for keys
            return f"{{_items_:{spell(list(value.items()))}}}"
        return "{" + ",".join(f"{key}:{spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        reads_as_text = _is_bare_word(value) and read_word(value) is value
        escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", value).replace('"', '\\"')  # other backslashes stand for themselves
        return value if reads_as_text else f'"{escaped}"'
    return repr(value) if isinstance(value, float) else json.dumps(value, default=repr)


def _is_bare_word(text: str) -> bool:
    """Whether Hydra reads it as text without quotes."""
    return bool(re.fullmatch(r"(?!(true|false|null|nan|inf)$)[a-z_][\w./:-]*", text, re.ASCII | re.IGNORECASE))


def _is_bare_key(key: Any) -> bool:
    return isinstance(key, str) and _is_bare_word(key) and ":" not in key
