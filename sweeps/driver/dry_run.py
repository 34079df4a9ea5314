"""`--dry-run`: what a command would train, and for how long. It writes nothing."""

import contextlib
from typing import Any

from reinforce.isolation.supervision import Supervisor, supervised_by
from sweeps.config.arm import Arm
from sweeps.config.plan import Plan
from sweeps.driver.command import make_evaluator, origin_of
from sweeps.evaluators.interface import Proposal
from sweeps.search.clock import OVERHEAD_SECONDS

_TIMED_SEEDS = 24


def dry_run(plan: Plan) -> dict[str, Any]:
    """Each arm's `space` and `runs` by stage, on each of the `environments`, and the expected `seconds`.

    What cannot be known is None.
    """
    minutes = plan.options.sweep.minutes if plan.kind == "sweep" else None
    arms = []
    seconds: float | None = OVERHEAD_SECONDS
    for arm in plan.arms:
        pace = _seconds_per_run(plan, arm)
        runs = _runs_by_stage(plan, arm, pace)
        arms.append({"space": arm.spelled, "runs": runs})
        seconds = None if seconds is None or pace is None or runs is None else seconds + pace * sum(runs.values())
    return {"arms": arms, "environments": plan.suite, "seconds": 60 * minutes if minutes else seconds}


def _seconds_per_run(plan: Plan, arm: Arm) -> float | None:
    """A few seconds of training at the starting values. A user's trainer is not even imported."""
    if plan.has_own_trainer:
        return None
    params = arm.applicable({key: dimension.value(0.5) for key, dimension in arm.space.items()} | arm.start)
    seeds = range(plan.options.seeds if plan.kind == "train" else _TIMED_SEEDS)[:_TIMED_SEEDS]
    supervisor = Supervisor(plan.options.workers == 0, plan.options.sweep.timeout)
    with supervised_by(supervisor), contextlib.closing(make_evaluator(plan, None, origin_of(plan))) as evaluator:
        return evaluator.seconds_per_run(Proposal("search", 0, params, arm.settings(params), seeds), plan.total_runs())


def _runs_by_stage(plan: Plan, arm: Arm, pace: float | None) -> dict[str, int] | None:
    if plan.kind == "train":
        return {"train": plan.options.seeds}
    budget, minutes = plan.budget(arm), plan.options.sweep.minutes
    if minutes and not pace:
        return None
    if minutes and pace:
        budget = plan.budget_within(arm, (60 * minutes - OVERHEAD_SECONDS) / len(plan.arms) / pace)
    choosing = {"search": budget.search_runs, "race": budget.race_runs}
    return choosing | {"confirm": budget.confirm_seeds, "explain": plan.explain_runs(arm, budget)}
