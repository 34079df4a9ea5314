"""Works out the verdict from the trials. `wording` says it in sentences."""

import dataclasses
from typing import Literal

import numpy as np

from reinforce.config.schema import Role
from sweeps.analysis.best_runs import best_runs
from sweeps.analysis.bounds import bounds_to_widen
from sweeps.analysis.findings import Finder, effects, tied_gammas
from sweeps.analysis.intervals import difference, estimate, estimate_of_runs, half_width_without_skew
from sweeps.analysis.measurements import Measurements
from sweeps.analysis.methods import cross_checks, study_of, versus_leader
from sweeps.analysis.surface import gamma_rate_map
from sweeps.analysis.tryouts import with_tryouts
from sweeps.analysis.wording import with_words
from sweeps.config.space import key_with_role
from sweeps.evaluators.interface import Reference
from sweeps.search.crossing import Crossings
from sweeps.search.ledger import Ledger
from sweeps.search.stages import ArmResult
from sweeps.store.trial import Trial
from sweeps.store.verdict import Failures, Findings, Verdict, Winner


def training_verdict(ledger: Ledger, trial: Trial) -> Verdict:
    objective = ledger.evaluator.objective
    reference = ledger.evaluator.reference(ledger.plan.arms[0].settings({}))
    best = with_tryouts(ledger, _winner(trial, True, [trial], reference, objective.sign))
    runs = best_runs(ledger, trial)
    verdict = Verdict("train", objective, *_landmarks(reference), best, runs[0], best_runs=runs if trial.parts else [])
    verdict = _with_equal_scores(ledger, verdict, trial, [trial])
    verdict = dataclasses.replace(verdict, study=study_of(ledger, verdict, [], Crossings(ledger)))
    return _concluded(ledger, verdict, trial, [trial])


def sweep_verdict(ledger: Ledger, results: list[ArmResult], measurements: list[Measurements]) -> Verdict:
    """Among the arms on one environment the race decides, so that the confirmation seeds still choose nothing."""
    rivals: dict[str | None, list[ArmResult]] = {}
    for result in results:
        rivals.setdefault(result.arm.fixed.get("env"), []).append(result)
    leaders = {env: max(own, key=_standing) for env, own in rivals.items()}
    crossings = Crossings(ledger)
    arms = [
        _findings(ledger, result, found, leaders[result.arm.fixed.get("env")], crossings)
        for result, found in zip(results, measurements, strict=True)
    ]
    runs_to_explain = ledger.plan.methods * max(arm.runs_to_explain for arm in arms)
    arms = [dataclasses.replace(arm, runs_to_explain=runs_to_explain) for arm in arms]
    first = next(arm for arm in arms if arm.leads)
    runs = [run for leader in leaders.values() for run in best_runs(ledger, leader.last_trial)]
    trials = [trial for result in results for trial in result.trials]
    trials += [trial for found in measurements for trial in (*found.tuning, *found.explaining_trials)]
    objective, scored = ledger.evaluator.objective, next(iter(leaders.values())).last_trial
    verdict = Verdict("sweep", objective, first.random_score, first.solved_above, first.best, runs[0], arms)
    verdict = _with_equal_scores(ledger, verdict, scored, trials)
    study = study_of(ledger, verdict, results, crossings)
    verdict = dataclasses.replace(
        verdict, study=study, cross_checks=cross_checks(crossings), best_runs=runs if ledger.plan.environments else []
    )
    return _concluded(ledger, verdict, scored, trials + [trial for *_, trial in crossings.trained.values()])


def _standing(result: ArmResult) -> tuple[bool, float]:
    return result.evidence.has_finished(result.winner.number), result.evidence.estimate(result.winner.number)


def _with_equal_scores(ledger: Ledger, verdict: Verdict, scored: Trial, trials: list[Trial]) -> Verdict:
    """Seeds that a trainer ignores are one sample, and give no interval."""
    are_alike = len(scored.scores) > 1 and all(len(set(trial.scores)) <= 1 for trial in trials)
    if ledger.evaluator.may_ignore_seeds and are_alike:
        arms = [dataclasses.replace(arm, best=dataclasses.replace(arm.best, interval=None)) for arm in verdict.arms]
        best = dataclasses.replace(verdict.best, interval=None)
        verdict = dataclasses.replace(verdict, best=best, arms=arms, equal_scores=True)
    return verdict


def _concluded(ledger: Ledger, verdict: Verdict, scored: Trial, trials: list[Trial]) -> Verdict:
    """`scored` is the winner's last trial."""
    verdict = dataclasses.replace(verdict, failures=_failures(ledger, trials))
    if verdict.best.learned is False:
        verdict = dataclasses.replace(verdict, symptom=_symptom(ledger, scored))
    if verdict.objective.is_info:
        verdict = dataclasses.replace(verdict, runs_without_a_value=_runs_without_a_value(ledger, trials))
    return with_words(verdict, ledger.evaluator.notes)


