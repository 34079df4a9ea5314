"""Compares a sweep's methods with the one that won the race, on each environment and over all of them."""

import dataclasses
from collections.abc import Mapping, Sequence

from sweeps.analysis.intervals import ERROR_RATE, difference_on_shared_seeds, estimate_of_runs, spanning
from sweeps.analysis.measurements import largest_swing
from sweeps.analysis.samples import samples_of
from sweeps.analysis.studies import Sample, Samples, difference_of_means, summarize
from sweeps.config.plan import Plan
from sweeps.evaluators.scales import all_scales
from sweeps.search.crossing import Crossings
from sweeps.search.ledger import Ledger
from sweeps.search.stages import ArmResult
from sweeps.store.estimate import Estimate
from sweeps.store.study import Gap, Scale, Study
from sweeps.store.trial import Trial, method_name
from sweeps.store.verdict import CrossCheck, Verdict


def versus_leader(ledger: Ledger, crossings: Crossings, result: ArmResult, leader: ArmResult) -> Estimate | None:
    """Every arm's winner is confirmed on the same seeds. A difference must also survive the cross-check."""
    own, leaders = result.confirmation, leader.confirmation
    if result is leader or not (own and own.scores and leaders and leaders.scores):
        return None
    swing, error_rate = largest_swing([*result.trials, *leader.trials]), _error_rate(ledger.plan)

    def difference(a: Trial, b: Trial) -> Estimate:  # `sweep.minutes` may give one more seeds
        return difference_on_shared_seeds(a.scores[: len(b.scores)], b.scores, error_rate, swing)

    gap = difference(own, leaders)
    if gap.is_behind(ledger.evaluator.objective.sign):
        return spanning(gap, difference(crossings.trial(result, leader), leaders))
    return spanning(gap, difference(own, crossings.trial(leader, result))) if gap.excludes_zero else gap


def cross_checks(crossings: Crossings) -> list[CrossCheck]:
    return [
        CrossCheck(
            behind.arm.name, ahead.arm.name, trial.params, estimate_of_runs(trial.scores, trial.failed), trial.command
        )
        for behind, ahead, trial in crossings.trained.values()
        if trial.scores
    ]


def _error_rate(plan: Plan) -> float:
    """Each method is held against the leader: on each environment that is tuned apart, and over them all."""
    places = 1 if plan.suite else 1 + len(plan.environments)
    return ERROR_RATE / max((plan.methods - 1) * places, 1)


def study_of(ledger: Ledger, verdict: Verdict, results: Sequence[ArmResult], crossings: Crossings) -> Study | None:
    """It leaves out a method that lacks a score on some environment."""
    plan, is_apart = ledger.plan, verdict.tunes_environments_apart
    if len(plan.arms) == 1 and not plan.environments:
        return None
    if is_apart:
        scales = all_scales(plan, ledger.evaluator, [trial for result in results for trial in result.unselected])
    else:
        scales = {env: ledger.evaluator.scales[env] for env in plan.environments}
    methods: dict[str, dict[str, Sample]] = {}
    for fixed, best in [(arm.fixed, arm.best) for arm in verdict.arms] or [({}, verdict.best)]:
        found = samples_of(ledger.store, best, fixed.get("env", plan.subject), scales)
        methods.setdefault(method_name(fixed), {}).update(found)
    methods = {name: own for name, own in methods.items() if len(own) == (len(scales) or 1)}
    leader = _overall_leader(results, scales) if is_apart else verdict.leader.name if verdict.arms else ""
    pairs = [(name, leader) for name in methods if name != leader and leader in methods]
    sign = ledger.evaluator.objective.sign
    study = summarize(methods, scales, sign, pairs, _error_rate(plan))
    if not is_apart:
        return _with_the_winners_figures(study, verdict)
    gaps = [_cross_checked(gap, methods, scales, results, crossings, _error_rate(plan)) for gap in study.gaps]
    return dataclasses.replace(study, gaps=gaps)


def _cross_checked(
    gap: Gap,
    methods: Mapping[str, Samples],
    scales: Mapping[str, Scale],
    results: Sequence[ArmResult],
    crossings: Crossings,
    error_rate: float,
) -> Gap:
    """Over all environments, with the method that is behind at the other's setting on each."""
    if not gap.difference.excludes_zero:
        return gap
    behind, ahead = (gap.a, gap.b) if gap.difference.mean < 0 else (gap.b, gap.a)
    arms = {(method_name(result.arm.fixed), result.arm.fixed["env"]): result for result in results}
    crossed = {
        env: sample._replace(scores=crossings.trial(arms[behind, env], arms[ahead, env]).scores)
        for env, sample in methods[behind].items()
    }
    sides = {**methods, behind: crossed}
    checked = difference_of_means(sides[gap.a], sides[gap.b], scales, error_rate)
    return dataclasses.replace(gap, difference=spanning(gap.difference, checked))


def _overall_leader(results: Sequence[ArmResult], scales: Mapping[str, Scale]) -> str:
    """By the search and the race alone. Their estimates are signed, so that higher is better."""
    totals: dict[str, float] = {}
    for result in results:
        name, scale = method_name(result.arm.fixed), scales[result.arm.fixed["env"]]
        estimate = scale.sign * result.evidence.estimate(result.winner.number)
        totals[name] = totals.get(name, 0) + float(scale.normalize(estimate))
    return max(totals, key=totals.__getitem__)


def _with_the_winners_figures(study: Study, verdict: Verdict) -> Study:
    """Where a method is one arm, its score and its gap are that arm's, so that the verdict has one figure for each."""
    winners = {arm.name: arm.best for arm in verdict.arms} or {"": verdict.best}
    versus = {arm.name: arm.versus_best for arm in verdict.arms}
    methods = [
        dataclasses.replace(method, mean=Estimate(winners[method.name].score or 0.0, winners[method.name].interval))
        for method in study.methods
    ]
    gaps = [dataclasses.replace(gap, difference=versus[gap.a] or gap.difference) for gap in study.gaps]
    return Study(study.scales, methods, gaps)
