"""Works out the verdict from the trials. `wording` says it in sentences."""

import dataclasses
import logging

import numpy as np

from reinforce.errors import ReinforceError
from sweeps.analysis.bounds import bounds_to_widen
from sweeps.analysis.effects import effects, tests_single_seeds
from sweeps.analysis.intervals import difference, estimate, estimate_with_failures
from sweeps.analysis.profiles import gamma_curve, gamma_rate_map
from sweeps.analysis.wording import with_words
from sweeps.evaluators.interface import Reference, best_seed_index
from sweeps.search.ledger import Ledger
from sweeps.search.stages import ArmResult
from sweeps.store.trial import Trial
from sweeps.store.verdict import BestRun, Effect, Estimate, Evaluation, Failures, Findings, Verdict, Winner

log = logging.getLogger(__name__)

BEST_RUN_EPISODES = 100


def training_verdict(ledger: Ledger, trial: Trial) -> Verdict:
    objective = ledger.evaluator.objective
    reference = ledger.evaluator.reference(ledger.plan.arms[0].settings({}))
    best = _winner(trial, trial.scores, reference, objective.sign)
    best_run = _for_export(ledger, _best_run(ledger, trial))
    verdict = Verdict("train", objective, *_landmarks(reference), best, best_run, failures=_failures([trial]))
    return with_words(_heeding_equal_scores(ledger, verdict, trial), ledger.evaluator.notes)


def sweep_verdict(ledger: Ledger, results: list[ArmResult]) -> Verdict:
    """Among arms the race decides, so that the confirmation seeds still choose nothing."""
    leader = max(results, key=_standing)
    arms = [_findings(ledger, result, leader) for result in results]
    best = next(arm.best for arm in arms if arm.best.trial == leader.winner.number)
    best_run = _for_export(ledger, _with_evaluation(ledger, _best_run(ledger, leader.last_trial)))
    landmarks = _landmarks(_reference(ledger, leader))
    failures = _failures([trial for result in results for trial in result.trials])
    verdict = Verdict("sweep", ledger.evaluator.objective, *landmarks, best, best_run, arms, failures)
    return with_words(_heeding_equal_scores(ledger, verdict, leader.last_trial), ledger.evaluator.notes)


def _standing(result: ArmResult) -> tuple[bool, float]:
    return result.evidence.has_finished(result.winner.number), result.evidence.estimate(result.winner.number)


def _heeding_equal_scores(ledger: Ledger, verdict: Verdict, trial: Trial) -> Verdict:
    """Seeds that a trainer ignores are one sample, not many, so nothing that rests on their number stands."""
    if not ledger.evaluator.may_ignore_seeds or len(trial.scores) < 2 or len(set(trial.scores)) > 1:
        return verdict
    best = dataclasses.replace(verdict.best, interval=None)
    arms = []
    for arm, findings in zip(ledger.plan.arms, verdict.arms, strict=False):
        untested = {key: Effect(None, False, effect.importance) for key, effect in findings.effects.items()}
        is_void = tests_single_seeds(arm) and not _any_seeds_differ(ledger)
        arms.append(dataclasses.replace(findings, best=best, effects=untested if is_void else findings.effects))
    return dataclasses.replace(verdict, best=best, arms=arms, equal_scores=True)


def _any_seeds_differ(ledger: Ledger) -> bool:
    return any(len(set(trial.scores)) > 1 for trial in ledger.store.trials())


def _failures(trials: list[Trial]) -> Failures | None:
    failed = [trial for trial in trials if trial.failures]
    if not failed:
        return None
    count, runs = sum(len(trial.failures) for trial in failed), sum(len(trial.seeds) for trial in trials)
    return Failures(count, runs, failed[0].number, failed[0].failures[0])


def _reference(ledger: Ledger, result: ArmResult) -> Reference | None:
    return ledger.evaluator.reference(result.arm.settings(result.winner.params))


