"""The built-in algorithms as an evaluator: runs of the same structure train together, as a population."""

import contextlib
import dataclasses
import functools
import logging
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reinforce.arrays import Arrays, join_shared, select
from reinforce.config.settings import Settings
from reinforce.envs.inspection import forget_inspections, inspect
from reinforce.envs.task import Task
from reinforce.errors import ReinforceError
from reinforce.export.model import write_model
from reinforce.export.shapes import shapes_of
from reinforce.isolation.child import Died, can_fork
from reinforce.isolation.supervision import isolated
from reinforce.sources.edits import EditWatch
from reinforce.sources.trust import foreign_names
from reinforce.training.info_curves import MOST_KEYS, by_name, has_too_many_keys
from reinforce.training.random_policy import random_info, random_measure, random_returns
from reinforce.training.trainer import Run, Trainer
from reinforce.training.warm_start import LEARNED, WarmStart
from sweeps.config.plan import Plan
from sweeps.evaluators.conventions import conventions, merged
from sweeps.evaluators.greedy import why_to_sample
from sweeps.evaluators.interface import (
    Evaluator,
    Outcome,
    Played,
    Proposal,
    Reference,
    best_seed_index,
    has_run_well,
    how_to_debug,
)
from sweeps.evaluators.scoring import (
    mean_return,
    penalised_scores,
    raw_scores,
    require_info,
    scored_info,
    shared_objective,
)
from sweeps.evaluators.starting import checked_start
from sweeps.evaluators.tryouts import check_tryouts, try_out
from sweeps.execution.checkpoint import Snapshot, episode_arrays
from sweeps.execution.chunks import Context, runs_users_code, trainer_for
from sweeps.execution.executor import Executor
from sweeps.execution.failures import FirstRuns
from sweeps.execution.local import LocalExecutor
from sweeps.execution.progress import Progress, Stopwatch
from sweeps.execution.scheduler import Scheduler
from sweeps.execution.sizing import chunk_limit
from sweeps.store.curve_points import last_values
from sweeps.store.folder import Store
from sweeps.store.origin import Origin
from sweeps.store.playback import record_playback
from sweeps.store.trial import EXPLAINING, RunId, Trial
from sweeps.store.verdict import RETURN_OBJECTIVES, BestRun
from sweeps.store.wave import SPANS, Pruner

log = logging.getLogger(__name__)

_STAGES_THAT_KEEP_EVERY_POLICY = ("train", "confirm")
_OF_A_POLICY = ("policy.", LEARNED)
_MOST_PROBLEMS = 40
_COLLAPSED_ENTROPY = 0.01  # nats


