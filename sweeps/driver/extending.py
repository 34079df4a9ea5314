"""Whether a plan may continue a folder: it must be the same, or differ only by a larger budget or more seeds."""

import dataclasses
import re

from reinforce.errors import InputError
from sweeps.config.arm import count_sweeps
from sweeps.config.options import BUDGETS, OPTIONS, SIZES
from sweeps.config.plan import Plan
from sweeps.store.completeness import is_whole
from sweeps.store.folder import Store
from sweeps.store.manifest import Manifest
from sweeps.store.trial import is_race

_EXPLAIN = "sweep.explain_runs"


def with_stored_sizes(store: Store, plan: Plan) -> Plan:
    """Format 1 stored its defaults as if they were given, so the command that made such a folder takes them from it."""
    stored = Plan.from_data(store.manifest().plan)
    if stored.preset_runs is not None:
        return plan
    before, now = OPTIONS.flatten(stored.options), OPTIONS.flatten(plan.options)
    left_open = [key for key in (*SIZES, *(() if plan.budget_in_words else BUDGETS)) if now[key] is None]
    if now["sweep"] == "bayes":
        left_open.append("sweep")
    options = OPTIONS.build(now | {key: before[key] for key in left_open})
    return dataclasses.replace(plan, options=options, preset_runs=None)


def is_extension(store: Store, stored: Plan, plan: Plan) -> bool:
    """Raises unless the plan is the stored one, or extends it."""
    before, now = stored.identity(), plan.identity()
    changed = [key for key in before | now if before.get(key) != now.get(key)]
    if not changed:
        return False
    if changed == ["seeds"]:
        _require_all_seeds(store, plan)
        return True
    if changed == [_EXPLAIN] and (plan.options.sweep.explain_runs or 0) > (stored.options.sweep.explain_runs or 0):
        return True
    if set(changed) <= {*BUDGETS, _EXPLAIN} and changed != [_EXPLAIN]:
        return _grows(store, stored, plan)
    shown = "".join(
        f"\n  {key}: {before.get(key, 'unused')} then, {now.get(key, 'unused')} now" for key in changed[:12]
    )
    raise InputError(
        f"{store.name} was started with other settings:{shown}\nOnly a larger budget can continue it. "
        f"Choose another name, or continue it as it was with: {store.command('resume')}"
    )


def extended(store: Store, manifest: Manifest, plan: Plan) -> Manifest:
    """Makes room for more. TPE and random search choose again from their search alone, as a fresh sweep would."""
    store.reopen()
    if plan.kind == "train":
        command = re.sub(r" seeds=\S+", "", manifest.command)
        return dataclasses.replace(manifest, plan=plan.to_data(), command=f"{command} seeds={plan.options.seeds}")
    has_more_to_choose = plan.budget_in_words != Plan.from_data(manifest.plan).budget_in_words
    if has_more_to_choose and plan.options.sweep.name in ("tpe", "random"):
        store.keep_only_the_search(len(plan.arms))
    command = re.sub(rf" ({'|'.join(map(re.escape, (*BUDGETS, _EXPLAIN)))})=\S+", "", manifest.command)
    words = [word for word in plan.explanation_in_words.split() if not word.endswith("=null")]
    return dataclasses.replace(manifest, plan=plan.to_data(), command=" ".join([command, *words]))


def _require_all_seeds(store: Store, plan: Plan) -> None:
    if plan.suite:
        raise InputError(f"Seeds cannot be added to {store.name}, a training on several environments. Train anew.")
    aside = store.seeds_set_aside() if is_whole(store.earlier_seeds) else None
    trials = [store.trial(key) for key in store.keys() if is_whole(store.trial_path(key))]  # noqa: SIM118
    trials = trials or ([aside[0]] if aside else [])
    has = max((len(trial.seeds) for trial in trials), default=0)
    if plan.options.seeds < has:
        raise InputError(
            f"seeds={plan.options.seeds}: {store.name} has {has:,} seeds already, and seeds counts them all. "
            f"To add {plan.options.seeds:,}, give seeds={has + plan.options.seeds}."
        )


def _grows(store: Store, stored: Plan, plan: Plan) -> bool:
    sweep = plan.options.sweep
    if sweep.trials and all(arm.is_grid or stored.budget(arm).sampler == "grid" for arm in stored.arms):
        raise InputError(f"{store.name} tries a fixed set of settings, so sweep.trials cannot extend it.")
    unit, has, asked = _amounts(store, stored, plan)
    if asked < has or not plan.budget_in_words:
        raise InputError(
            f"{store.name} has a budget of {has:,.6g} {unit}. Only a larger sweep.{unit} can continue it. "
            f"Choose another name, or continue it as it was with: {store.command('resume')}"
        )
    if asked == has and store.is_finished():
        raise InputError(f"{store.name} already has {has:,.6g} {unit}. Give a larger sweep.{unit} to extend it.")
    rounds = [each for budget in map(plan.budget, plan.arms) for each in budget.race(budget.trials, 0)]
    least_race = sum(each.entrants * each.seeds for each in rounds) // count_sweeps(plan.arms)
    if sweep.runs and sweep.name not in ("tpe", "random") and asked < has + least_race:
        raise InputError(
            f"An extension races again, for {least_race:,} runs. Give sweep.runs={has + least_race:.0f} or more."
        )
    return True


def _amounts(store: Store, stored: Plan, plan: Plan) -> tuple[str, float, float]:
    """The unit of the plan's budget, the amount that the folder has, and the amount that the plan asks for."""
    before, now = stored.options.sweep, plan.options.sweep
    sweeps = count_sweeps(plan.arms)
    waves = store.all_waves(len(plan.arms))
    if now.minutes:
        return "minutes", before.minutes or max((wave.seconds_used for wave in waves), default=0) / 60, now.minutes
    chosen = [trial for trial in store.trials() if trial.stage == "search" or is_race(trial.stage)]
    budgets = [] if before.minutes else list(map(stored.budget, stored.arms))
    if now.trials:
        planned = sum(budget.trials for budget in budgets if budget.runs is None)
        tried = sum(trial.stage == "search" for trial in chosen)
        return "trials", before.trials or max(planned, tried) // sweeps, now.trials
    planned = sum(budget.choosing_runs for budget in budgets)
    spent = sum(trial.cost for trial in chosen)
    return "runs", before.runs or (planned or spent) / sweeps, now.runs or 0
