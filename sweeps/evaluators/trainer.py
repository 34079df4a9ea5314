"""A user's own function or command as an evaluator."""

import contextlib
import dataclasses
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import Flat
from reinforce.errors import InputError, ReinforceError
from reinforce.isolation.child import FINISHED, Child, Died, can_fork
from reinforce.isolation.supervision import items_of
from reinforce.sources.digests import source_digests
from reinforce.sources.edits import EditWatch
from reinforce.sources.trust import remember_scripts
from sweeps.config.plan import Plan
from sweeps.evaluators.interface import Evaluator, Outcome, Proposal, has_run_well, how_to_debug
from sweeps.execution.executor import Executor
from sweeps.execution.failures import FirstRuns
from sweeps.execution.local import LocalExecutor
from sweeps.execution.progress import Progress
from sweeps.store.folder import Store
from sweeps.store.run_results import RunResult
from sweeps.store.trial import RunId, is_key_of, split_key
from sweeps.store.verdict import BestRun, Objective
from sweeps.store.wave import SPANS, Pruner
from sweeps.trainers.check import TrainerCheck
from sweeps.trainers.dispatcher import Dispatcher
from sweeps.trainers.gpus import visible_gpus
from sweeps.trainers.job import Run
from sweeps.trainers.run_folders import keep_only
from sweeps.trainers.scores import common_axis, on_axis

log = logging.getLogger(__name__)

_OBJECTIVES = {
    "final": "the last score that the trainer gives",
    "mean": "the mean of the scores that the trainer gives",
}


class TrainerEvaluator(Evaluator):
    """Making one refuses what cannot be run, and writes nothing. `client` is a Dask Client to train on."""

    may_ignore_seeds = True

    def __init__(self, plan: Plan, client: Any = None) -> None:
        self._plan, structures = plan, plan.structures()
        self.objective = _objective(str(plan.options.sweep.objective), plan.options.sweep.direction)
        self._said: set[str] = set()
        is_local = client is None and plan.options.cluster is None
        self._gpus, workers = _gpus_and_workers(plan) if is_local else ([], None)
        forks = is_local and not self._gpus
        if is_local:
            _check_locally(TrainerCheck(structures, Path.cwd()), here=forks or workers == 0)
        self._edits = EditWatch(structures, inherits=forks and can_fork())
        self._executor = LocalExecutor(workers, True, forks=forks) if is_local else _on_a_cluster(plan, client)
        remember_scripts(structures)

    def close(self) -> None:
        self._executor.close()

    @contextlib.contextmanager
    def checkpointing(self, store: Store, progress: Progress) -> Iterator[None]:
        self._store, self._progress = store, progress
        self._dispatcher = Dispatcher(self._executor, store, progress, self._edits, self._gpus)
        yield
        store.ended_runs.unlink(missing_ok=True)

    def evaluate(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> Iterator[Outcome]:
        """A run cannot be paused until its siblings catch up, so pruning judges a trial by its first seed."""
        if pruner and pruner.points < 2:
            self._say_once("Nothing is pruned: that needs runs that give several scores, and all about equally many.")
            pruner = None
        by_key = {proposal.key: proposal for proposal in proposals}
        at_risk = {proposal.key for proposal in proposals if pruner and proposal.number not in pruner.spared}
        for proposal in proposals:
            is_at_risk = proposal.key in at_risk
            self._dispatcher.add(self._runs(proposal.on_seeds(1), pruner) if is_at_risk else self._runs(proposal))
        ended: Counter[str] = Counter()
        for result in self._dispatcher.drain(self._first_runs(by_key)):
            proposal = by_key[result.key]
            ended[result.key] += 1
            if result.pruned and pruner:
                self._progress.add(1 - len(proposal.seeds))
                yield dataclasses.replace(self._outcome(proposal), share=result.points / pruner.points)
                continue
            if result.key in at_risk and ended[result.key] == 1:
                self._dispatcher.add(self._runs(proposal)[1:])
            if ended[result.key] == len(proposal.seeds):
                yield self._outcome(proposal)

    def under_way(self) -> dict[RunId, float]:
        return self._dispatcher.under_way()

    def has_curves(self, proposal: Proposal, seeds: range) -> bool:
        """Each run has steps of its own."""
        return len(seeds) == 1 and (proposal.key, seeds.start) in self._dispatcher.reports

    def curves_so_far(self, proposal: Proposal, seeds: range) -> Arrays:
        report = self._dispatcher.reports[proposal.key, seeds.start]
        curves = {f"curve.{name}": np.array([values]) for name, values in report.series.items()}
        return curves | {"curve.steps": np.array([report.steps]), "progress": np.zeros(1)}

    def starting_values(self) -> Flat:
        """The defaults in a function's signature. A worker reads them, since only there must it be importable."""
        structures = self._plan.structures()
        if not structures[0].trainer:
            return {}
        self._executor.slots(0)
        self._executor.submit(TrainerCheck(structures[:1], Path.cwd()))
        defaults: Flat = {}
        while True:
            for _, event in self._executor.events():
                if event is FINISHED or isinstance(event, Died):
                    return {f"params.{name}": value for name, value in defaults.items()}
                if isinstance(event, dict):
                    defaults = event

    def export(self, store: Store, run: BestRun) -> None:
        """A winner from before the sweep was extended keeps the files of its confirmation."""
        number, folders = split_key(run.key)[1], [folder.name for folder in store.run_folders.glob("*")]
        keep_only(store.run_folders, [key for key in folders if key.startswith("confirm") or is_key_of(key, number)])

    def _runs(self, proposal: Proposal, pruner: Pruner | None = None) -> list[Run]:
        return [Run(proposal.key, seed, proposal.settings, self.objective.name, pruner) for seed in proposal.seeds]

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message)

    def _first_runs(self, by_key: dict[str, Proposal]) -> FirstRuns | None:
        """None once a run has ended well."""
        first = next(iter(by_key.values()), None)
        has_one_ended = any(key in by_key for key, _ in self._dispatcher.results)
        if first is None or has_one_ended or has_run_well(self._plan, self._store, first):
            return None
        run_ids = [(key, seed) for key, proposal in by_key.items() for seed in proposal.seeds]
        return FirstRuns(run_ids, lambda run_id: how_to_debug(self._plan, by_key[run_id[0]], run_id[1]))

    def _outcome(self, proposal: Proposal) -> Outcome:
        results = self._dispatcher.results
        runs = [results.pop((proposal.key, seed)) for seed in proposal.seeds if (proposal.key, seed) in results]
        scores = np.array([run.score for run in runs])
        if len(runs) > 1 and np.ptp(scores) == 0 and scores[0] % 1:  # whole numbers agree by chance
            self._say_once("Each seed of a trial gave the same score. Does the trainer use its seed?")
        return Outcome(
            proposal.on_seeds(len(runs)),
            None if runs[0].pruned else scores,
            diverged=np.zeros(len(runs), bool),
            mean_returns=np.full(len(runs), np.nan),
            returns=dict(zip(SPANS, np.array([run.span_scores for run in runs]).T, strict=True)),
            steps=sum(run.trained_steps for run in runs),
            seconds=sum(run.seconds for run in runs),
            started=min(run.started for run in runs),
            arrays=_arrays(runs),
            failures={run.seed: run.failure for run in runs if run.failure},
            points=max(run.points for run in runs),
        )


