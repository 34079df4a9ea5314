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
    paces = _seconds_per_run(plan)
    runs = [_runs_by_stage(plan, arm, pace) for arm, pace in zip(plan.arms, paces, strict=True)]
    seconds = None
    if minutes:
        seconds = 60 * minutes
    elif None not in paces:
        timed = zip(paces, runs, strict=True)
        seconds = OVERHEAD_SECONDS + sum(pace * sum(own.values()) for pace, own in timed if pace and own)
    arms = [{"space": arm.spelled, "runs": own} for arm, own in zip(plan.arms, runs, strict=True)]
    return {"arms": arms, "environments": plan.suite, "seconds": seconds}


def _seconds_per_run(plan: Plan) -> list[float | None]:
    """Each arm's pace, from a few seconds of training at its starting values. A user's trainer is not even imported."""
    if plan.has_own_trainer:
        return [None] * len(plan.arms)
    seeds = range(min(plan.options.seeds, _TIMED_SEEDS) if plan.kind == "train" else _TIMED_SEEDS)
    supervisor = Supervisor(plan.options.workers == 0, plan.options.sweep.timeout)
    paces = []
    with supervised_by(supervisor), contextlib.closing(make_evaluator(plan, None, origin_of(plan))) as evaluator:
        for arm in plan.arms:
            params = arm.applicable(arm.starting_params)
            proposal = Proposal("search", 0, params, arm.settings(params), seeds)
            paces.append(evaluator.seconds_per_run(proposal, plan.total_runs()))
    return paces


def _runs_by_stage(plan: Plan, arm: Arm, pace: float | None) -> dict[str, int] | None:
    if plan.kind == "train":
        return {"train": plan.options.seeds}
    budget, minutes = plan.budget(arm), plan.options.sweep.minutes
    if minutes:
        if not pace:
            return None
        budget = plan.budget_within(arm, (60 * minutes - OVERHEAD_SECONDS) / len(plan.arms) / pace)
    choosing = {"search": budget.search_runs, "race": budget.race_runs}
    return choosing | {"confirm": budget.confirm_seeds, "explain": plan.explain_runs(arm, budget)}