def _runs_without_a_value(ledger: Ledger, trials: list[Trial]) -> int:
    name, count = f"measure.{ledger.evaluator.objective.name}", 0
    for trial in _parts(ledger, trials):
        if trial.state != "pruned":
            count += int(np.sum(~np.isfinite(ledger.store.runs(trial.key, name)[name]) & np.logical_not(trial.lost)))
    return count


def _symptom(ledger: Ledger, trial: Trial) -> Literal["collapsed", "rising"] | None:
    """Of a setting that learned nothing."""
    if all(ledger.evaluator.has_collapsed(ledger.store, part) for part in ledger.store.parts(trial)):
        return "collapsed"
    spans = np.array([trial.early_returns, trial.late_returns], float)
    early, late = spans[:, np.isfinite(spans).all(axis=0)]
    return "rising" if len(late) and estimate(late - early).is_ahead(1) else None


def _parts(ledger: Ledger, trials: list[Trial]) -> list[Trial]:
    return [part for trial in trials for part in ledger.store.parts(trial)]


def _failures(ledger: Ledger, trials: list[Trial]) -> Failures | None:
    failed = _parts(ledger, [trial for trial in trials if trial.failures])
    failed = [trial for trial in failed if trial.failures]
    if not failed:
        return None
    count, runs = sum(len(trial.failures) for trial in failed), sum(trial.runs for trial in trials)
    return Failures(count, runs, failed[0].number, failed[0].failures[0])


def _landmarks(reference: Reference | None) -> tuple[float | None, float | None]:
    """The random policy's score, and the score that counts as solved."""
    return (reference.random_score, reference.solved_above) if reference else (None, None)


def _findings(
    ledger: Ledger, result: ArmResult, found: Measurements, leader: ArmResult, crossings: Crossings
) -> Findings:
    plan, arm, winner, sign = ledger.plan, result.arm, result.winner, ledger.evaluator.objective.sign
    confirmation = result.confirmation if result.confirmation and result.confirmation.scores else None
    race_scores = [score for trial in result.race if trial.number == winner.number for score in trial.scores]
    reference = ledger.evaluator.reference(arm.settings(winner.params))
    best = dataclasses.replace(
        _winner(confirmation or winner, confirmation is not None, result.trials, reference, sign),
        command=confirmation.command if confirmation else plan.command(arm.settings(winner.params), winner.params),
        tuning_score=winner.score,
        race_score=float(np.mean(race_scores)) if race_scores else None,
    )
    finder = Finder(plan, arm, found, _known_scores(result.trials, reference), sign)
    profile, ablations, broken = finder.gamma_profile(best), finder.ablations(), finder.broken()
    discount = key_with_role(arm.space, Role.DISCOUNT)
    random_score, solved_above = _landmarks(reference)
    return Findings(
        with_tryouts(ledger, best),
        trials=len(result.search),
        effects=effects(list(arm.space), ablations, broken),
        map=gamma_rate_map(result, sign),
        bounds=bounds_to_widen(plan, result, ablations, sign),
        versus_best=versus_leader(ledger, crossings, result, leader),
        gamma_profile=profile,
        tied_gamma=tied_gammas(profile, winner.params[discount]) if discount and profile else None,
        ablations=ablations,
        unmeasured=found.unmeasured,
        runs_to_explain=found.runs_for_all,
        broken=broken,
        fixed=arm.fixed,
        leads=result is leader,
        random_score=random_score,
        solved_above=solved_above,
    )


def _known_scores(trials: list[Trial], reference: Reference | None) -> list[float]:
    return [score for trial in trials for score in trial.scores] + ([reference.random_score] if reference else [])


def _winner(trial: Trial, is_fresh: bool, trials: list[Trial], reference: Reference | None, sign: int) -> Winner:
    """Only scores that chose nothing are reported. `trials` are all of the arm's."""
    scores = trial.scores if is_fresh else []
    found = estimate_of_runs(scores, trial.failed, _known_scores(trials, reference), sign) if scores else None
    solved = None
    if found and reference and reference.solved_above is not None:
        solved = found.mean > reference.solved_above
    return Winner(
        trial.number,
        trial.key,
        trial.params,
        trial.settings,
        trial.command,
        score=found.mean if found else None,
        interval=found.interval if found else None,
        seeds=len(scores),
        learned=_beats_random(scores, reference, sign),
        solved=solved,
        failed=sum(trial.lost) if scores else 0,
        median=float(np.median(scores)) if scores else None,
        worst=min(scores, key=lambda score: sign * score, default=None),
    )


def _beats_random(scores: list[float], reference: Reference | None, sign: int) -> bool | None:
    if reference is None or len(scores) < 2:
        return None
    random = reference.random_scores
    gain = difference(scores, random if len(random) > 1 else random.repeat(2))  # an exact measure has no variance
    if sign * gain.mean > half_width_without_skew(gain):
        return True
    if sign * (np.median(scores) - random.mean()) > 3 * random.std():
        return None  # most seeds are far ahead, but they are too few or too unlike for an interval to show it
    return False