class PopulationEvaluator(Evaluator):
    """Making one refuses what cannot be trained, and writes nothing. `client` is a Dask Client to train on."""

    def __init__(self, plan: Plan, client: Any = None, origin: Origin | None = None) -> None:
        self._plan = plan
        structures = plan.structures()
        sweep = plan.options.sweep
        evaluation_episodes = sweep.evaluation_episodes if sweep.objective == "evaluation" else 0
        info = scored_info(str(sweep.objective))
        start = WarmStart(Settings.of(origin.run.settings), origin.arrays) if origin else None
        self._context = Context(uuid.uuid4().hex, evaluation_episodes, plan.kind == "train", info, start)
        self._has_named_the_limit = False
        forget_inspections()
        needs_workers = False
        self.compiled = True
        notes: dict[str, list[tuple[str, str]]] = {}
        tasks: dict[Task, Settings] = {}
        for settings in structures:
            trainer = self._trainer(settings)
            chunk_limit(trainer)  # refuses a run that cannot fit in memory
            self.compiled &= trainer.compiled
            needs_workers |= runs_users_code(trainer)
            notes.setdefault(settings.env.id, conventions(trainer))
            tasks.setdefault(trainer.task, settings)
        self.objective = shared_objective(str(sweep.objective), sweep.direction, tasks)
        self.can_be_solved = next(iter(tasks)).solved_above is not None and not plan.environments
        self.notes = merged(notes)
        check_tryouts(structures)
        if origin and start:
            trainers = ((each, self._trainer(each)) for each in structures)
            self.notes = [checked_start(origin, start, trainers), *self.notes]
        if info:
            for task, settings in tasks.items():
                require_info(info, task, settings)
        self.shapes = shapes_of(self._trainer(settings).policy for settings in structures)
        self.can_prune = self.objective.name in RETURN_OBJECTIVES
        self.stops_freely = not needs_workers  # an environment with a memory would have to play its run again
        self._references: dict[tuple[Task, int | None, int | None], Reference | None] = {}
        is_local = client is None and plan.options.cluster is None
        self._edits = EditWatch(structures, inherits=is_local and can_fork())
        self._new_executor = functools.partial(_executor, plan, client, structures, needs_workers)
        self._executor = self._new_executor()

    def close(self) -> None:
        self._executor.close()

    @contextlib.contextmanager
    def checkpointing(self, store: Store, progress: Progress) -> Iterator[None]:
        self._store, self._progress = store, progress
        self._scheduler = Scheduler(self._executor, self._context, store.checkpoint, progress, self._edits)
        for run_id in list(self._scheduler.snapshots):
            if store.has(run_id[0]):  # the checkpoint is older than this trial
                del self._scheduler.snapshots[run_id]
        try:
            yield
        except BaseException:
            with contextlib.suppress(ReinforceError):  # the disk may be why it stopped
                self._scheduler.save()
            raise
        store.checkpoint.unlink(missing_ok=True)

    def evaluate(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> Iterator[Outcome]:
        snapshots = self._scheduler.snapshots
        resumed = [snapshots[run_id] for proposal in proposals for run_id in _run_ids(proposal) if run_id in snapshots]
        self._progress.skip(sum(snapshot.progress for snapshot in resumed))
        survivors = {proposal.key: proposal for proposal in proposals}
        if pruner is not None:
            at_risk = [proposal for proposal in proposals if proposal.number not in pruner.spared]
            share = pruner.span.end / 100
            for proposal, runs in self._train(at_risk, until=share):
                if pruner.is_behind(mean_return(runs, pruner.span).mean()):
                    del survivors[proposal.key]
                    self._progress.skip(sum(1 - snapshots[run_id].progress for run_id in _run_ids(proposal)))
                    yield from self._hand_over(proposal, runs, scores=None, share=share)
        for proposal, runs in self._train(list(survivors.values()), until=1.0):
            if not self.objective.is_info:  # a healthy run may never give its number
                runs["diverged"] = runs["diverged"] | (~np.isfinite(raw_scores(self.objective, runs)) & ~runs["failed"])
            yield from self._hand_over(proposal, runs, self._scores(proposal.settings, runs))

    def under_way(self) -> dict[RunId, float]:
        return self._scheduler.under_way()

    def has_curves(self, proposal: Proposal, seeds: range) -> bool:
        snapshots = [self._scheduler.snapshots.get((proposal.key, seed)) for seed in seeds]
        return all(snapshots) and any(snapshot and not snapshot.failure for snapshot in snapshots)

    def curves_so_far(self, proposal: Proposal, seeds: range) -> Arrays:
        runs = self._arrays(dataclasses.replace(proposal, seeds=seeds))
        return runs | {"progress": np.array([self._scheduler.snapshots[proposal.key, seed].progress for seed in seeds])}

    def seconds_per_run(self, proposal: Proposal, total_runs: int) -> float | None:
        runs = {(proposal.key, seed): Run(proposal.settings, seed) for seed in proposal.seeds}
        stopwatch = Stopwatch(total_runs)
        with (
            contextlib.closing(self._new_executor()) as executor,  # its own, as the stopwatch leaves chunks running
            tempfile.TemporaryDirectory() as scratch,
            contextlib.suppress(Stopwatch.Enough),
        ):
            scheduler = Scheduler(executor, self._context, Path(scratch, "none.npz"), stopwatch, self._edits)
            list(scheduler.advance(runs, 1.0))
        return stopwatch.seconds_per_run

    def reference(self, settings: Settings) -> Reference | None:
        task = inspect(settings.env)
        key = task, settings.episodes, settings.steps  # the budget bounds how long the random policy plays
        if key not in self._references:
            self._references[key] = self._play_randomly(task, settings)
        return self._references[key]

    def play(self, store: Store, run: BestRun, episodes: int) -> np.ndarray:
        return store.policy(run.key, run.seed).returns(episodes, greedy=self.objective.plays_greedily)

    def try_out(self, store: Store, trial: Trial) -> Played | None:
        return try_out(store, trial, self.objective, self._plan.options.sweep.evaluation_episodes, self.reference)

    def has_collapsed(self, store: Store, trial: Trial) -> bool:
        """A continuous policy's entropy can be negative, and is 0 only in passing."""
        last = last_values(store.runs(trial.key, "curve.entropy").get("curve.entropy", np.empty(0)))
        return 2 * sum(0 <= entropy < _COLLAPSED_ENTROPY for entropy in last) > len(trial.seeds)

    def why_to_sample(self, store: Store, run: BestRun) -> str | None:
        if self.objective.plays_greedily:
            return None
        episodes = int(store.runs(run.key, "played.episodes")["played.episodes"].sum())
        return why_to_sample(store, run, episodes)

    def export(self, store: Store, run: BestRun) -> None:
        saved = store.policy(run.key, run.seed)
        write_model(saved, store.model_folder(run), run.why_it_samples)
        if run.env is None and foreign_names(saved.settings):  # `report` may not run this code later
            record_playback(store, saved, greedy=self.objective.plays_greedily)

    def _trainer(self, settings: Settings) -> Trainer:
        return trainer_for(settings, self._context)

    def _play_randomly(self, task: Task, settings: Settings) -> Reference | None:
        """Where each instance draws its own problem, it plays those of the runs whose scores are reported."""
        plan, seeds = self._plan, range(1)
        if task.draws_its_problem:
            stage, count = ("train", plan.options.seeds) if plan.kind == "train" else ("confirm", _MOST_PROBLEMS)
            seeds = plan.seeds(stage, 0, min(count, _MOST_PROBLEMS))
        played = [scores for seed in seeds if len(scores := self._random_scores(task, settings, seed, 1 / len(seeds)))]
        if not played or not np.isfinite(np.concatenate(played)).all():
            log.warning("The environment gave the random policy no score, so nothing is compared with that.")
            return None
        samples = played[0] if len(played) == 1 else np.array([scores.mean() for scores in played])
        return Reference(samples, task.solved_above if self.objective.name in RETURN_OBJECTIVES else None)

    def _random_scores(self, task: Task, settings: Settings, seed: int, share: float) -> np.ndarray:
        """If the environment fails meanwhile, the episodes before that serve."""
        if self.objective.name in RETURN_OBJECTIVES:
            job = functools.partial(random_returns, task, settings, seed, share)
        elif self._context.scored_info:
            job = functools.partial(random_info, task, self._context.scored_info, settings, seed, share)
        else:
            job = functools.partial(random_measure, task, self.objective.name, seed)
        scores = [np.empty(0)]
        with contextlib.suppress(Died):
            scores.extend(isolated(job, trusted=task.blueprint.is_stock))
        return np.concatenate(scores)

    def _train(self, proposals: Sequence[Proposal], until: float) -> Iterator[tuple[Proposal, Arrays]]:
        """Yields each proposal with its runs' arrays, once all its seeds have spent the share `until` of the budget."""
        by_key = {proposal.key: proposal for proposal in proposals}
        runs = {(p.key, seed): Run(p.settings, seed) for p in proposals for seed in p.seeds}
        first_runs = None
        if proposals and not self._has_run_well(proposals[0], runs):
            first_runs = FirstRuns(list(runs), lambda run_id: how_to_debug(self._plan, by_key[run_id[0]], run_id[1]))
        arrived: Counter[str] = Counter()
        for key, _ in self._scheduler.advance(runs, until, first_runs):
            arrived[key] += 1
            if arrived[key] == len(by_key[key].seeds):
                yield by_key[key], self._arrays(by_key[key])

    def _has_run_well(self, proposal: Proposal, runs: dict[RunId, Run]) -> bool:
        snapshots = self._scheduler.snapshots
        has_one_stopped = any(snapshots[run_id].stopped for run_id in runs.keys() & snapshots.keys())
        return has_one_stopped or has_run_well(self._plan, self._store, proposal)

    def _arrays(self, proposal: Proposal) -> Arrays:
        snapshots = [self._scheduler.snapshots[run_id] for run_id in _run_ids(proposal)]
        outcomes = [
            self._outcome(proposal, seed, snapshot) for seed, snapshot in zip(proposal.seeds, snapshots, strict=True)
        ]
        runs = join_shared(outcomes)  # only runs that stopped were evaluated
        if has_too_many_keys(runs) and not self._has_named_the_limit:
            self._has_named_the_limit = True
            log.warning("`info` holds more than %s numbers, so only the first %s become curves.", MOST_KEYS, MOST_KEYS)
        return by_name(runs) | {"failed": np.array([snapshot.failure is not None for snapshot in snapshots])}

    def _outcome(self, proposal: Proposal, seed: int, snapshot: Snapshot) -> Arrays:
        if snapshot.stopped and not snapshot.failure:
            return snapshot.state
        trainer = self._trainer(proposal.settings)
        if not snapshot.failure:  # it may come straight from a checkpoint of format 1, which has no slots for `info`
            return trainer.outcome(trainer.info_curves.blank(1) | snapshot.state)
        unplayed = trainer.outcome(trainer.start([Run(proposal.settings, seed)]))
        return unplayed | {"score.evaluation": np.full(1, np.nan)} if self._context.evaluation_episodes else unplayed

    def _scores(self, settings: Settings, runs: Arrays) -> np.ndarray:
        """NaN for a failed run, and for a diverged one that has neither a last score nor a reference."""
        scores = raw_scores(self.objective, runs)
        is_penalised = (runs["diverged"] | ~np.isfinite(scores)) & ~runs["failed"]
        if not is_penalised.any():
            return scores
        reference = self.reference(settings)
        penalised = penalised_scores(self.objective, runs, reference.random_score if reference else np.nan)
        return np.where(is_penalised, penalised, scores)

    def _hand_over(
        self, proposal: Proposal, runs: Arrays, scores: np.ndarray | None, share: float = 1.0
    ) -> Iterator[Outcome]:
        """Yields the outcome, and forgets the runs only once the caller has stored it."""
        snapshots = [self._scheduler.snapshots[run_id] for run_id in _run_ids(proposal)]
        arrays = {name: array for name, array in runs.items() if not name.startswith(_OF_A_POLICY)}
        arrays |= self._policies_to_keep(proposal, runs, scores)
        if self._context.logs_episodes:
            arrays |= episode_arrays(snapshots)
        unknown = np.full(len(proposal.seeds), np.nan)
        yield Outcome(
            proposal,
            scores,
            runs["diverged"],
            mean_returns=runs["score.mean"],
            returns={span: mean_return(runs, span) if self.can_prune else unknown for span in SPANS},
            steps=int(runs["played.steps"].sum()),
            seconds=sum(snapshot.seconds for snapshot in snapshots),
            started=min(snapshot.started for snapshot in snapshots),
            arrays=arrays,
            failures={seed: each.failure for seed, each in zip(proposal.seeds, snapshots, strict=True) if each.failure},
            share=share,
        )
        for run_id in _run_ids(proposal):
            del self._scheduler.snapshots[run_id]

    def _policies_to_keep(self, proposal: Proposal, runs: Arrays, scores: np.ndarray | None) -> Arrays:
        policies = {name: array for name, array in runs.items() if name.startswith(_OF_A_POLICY)}
        policies["policy.seed"] = runs["seed"]
        has_policy = ~runs["failed"]
        if proposal.stage in _STAGES_THAT_KEEP_EVERY_POLICY:
            return select(policies, has_policy)
        if scores is None or not has_policy.any() or proposal.stage in EXPLAINING:
            return select(policies, slice(0))
        best = best_seed_index(scores, runs["diverged"], runs["failed"], runs["score.mean"], self.objective.sign)
        return select(policies, slice(best, best + 1))


def _run_ids(proposal: Proposal) -> list[RunId]:
    return [(proposal.key, seed) for seed in proposal.seeds]


def _executor(plan: Plan, client: Any, structures: list[Settings], needs_workers: bool) -> Executor:
    if client is None and plan.options.cluster is None:
        return LocalExecutor(plan.options.workers, needs_workers)
    from sweeps.execution.cluster import ClusterExecutor
    from sweeps.execution.worker_check import WorkerCheck

    return ClusterExecutor(client or plan.options.cluster, WorkerCheck.of(structures, needs_workers))
