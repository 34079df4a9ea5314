"""Finds the stored plan that `resume` continues."""

import dataclasses

from reinforce.errors import InputError
from sweeps.config.annotations import annotations_in, is_annotation
from sweeps.config.options import BUDGETS, INCIDENTAL, OPTIONS
from sweeps.config.plan import Plan
from sweeps.driver.words import key_of, name_and_overrides, read_overrides, typed_values
from sweeps.store.folder import Store


def plan_to_resume(words: list[str]) -> tuple[Plan, Store]:
    """Without a name, it takes the latest unfinished result, or else the latest of all."""
    name, overrides = name_and_overrides(words)
    unfinished = [store for store in Store.all() if not store.is_finished()] if name is None else []
    store = unfinished[-1] if unfinished else Store.find(name)
    plan = Plan.from_data(store.manifest().plan)
    labels = [word for word in overrides if is_annotation(key_of(word))]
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