def _objective(name: str, direction: str) -> Objective:
    if name not in _OBJECTIVES:
        raise InputError(f"sweep.objective={name}: for your own trainer it must be one of {', '.join(_OBJECTIVES)}.")
    if direction == "minimize":
        return Objective(name, f"{_OBJECTIVES[name]}, lower is better", sign=-1)
    return Objective(name, _OBJECTIVES[name], sign=1)


def _gpus_and_workers(plan: Plan) -> tuple[list[str], int | None]:
    """A run that finds its GPU full would count against its trial, so by default none shares one."""
    workers, per_gpu = plan.options.workers, plan.options.runs_per_gpu
    gpus = visible_gpus()
    if not gpus or workers == 0:
        return [], workers
    if per_gpu is None and workers is None:
        log.info("Each of the %s visible GPUs takes one run at a time. runs_per_gpu=N lets runs share one.", len(gpus))
    if per_gpu is None:
        return gpus, workers or len(gpus)
    return gpus, min(workers or per_gpu * len(gpus), per_gpu * len(gpus))


def _check_locally(check: TrainerCheck, *, here: bool) -> None:
    if here:
        check()
        return
    with contextlib.closing(Child(check, fork=False)) as child:  # importing could take GPU memory for good
        try:
            list(items_of(child))
        except Died as death:
            raise ReinforceError(f"Importing the trainer {death.what}") from None


def _on_a_cluster(plan: Plan, client: Any) -> Executor:
    from sweeps.execution.cluster import ClusterExecutor

    check = TrainerCheck(plan.structures(), Path.cwd(), source_digests(plan.structures()))
    return ClusterExecutor(client or plan.options.cluster, check)


def _arrays(runs: list[RunResult]) -> Arrays:
    axis = common_axis([run.steps for run in runs])
    arrays = {
        "seed": np.array([run.seed for run in runs]),
        "played.steps": np.array([run.trained_steps for run in runs]),
        "curve.steps": np.tile(axis, (len(runs), 1)),
    }
    for name in dict.fromkeys(["score", *(name for run in runs for name in run.series)]):
        curves = [on_axis(axis, run.steps, run.series.get(name, [np.nan] * len(run.steps))) for run in runs]
        arrays[f"curve.{name}"] = np.array(curves)
        if name != "score":
            arrays[f"measure.{name}"] = np.array([run.last_values.get(name, np.nan) for run in runs])
    return arrays
