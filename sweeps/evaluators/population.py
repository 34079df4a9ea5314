"""The built-in algorithms as an evaluator: runs of the same structure train together, as a population."""

import contextlib
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reinforce.arrays import Arrays, join, select
from reinforce.config.settings import Settings
from reinforce.envs.registry import find_spec
from reinforce.envs.task import Task, inspect
from reinforce.errors import InputError, ReinforceError, RunFailure, UserCodeError
from reinforce.export.model import write_model
from reinforce.export.shapes import shapes_of
from reinforce.sources.trust import foreign_names
from reinforce.training.evaluation import play_randomly
from reinforce.training.trainer import Run
from sweeps.config.plan import Plan
from sweeps.evaluators.greedy import why_to_sample
from sweeps.evaluators.interface import MIDWAY, Evaluator, Outcome, Proposal, Pruner, Reference, best_seed_index
from sweeps.evaluators.scoring import RETURN_OBJECTIVES, find_objective, penalised_scores, raw_scores
from sweeps.execution.checkpoint import RunId, episode_arrays
from sweeps.execution.executors import Executor, LocalExecutor
from sweeps.execution.progress import Progress
from sweeps.execution.scheduler import Scheduler, chunk_limit
from sweeps.execution.work import Context, trainer_for
from sweeps.store.folder import Store
from sweeps.store.playback import record_playback
from sweeps.store.verdict import BestRun

_STAGES_THAT_KEEP_EVERY_POLICY = ("train", "confirm")


