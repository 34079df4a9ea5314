"""Trains trials and stores them. A trial that is already stored is read back, which is all that resuming needs."""

import math
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np

from reinforce.arrays import Arrays, join, select
from reinforce.config.schema import Flat
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.training.trainer import Run
from sweeps.config.plan import Plan
from sweeps.evaluators.objective import Objective
from sweeps.execution.checkpoint import RunId, episode_arrays
from sweeps.execution.progress import Progress
from sweeps.execution.scheduler import Scheduler
from sweeps.execution.work import Context, trainer_for
from sweeps.store.folder import Store, Trial, trial_key


@dataclass(frozen=True)
class Job:
    stage: str
    number: int
    params: Flat
    settings: Settings
    seeds: range

    @property
    def key(self) -> str:
        return trial_key(self.stage, self.number)

    @property
    def run_ids(self) -> list[RunId]:
        return [(self.key, seed) for seed in self.seeds]


class Runner:
    def __init__(self, plan: Plan, store: Store, scheduler: Scheduler, context: Context, progress: Progress) -> None:
        self._plan, self._store, self._scheduler, self._context = plan, store, scheduler, context
        self.progress = progress
        self._objectives: dict[tuple[Task, int | None, int | None], Objective] = {}

    def objective(self, settings: Settings) -> Objective:
        objective = Objective(str(self._plan.options.sweep.objective), settings)
        return self._objectives.setdefault((objective.task, settings.episodes, settings.steps), objective)

    def run(self, jobs: list[Job], prune_below: float | None = None) -> list[Trial]:
        """With `prune_below`, a trial whose seeds average a lower return at half their budget stops there."""
        records = self._scheduler.records
        trials = {job.key: self._store.trial(job.key) for job in jobs if self._store.has(job.key)}
        for job in jobs:
            if job.key in trials:
                for run_id in job.run_ids:
                    records.pop(run_id, None)  # a checkpoint may be older than the stored trial
                self.progress.skip(len(job.seeds))
            else:
                self.progress.skip(sum(records[run_id].progress for run_id in job.run_ids if run_id in records))
        for until in (1.0,) if prune_below is None else (0.5, 1.0):
            waiting = {job.key: job for job in jobs if job.key not in trials}
            runs = {run_id: Run(job.settings, run_id[1]) for job in waiting.values() for run_id in job.run_ids}
            arrived: Counter[str] = Counter()
            for key, _ in self._scheduler.advance(runs, until, lambda run_id: self._describe(jobs, run_id)):
                arrived[key] += 1
                job = waiting[key]
                if arrived[key] == len(job.seeds):
                    runs_so_far = self._outcome(job)
                    if until == 1.0 or runs_so_far["score.midway"].mean() < float(prune_below or 0):
                        trials[key] = self._finish(job, runs_so_far, pruned=until < 1.0)
        return [trials[job.key] for job in jobs]

    def _outcome(self, job: Job) -> Arrays:
        trainer = trainer_for(job.settings, self._context)
        records = [self._scheduler.records[run_id] for run_id in job.run_ids]
        outcomes = [record.state if record.stopped else trainer.outcome(record.state) for record in records]
        shared = set.intersection(*map(set, outcomes))  # only runs that stopped were evaluated
        return join([{name: array for name, array in outcome.items() if name in shared} for outcome in outcomes])

    def _finish(self, job: Job, runs: Arrays, *, pruned: bool) -> Trial:
        records = [self._scheduler.records[run_id] for run_id in job.run_ids]
        scores, best = [], np.zeros(0, np.int64)
        if pruned:
            self.progress.skip(sum(1 - record.progress for record in records))
        else:
            objective = self.objective(job.settings)
            runs["score"] = objective.scores(runs)
            scores, best = runs["score"].tolist(), np.array([best_run(runs, objective.sign)])
        policies = {name: runs.pop(name) for name in list(runs) if name.startswith("policy.")}
        policies["policy.seed"] = runs["seed"]
        runs |= policies if job.stage in ("train", "confirm") else select(policies, best)
        trial = Trial(
            job.stage,
            job.number,
            job.params,
            job.settings.flat,
            self._plan.command(job.settings, job.params, job.seeds),
            "pruned" if pruned else "diverged" if runs["diverged"].any() else "complete",
            list(job.seeds),
            scores,
            mean_return=None if pruned else _finite(runs["score.mean"].mean()),
            midway_return=_finite(runs["score.midway"].mean()),
            steps=int(runs["played.steps"].sum()),
            seconds=sum(record.seconds for record in records),
            started=min(record.started for record in records),
            finished=time.time(),
        )
        self._store.save_trial(trial, runs | episode_arrays(records) if self._context.logs_episodes else runs)
        for run_id in job.run_ids:
            del self._scheduler.records[run_id]
        return trial

    def _describe(self, jobs: list[Job], run_id: RunId) -> str:
        key, seed = run_id
        job = next(job for job in jobs if job.key == key)
        alone = self._plan.command(job.settings, job.params, range(seed, seed + 1))
        return f"trial {job.number} ({job.stage}), seed {seed}. To run just that: {alone}"


def best_run(runs: Arrays, sign: int) -> int:
    """The index of the top seed. A diverged one comes last, and the mean return over training breaks ties."""
    return int(
        np.lexsort((np.nan_to_num(runs["score.mean"], nan=-np.inf), sign * runs["score"], ~runs["diverged"]))[-1]
    )


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
