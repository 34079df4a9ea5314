"""Turns a command's overrides into a Plan, refusing bad input before anything is trained or written."""

import dataclasses
import itertools
import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reinforce.config.algorithm_settings import ALGORITHMS
from reinforce.config.schema import Flat, spell
from reinforce.config.settings import SETTINGS, Settings
from reinforce.errors import InputError
from sweeps.config.hydra_config import GROUPS
from sweeps.config.layers import KEYS, SPACE, Layers, canonical
from sweeps.config.options import OPTIONS, Options
from sweeps.config.overrides import Override, parse_override
from sweeps.config.plan import Arm, Plan, Variant, overlay
from sweeps.config.space import Choice, Dimension, Interval, Space, corners, declared

log = logging.getLogger(__name__)

_MOST_VARIANTS = 256


def make_plan(kind: str, words: Sequence[str], config_dir: Path | None = None) -> Plan:
    """`words` are overrides, and at most one config file."""
    files = [
        word for word in words if word.lower().endswith((".yaml", ".yml")) and ("=" not in word or Path(word).exists())
    ]
    if len(files) > 1:
        raise InputError(f"Give one config file, not {' and '.join(files)}.")
    file = Path(files[0]) if files else None
    parsed = _parse([word for word in words if word not in files])
    layers = Layers(config_dir, file)
    given = {key: _clean(override, layers) for key, override in parsed.items()}
    searched = {key: value for key, value in given.items() if isinstance(value, Choice | Interval)}
    pinned = {key: value for key, value in given.items() if key not in searched}
    lists_only = kind == "train"
    if lists_only and searched:
        kind = "sweep"
        for key, dimension in searched.items():
            if isinstance(dimension, Interval):
                raise InputError(
                    f"{parsed[key].text}: `train` takes values and lists. Search it with `reinforce sweep`."
                )
    if kind == "sweep" and "seeds" in pinned:
        pinned.setdefault("sweep.seeds", KEYS["sweep.seeds"].rule.check("seeds", pinned["seeds"]))

    algorithms = searched.pop("algorithm", None)
    fixings = [{"algorithm": name} for name in algorithms.values] if isinstance(algorithms, Choice) else [{}]
    arms, all_options = zip(*(_arm(layers, fixed, pinned, searched, lists_only) for fixed in fixings), strict=True)
    options = all_options[0]
    if options.sweep.name == "grid":
        arms = tuple(_as_grid(arm, options.sweep.trials // len(arms)) for arm in arms)

    structures = [settings for arm in arms for settings in arm.structures()]
    for key in parsed.keys() & SETTINGS.keys.keys():
        _require_use(parsed[key], structures)
    if not options.sweep.objective:
        deterministic = any(ALGORITHMS[settings.algorithm.name].deterministic for settings in structures)
        objective = "evaluation" if deterministic else "final"
        options = dataclasses.replace(options, sweep=dataclasses.replace(options.sweep, objective=objective))

    arguments = [*(["--config-dir", str(config_dir)] if config_dir else []), *([str(file)] if file else [])]
    arguments += [parsed[key].text for key in pinned if key not in OPTIONS.keys]
    if "sweep.objective" in pinned or options.sweep.objective != (all_options[0].sweep.objective or "final"):
        arguments.append(f"sweep.objective={spell(options.sweep.objective)}")
    if "sweep.evaluation_episodes" in pinned:
        arguments.append(parsed["sweep.evaluation_episodes"].text)
    shaping = [o.text for key, o in parsed.items() if key not in pinned or key.startswith(("sweep", "seed"))]
    plan = Plan(kind, options, list(arms), arguments, shaping)
    plan.check_limits()
    return plan


def _parse(overrides: Sequence[str]) -> dict[str, Override]:
    """By key. The last of a repeated key wins, as in Hydra."""
    parsed = {}
    for override in map(parse_override, overrides):
        key = canonical(override.key)
        if key.startswith(SPACE):
            raise InputError(f"{override.text}: on the command line, write {override.text.partition(SPACE)[2]}.")
        parsed[key] = dataclasses.replace(override, key=key)
    if "env.id" in parsed and "env" not in parsed:
        parsed["env"] = dataclasses.replace(parsed.pop("env.id"), key="env")
    return parsed


def _clean(override: Override, layers: Layers) -> Any:
    """The validated value, Choice or Interval. Names of presets are checked when they are composed."""
    key, value = override.key, override.value
    if not isinstance(value, Choice | Interval):
        return _clean_value(key, value, layers)
    _refuse_commas_in_a_number(override)
    if key in OPTIONS.keys:
        fix = "Use seeds=N to train on several seeds." if key == "seed" else "Give it one value."
        raise InputError(f"{override.text}: {key} steers the command, and cannot be searched. {fix}")
    if re.fullmatch(r"[\w.+]*hidden=\d+(,\d+)+", override.text):
        widths = override.text.partition("=")[2]
        choices = ",".join(f"[{width}]" for width in widths.split(","))
        raise InputError(f"{override.text}: write '{key}=[{widths}]' for layers, or '{key}={choices}' to compare.")
    if isinstance(value, Interval):
        return _clean_interval(override, value)
    values = [_clean_value(key, item, layers) for item in value.values]
    if not values:
        raise InputError(f"{override.text} holds no value.")
    choice = Choice(tuple({spell(value): value for value in values}.values()))
    return declared(key, Choice(tuple(sorted(choice.values))) if choice.ordered else choice)


def _refuse_commas_in_a_number(override: Override) -> None:
    """To Hydra, 0,99 and 1,500 are lists of two values. Where a number is the likelier reading, neither is assumed."""
    key, spelled = override.key, override.text.partition("=")[2]
    kind = KEYS[key].rule.kind if key in KEYS else None
    is_decimal = kind is float and re.fullmatch(r"0,(?!1$)\d+|\d+,0\d+", spelled)
    is_grouped = kind is int and re.fullmatch(r"\d,\d{3}|\d{1,3}(,\d{3})*,0\d\d(,\d{3})*", spelled)
    if is_decimal or is_grouped:
        raise InputError(
            f"{override.text}: a comma separates the values of a list. Did you mean "
            f"{key}={spelled.replace(',', '.' if is_decimal else '')}? For a list, write '{key}=choice({spelled})'."
        )


def _clean_value(key: str, value: Any, layers: Layers) -> Any:
    if key == "gamma" and isinstance(value, str) and "${" not in value:
        value = layers.preset("gamma", value).get("gamma")
    if _is_preset(key) or key not in KEYS or "${" in str(value):
        return value
    clean = KEYS[key].rule.check(key, value)
    return list(clean) if isinstance(clean, tuple) else clean


def _clean_interval(override: Override, interval: Interval) -> Dimension:
    key = override.key
    kind = KEYS[key].rule.kind if key in KEYS else None if _is_preset(key) else type(interval.low)
    if kind is None:
        raise InputError(f"{override.text}: {key} is not a number. List its choices, as in {key}=a,b.")
    low, high = (KEYS[key].rule.check(key, end) if key in KEYS else end for end in (interval.low, interval.high))
    if not -math.inf < low < high < math.inf:
        fix = f"Did you mean interval({high:g},{low:g})?" if low > high else f"For one value, write {key}={low:g}."
        raise InputError(f"{override.text}: the lower bound must come first, and lie below the upper. {fix}")
    if interval.scale == "log" and low <= 0:
        raise InputError(f"{override.text}: a log scale needs a lower bound above 0.")
    return declared(key, Interval(low, high, interval.scale, kind is int))


def _is_preset(key: str) -> bool:
    return key in GROUPS and key != "gamma"


def _arm(layers: Layers, fixed: Flat, pinned: Flat, searched: Space, lists_only: bool) -> tuple[Arm, Options]:
    chosen = {key: name for key, name in pinned.items() if _is_preset(key)} | fixed
    values = {key: value for key, value in pinned.items() if not _is_preset(key)}
    first = layers.compose(chosen | {key: d.value(0) for key, d in searched.items() if _is_preset(key)})
    options = OPTIONS.build(overlay(first, values))

    space: Space = {}
    for key, spelled in {} if lists_only else first.items():
        key = key.removeprefix(SPACE) if key.startswith(SPACE) else ""
        if key and spelled is not None and key not in pinned:
            dimension = _clean(parse_override(f"{key}={_as_override(spelled)}"), layers)
            space[key] = dimension if isinstance(dimension, Choice | Interval) else declared(key, Choice((dimension,)))
    if "algorithm" in space:
        raise InputError("sweep.space cannot hold algorithm. List them on the command line: algorithm=reinforce,ppo.")
    for key in space.keys() & layers.file.keys() - {key.removeprefix(SPACE) for key in layers.file if SPACE in key}:
        log.warning("%s is searched, although the config file sets it. To pin it, give it on the command line.", key)
    space |= searched

    groups = [key for key in space if _is_preset(key)]
    combinations = list(itertools.islice(corners({key: space[key] for key in groups}), _MOST_VARIANTS + 1))
    if len(combinations) > _MOST_VARIANTS:
        raise InputError(
            f"The lists of {', '.join(groups)} make over {_MOST_VARIANTS} combinations, which is the limit."
        )
    variants = []
    for presets in combinations:
        composed = overlay(layers.compose(chosen | presets), values)
        variants.append(Variant(presets, {key: value for key, value in composed.items() if key in SETTINGS.keys}))

    used = {key for settings in Arm(fixed, space, variants).structures() for key in settings.flat}
    space = {key: dimension for key, dimension in space.items() if key in used or key not in SETTINGS.keys}
    variants = list({spell(kept.presets): kept for kept in (_within(variant, space) for variant in variants)}.values())
    return Arm(fixed, space, variants), options


def _as_override(spelled: Any) -> str:
    """A file gives a dimension in the grammar of overrides, or as a YAML list of choices."""
    return f"choice({','.join(map(spell, spelled))})" if isinstance(spelled, list) else str(spelled)


def _within(variant: Variant, space: Space) -> Variant:
    return Variant({key: name for key, name in variant.presets.items() if key in space}, variant.values)


def _as_grid(arm: Arm, trials: int) -> Arm:
    intervals = sum(isinstance(dimension, Interval) for dimension in arm.space.values())
    listed = math.prod(len(dimension.values) for dimension in arm.space.values() if isinstance(dimension, Choice))
    points = max(2, int((trials / listed) ** (1 / max(intervals, 1)) + 1e-9))
    grid: dict[str, Dimension] = {
        key: declared(key, d.grid(points)) if isinstance(d, Interval) else d for key, d in arm.space.items()
    }
    return dataclasses.replace(arm, space=grid)


def _require_use(override: Override, structures: list[Settings]) -> None:
    """A key that would change nothing is a mistake."""
    if not any(override.key in settings.flat for settings in structures):
        key, flat = SETTINGS.keys[override.key], SETTINGS.defaults | structures[0].flat
        other = str(key.obstacle(flat))
        raise InputError(
            f"{override.text} has no effect with {other}={flat[other]}. "
            f"Remove it, or use {other}={' or '.join(key.only[other])}."
        )
