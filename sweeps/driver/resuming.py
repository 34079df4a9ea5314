"""Finds the stored plan that `resume` continues."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from reinforce.errors import InputError
from sweeps.config.annotations import annotations_in, is_annotation
from sweeps.config.options import BUDGETS, INCIDENTAL, OPTIONS
from sweeps.config.plan import Plan
from sweeps.store.folder import OUTPUTS, Store


def plan_to_resume(words: list[str]) -> tuple[Plan, Store]:
    """Without a name: the latest that is unfinished, or else the latest."""
    name, overrides = name_and_overrides(words)
    unfinished = [store for store in Store.all() if not store.is_finished()] if name is None else []
    store = unfinished[-1] if unfinished else Store.find(name)
    plan = Plan.from_data(store.manifest().plan)
    labels = [word for word in overrides if is_annotation(word.lstrip("+~").partition("=")[0])]
    allowed = [*(key for key in INCIDENTAL if key != "name"), *BUDGETS, "sweep.explain_runs", "seeds"]
    changes = read_overrides([word for word in overrides if word not in labels], allowed, "resume")
    changes |= annotations_in(typed_values(labels).items())
    if "seeds" in changes and plan.kind == "sweep":
        raise InputError(f"seeds= adds seeds to a training, and {store.name} is a sweep. Extend it with sweep.runs=N.")
    if len(budgets := changes.keys() & BUDGETS) > 1:
        raise InputError(f"{' and '.join(sorted(budgets))} are both given, but a sweep has one budget. Keep one.")
    if budgets:
        changes = dict.fromkeys(BUDGETS) | changes
    plan = dataclasses.replace(plan, options=OPTIONS.build(OPTIONS.flatten(plan.options) | changes))
    if budgets:
        others = [word for word in plan.search_arguments if not word.startswith(BUDGETS)]
        plan = dataclasses.replace(plan, search_arguments=[*others, plan.budget_in_words])
    plan.check_limits()
    return plan, store


def read_overrides(overrides: Sequence[str], allowed: Sequence[str], command: str) -> dict[str, Any]:
    from sweeps.config.overrides import parse_override
    from sweeps.config.space import Choice, Interval

    values = {}
    for override in map(parse_override, overrides):
        if override.key not in allowed or isinstance(override.value, Choice | Interval):
            raise InputError(f"{override.text}: `reinforce {command}` takes one value each for {', '.join(allowed)}.")
        values[override.key] = override.given
    return values


def typed_values(overrides: Sequence[str]) -> dict[str, Any]:
    from sweeps.config.overrides import parse_override

    return {override.key: override.given for override in map(parse_override, overrides)}


def name_and_overrides(words: list[str]) -> tuple[str | None, list[str]]:
    names = [word for word in words if ("=" not in word and word[:1] != "~") or _is_a_result(word)]
    overrides = [word for word in words if word not in names and not word.startswith("name=")]
    names += [word.removeprefix("name=") for word in words if word not in names and word not in overrides]
    if len(names) > 1:
        raise InputError(f"Give one name, not {' and '.join(names)}. Quote a name that has spaces.")
    return (names[0] if names else None), overrides


def _is_a_result(word: str) -> bool:
    return os.path.isfile(OUTPUTS / word / "manifest.json")  # noqa: PTH113 (a note may be too long for a path)