def _landmarks(reference: Reference | None) -> tuple[float | None, float | None]:
    """The random policy's score, and the score that counts as solved."""
    return (reference.random_score, reference.solved_above) if reference else (None, None)


def _findings(ledger: Ledger, result: ArmResult, leader: ArmResult) -> Findings:
    winner, confirmation, sign = result.winner, result.confirmation, ledger.evaluator.objective.sign
    fresh_scores = confirmation.scores if confirmation else []
    race_scores = [score for trial in result.race if trial.number == winner.number for score in trial.scores]
    best = dataclasses.replace(
        _winner(
            confirmation if confirmation and fresh_scores else winner, fresh_scores, _reference(ledger, result), sign
        ),
        command=ledger.plan.command(result.arm.settings(winner.params), winner.params),
        tuning_score=winner.score,
        race_score=float(np.mean(race_scores)) if race_scores else None,
    )
    found = effects(result)
    return Findings(
        best,
        trials=len(result.search),
        effects=found,
        gamma_curve=gamma_curve(result, sign),
        map=gamma_rate_map(result, sign),
        bounds=bounds_to_widen(ledger.plan, result, found),
        versus_best=_paired_difference(result, leader),
    )


def _paired_difference(result: ArmResult, leader: ArmResult) -> Estimate | None:
    """Every arm's winner is confirmed on the same seeds."""
    if result is leader or result.confirmation is None or leader.confirmation is None:
        return None
    if not result.confirmation.scores or not leader.confirmation.scores:
        return None
    return estimate(np.subtract(result.confirmation.scores, leader.confirmation.scores))


def _winner(trial: Trial, fresh_scores: list[float], reference: Reference | None, sign: int) -> Winner:
    """`fresh_scores` are those that chose nothing. Without any, the winner has no score to report."""
    found = estimate_with_failures(fresh_scores, trial.failed) if fresh_scores else None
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
        seeds=len(fresh_scores),
        learned=_beats_random(fresh_scores, reference, sign),
        solved=solved,
        failed=len(trial.failures) if fresh_scores else 0,
    )


def _beats_random(scores: list[float], reference: Reference | None, sign: int) -> bool | None:
    if reference is None or len(scores) < 2:
        return None
    random = reference.random_scores
    gain = difference(scores, random if len(random) > 1 else random.repeat(2))  # an exact measure has no variance
    if gain.excludes_zero and sign * gain.mean > 0:
        return True
    if all(sign * (score - random.mean()) > 3 * random.std() for score in scores):
        return None  # every seed is far ahead, but they are too few or too unlike for an interval to show it
    return False


def _best_run(ledger: Ledger, trial: Trial) -> BestRun:
    runs = ledger.store.runs(trial.key, "score", "diverged")
    index = best_seed_index(
        runs["score"], runs["diverged"], np.array(trial.failed), runs["score.mean"], ledger.evaluator.objective.sign
    )
    run = BestRun(trial.key, trial.label, trial.seeds[index], trial.scores[index], bool(runs["diverged"][index]))
    folder = ledger.store.run_folder(run.key, run.seed)
    if any(folder.glob("*")):
        return dataclasses.replace(run, folder=folder.relative_to(ledger.store.folder).as_posix())
    return run


def _with_evaluation(ledger: Ledger, run: BestRun) -> BestRun:
    try:
        returns = None if run.diverged else ledger.evaluator.play(ledger.store, run, BEST_RUN_EPISODES)
    except ReinforceError as error:  # the sweep's result stands without it
        log.warning("The best run could not be played on fresh episodes. %s", error)
        return run
    if returns is None:
        return run
    found = estimate(returns)
    evaluation = Evaluation(found.mean, found.interval, len(returns), ledger.evaluator.objective.plays_greedily)
    return dataclasses.replace(run, evaluation=evaluation)


def _for_export(ledger: Ledger, run: BestRun) -> BestRun:
    if run.diverged:
        return run
    return dataclasses.replace(run, why_it_samples=ledger.evaluator.why_to_sample(ledger.store, run))
