"""The top seed of a winner, and what its policy does on fresh episodes."""

import dataclasses
import logging

import numpy as np

from reinforce.errors import ReinforceError
from sweeps.analysis.intervals import estimate
from sweeps.evaluators.interface import best_seed_index
from sweeps.search.ledger import Ledger
from sweeps.store.trial import Trial
from sweeps.store.verdict import BestRun, Evaluation

log = logging.getLogger(__name__)

_EPISODES = 100


def best_runs(ledger: Ledger, trial: Trial) -> list[BestRun]:
    """One for each environment that the trial trained on."""
    runs = [_best_run(ledger, part) for part in ledger.store.parts(trial)]
    if not ledger.plan.environments and ledger.plan.kind == "sweep":
        runs = [_with_evaluation(ledger, run) for run in runs]
    return [_for_export(ledger, run) for run in runs]


def _best_run(ledger: Ledger, trial: Trial) -> BestRun:
    runs = ledger.store.runs(trial.key, "score", "diverged")
    env = trial.params["env"] if ledger.plan.environments else None
    scales = ledger.evaluator.scales
    sign = scales[env].sign if env and scales else ledger.evaluator.objective.sign
    index = best_seed_index(runs["score"], runs["diverged"], np.array(trial.failed), runs["score.mean"], sign)
    run = BestRun(
        trial.key, trial.label, trial.seeds[index], trial.scores[index], bool(runs["diverged"][index]), env=env
    )
    folder = ledger.store.run_folder(run.key, run.seed)
    if any(folder.glob("*")):
        return dataclasses.replace(run, folder=folder.relative_to(ledger.store.folder).as_posix())
    return run


def _with_evaluation(ledger: Ledger, run: BestRun) -> BestRun:
    try:
        returns = None if run.diverged else ledger.evaluator.play(ledger.store, run, _EPISODES)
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