class PopulationEvaluator(Evaluator):
    """Making one refuses what cannot be trained, and writes nothing. `client` is a Dask Client to train on."""

    def __init__(self, plan: Plan, client: Any = None) -> None:
        self._plan = plan
        structures = plan.structures()
        self._context = _context(plan, structures)
        self.compiled = True
        for settings in reversed(structures):
            trainer = trainer_for(settings, self._context)
            chunk_limit(trainer)
            self.compiled &= trainer.compiled
            self.objective = find_objective(str(plan.options.sweep.objective), trainer.task)
            if len(plan.arms) > 1 and not settings.steps:
                raise InputError(
                    "Algorithms are compared at equal environment steps. Give a budget such as steps=100000."
                )
        self.shapes = shapes_of(trainer_for(settings, self._context).policy for settings in structures)
        self.can_prune = self.objective.name in RETURN_OBJECTIVES
        self._references: dict[tuple[Task, int | None, int | None], Reference] = {}
        self._executor = _executor(plan, client, self._context, structures)

    def close(self) -> None:
        self._executor.close()

    @contextlib.contextmanager
    def checkpointing(self, store: Store, progress: Progress) -> Iterator[None]:
        """Picks up the folder's unfinished runs. However the block stops, those that are unfinished then are saved."""
        self._progress = progress
        self._scheduler = Scheduler(self._executor, self._context, store.checkpoint, progress)
        for run_id in list(self._scheduler.records):
            if store.has(run_id[0]):  # the checkpoint is older than this trial
                del self._scheduler.records[run_id]
        try:
            yield
        except BaseException:
            with contextlib.suppress(ReinforceError):  # the disk may be why it stopped
                self._scheduler.save()
            raise
        store.checkpoint.unlink(missing_ok=True)

    def evaluate(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> Iterator[Outcome]:
        records = self._scheduler.records
        resumed = [records[run_id] for proposal in proposals for run_id in _run_ids(proposal) if run_id in records]
        self._progress.skip(sum(record.progress for record in resumed))
        survivors = {proposal.key: proposal for proposal in proposals}
        if pruner is not None:
            for proposal, runs in self._train(proposals, until=MIDWAY):
                if pruner(runs["score.midway"]):
                    del survivors[proposal.key]
                    self._progress.skip(sum(1 - records[run_id].progress for run_id in _run_ids(proposal)))
                    yield from self._hand_over(proposal, runs, scores=None)
        for proposal, runs in self._train(list(survivors.values()), until=1.0):
            yield from self._hand_over(proposal, runs, self._scores(proposal.settings, runs))

    def reference(self, settings: Settings) -> Reference:
        task = inspect(settings.env)
        key = task, settings.episodes, settings.steps  # the budget bounds how long the random policy plays
        if key not in self._references:
            try:
                returns, measures = play_randomly(task, settings)
            except RunFailure as failure:
                raise UserCodeError(f"While the random policy played: {failure}", 0) from None
            if self.objective.name in RETURN_OBJECTIVES:
                self._references[key] = Reference(returns, task.solved_above)
            else:
                self._references[key] = Reference(np.array([measures[self.objective.name]]), solved_above=None)
        return self._references[key]

    def play(self, store: Store, run: BestRun, episodes: int) -> np.ndarray:
        return store.policy(run.key, run.seed).returns(episodes, greedy=self.objective.plays_greedily)

    def why_to_sample(self, store: Store, run: BestRun) -> str | None:
        if self.objective.plays_greedily:
            return None
        episodes = int(store.runs(run.key, "played.episodes")["played.episodes"].sum())
        return why_to_sample(store, run, episodes)

    def export(self, store: Store, run: BestRun) -> None:
        saved = store.policy(run.key, run.seed)
        write_model(saved, store.folder / "model", run.why_it_samples)
        if foreign_names(saved.settings):  # `report` may not run this code later
            record_playback(store, saved, greedy=self.objective.plays_greedily)

    def _train(self, proposals: Sequence[Proposal], until: float) -> Iterator[tuple[Proposal, Arrays]]:
        """Yields each proposal with its runs' arrays, once all its seeds have spent the share `until` of the budget."""
        by_key = {proposal.key: proposal for proposal in proposals}
        runs = {(p.key, seed): Run(p.settings, seed) for p in proposals for seed in p.seeds}
        arrived: Counter[str] = Counter()
        for key, _ in self._scheduler.advance(runs, until, lambda run_id: self._describe(by_key[run_id[0]], run_id[1])):
            arrived[key] += 1
            if arrived[key] == len(by_key[key].seeds):
                yield by_key[key], self._arrays(by_key[key])

    def _arrays(self, proposal: Proposal) -> Arrays:
        trainer = trainer_for(proposal.settings, self._context)
        records = [self._scheduler.records[run_id] for run_id in _run_ids(proposal)]
        outcomes = [record.state if record.stopped else trainer.outcome(record.state) for record in records]
        shared = set.intersection(*map(set, outcomes))  # only runs that stopped were evaluated
        return join([{name: array for name, array in outcome.items() if name in shared} for outcome in outcomes])

    def _scores(self, settings: Settings, runs: Arrays) -> np.ndarray:
        scores = raw_scores(self.objective, runs)
        lost = runs["diverged"] | ~np.isfinite(scores)
        if not lost.any():
            return scores
        return np.where(lost, penalised_scores(self.objective, runs, self.reference(settings).random_score), scores)

    def _hand_over(self, proposal: Proposal, runs: Arrays, scores: np.ndarray | None) -> Iterator[Outcome]:
        """Yields the outcome, and forgets the runs only once the caller has stored it."""
        records = [self._scheduler.records[run_id] for run_id in _run_ids(proposal)]
        arrays = {name: array for name, array in runs.items() if not name.startswith("policy.")}
        arrays |= self._policies_to_keep(proposal, runs, scores)
        if self._context.logs_episodes:
            arrays |= episode_arrays(records)
        yield Outcome(
            proposal,
            scores,
            runs["diverged"],
            mean_returns=runs["score.mean"],
            midway_returns=runs["score.midway"],
            steps=int(runs["played.steps"].sum()),
            seconds=sum(record.seconds for record in records),
            started=min(record.started for record in records),
            arrays=arrays,
        )
        for run_id in _run_ids(proposal):
            del self._scheduler.records[run_id]

    def _policies_to_keep(self, proposal: Proposal, runs: Arrays, scores: np.ndarray | None) -> Arrays:
        policies = {name: array for name, array in runs.items() if name.startswith("policy.")}
        policies["policy.seed"] = runs["seed"]
        if proposal.stage in _STAGES_THAT_KEEP_EVERY_POLICY:
            return policies
        if scores is None:
            return select(policies, slice(0))
        best = best_seed_index(scores, runs["diverged"], runs["score.mean"], self.objective.sign)
        return select(policies, slice(best, best + 1))

    def _describe(self, proposal: Proposal, seed: int) -> str:
        alone = self._plan.command(proposal.settings, proposal.params, range(seed, seed + 1))
        return f"trial {proposal.number} ({proposal.stage}), seed {seed}. To run just that: {alone}"


def _run_ids(proposal: Proposal) -> list[RunId]:
    return [(proposal.key, seed) for seed in proposal.seeds]


def _context(plan: Plan, structures: list[Settings]) -> Context:
    specs = {settings.env.id: find_spec(settings.env.id) for settings in structures if ":" not in settings.env.id}
    foreign = [spec for spec in specs.values() if not str(spec.entry_point).startswith(("gymnasium.", "reinforce."))]
    sweep = plan.options.sweep
    evaluation_episodes = sweep.evaluation_episodes if sweep.objective == "evaluation" else 0
    return Context(uuid.uuid4().hex, foreign, evaluation_episodes, logs_episodes=plan.kind == "train")


def _executor(plan: Plan, client: Any, context: Context, structures: list[Settings]) -> Executor:
    if client is None and plan.options.cluster is None:
        return LocalExecutor(plan.options.workers, context, structures)
    from sweeps.execution.cluster import ClusterExecutor

    return ClusterExecutor(client or plan.options.cluster, context, structures)
