"""Deals runs to an executor in chunks, keeps a snapshot of each, and deals again those whose chunk ended early."""

import dataclasses
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reinforce.arrays import join, select
from reinforce.config.redaction import redact
from reinforce.errors import ReinforceError
from reinforce.isolation.child import FINISHED, Died
from reinforce.sources.edits import EditWatch
from reinforce.training.trainer import Run, Trainer
from sweeps.execution.checkpoint import Snapshot, load_checkpoint, save_checkpoint
from sweeps.execution.chunks import (
    Chunk,
    Context,
    Entangled,
    Failed,
    Report,
    Unrestorable,
    runs_users_code,
    trainer_for,
)
from sweeps.execution.executor import Executor
from sweeps.execution.failures import FirstRuns
from sweeps.execution.progress import Progress
from sweeps.execution.sizing import chunk_limit, split
from sweeps.store.trial import RunId

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
_SLOW_REPORT_SECONDS = 10.0


class Scheduler:
    def __init__(
        self, executor: Executor, context: Context, checkpoint: Path, progress: Progress, edits: EditWatch
    ) -> None:
        self._edits = edits
        self._executor, self._context, self._path, self._progress = executor, context, checkpoint, progress
        self.snapshots = load_checkpoint(checkpoint)
        self._unchecked = set(self.snapshots)  # those from the file, which may not fit their settings
        self._limits: dict[str, int] = {}  # the most runs of a chunk, by structure
        self._deaths: Counter[RunId] = Counter()  # how often a run's chunk has died with no run to blame
        self._suspects: set[RunId] = set()  # runs that may have ended a chunk, and so train alone
        self._said: set[str] = set()
        self._saved = self._last_report = time.perf_counter()
        # Of the present call of `advance`.
        self._runs: dict[RunId, Run] = {}
        self._until = 1.0
        self._first_runs: FirstRuns | None = None
        self._returned: list[RunId] = []  # to be yielded, or dealt again
        self._ready: deque[Sequence[RunId]] = deque()
        self._in_flight: dict[Any, dict[int, RunId]] = {}  # each chunk's unfinished runs, by their place in it
        self._submitted: dict[Any, float] = {}  # Unix time, by chunk

    def advance(self, runs: dict[RunId, Run], until: float, first_runs: FirstRuns | None = None) -> Iterator[RunId]:
        """Brings `snapshots` to the share `until` of each budget, and yields each run as it gets there or fails."""
        self._runs, self._until, self._first_runs = runs, until, first_runs
        self._returned = list(dict.fromkeys([*(first_runs.runs if first_runs else ()), *runs]))
        self._last_report = time.perf_counter()
        for run_id in self._unchecked.intersection(runs):
            self._add_info_slots(run_id)
        while self._returned or self._ready or self._in_flight:
            returned, self._returned = self._returned, []
            unfinished = []
            for run_id in returned:
                if self._has_arrived(run_id):
                    yield run_id
                else:
                    unfinished.append(run_id)
            self._deal(unfinished)
            if self._in_flight:
                for chunk, event in self._executor.events():
                    self._edits.check()
                    self._take(chunk, event)
            self._progress.tick()
            if time.perf_counter() - self._saved > CHECKPOINT_SECONDS:
                self.save()

    def under_way(self) -> dict[RunId, float]:
        """The Unix time at which each run in a chunk began."""
        return {
            run_id: self.snapshots[run_id].started if run_id in self.snapshots else self._submitted[chunk]
            for chunk, members in self._in_flight.items()
            for run_id in members.values()
        }

    def save(self) -> None:
        save_checkpoint(self._path, self.snapshots)
        self._saved = time.perf_counter()

    def _has_arrived(self, run_id: RunId) -> bool:
        return run_id in self.snapshots and self.snapshots[run_id].progress >= self._until

    def _trainer(self, run_id: RunId) -> Trainer:
        return trainer_for(self._runs[run_id].settings, self._context)

    def _deal(self, run_ids: list[RunId]) -> None:
        slots = self._executor.slots(self._progress.seconds_left)
        groups: dict[tuple[bool, str], list[RunId]] = {}
        for run_id in run_ids:
            groups.setdefault((run_id in self.snapshots, self._runs[run_id].settings.structure), []).append(run_id)
        for (has_started, structure), group in groups.items():
            share = math.ceil(max(1, slots - len(self._in_flight)) * len(group) / len(run_ids))
            chunks: list[Sequence[RunId]] = [[run_id] for run_id in group if run_id in self._suspects]
            if others := [run_id for run_id in group if run_id not in self._suspects]:
                chunks += split(others, share, self._limit(structure, others[0]))
            if has_started:  # they go first, which bounds the memory of snapshots
                self._ready.extendleft(reversed(chunks))
            else:
                self._ready.extend(chunks)
        while self._ready and len(self._in_flight) < slots:
            self._submit(self._ready.popleft())

    def _limit(self, structure: str, run_id: RunId) -> int:
        if structure not in self._limits:
            trainer = self._trainer(run_id)
            self._limits[structure] = chunk_limit(trainer)
            if trainer.task.shares_state:
                self._train_apart(structure, trainer.task.shares_state)
        return self._limits[structure]

    def _train_apart(self, structure: str, how: str) -> None:
        self._limits[structure] = 1
        if len(self._runs) > 1:
            self._say_once("apart", f"The environment {how}, so each run trains in a process of its own.")

    def _submit(self, run_ids: Sequence[RunId]) -> None:
        trainer = self._trainer(run_ids[0])
        snapshots = [self.snapshots[run_id] for run_id in run_ids if run_id in self.snapshots]
        for run_id in self._unchecked.intersection(run_ids):
            self._check_fit(trainer, run_id)
        chunk = Chunk(
            self._context,
            trainer.task,
            [self._runs[run_id] for run_id in run_ids],
            state=join([snapshot.state for snapshot in snapshots]) if snapshots else None,
            bookmarks=[snapshot.bookmark for snapshot in snapshots],
            until=self._until,
            report_seconds=self._executor.report_seconds,
            runs_users_code=runs_users_code(trainer),
        )
        self._in_flight[chunk] = dict(enumerate(run_ids))
        self._submitted[chunk] = time.time()
        self._executor.submit(chunk)

    def _add_info_slots(self, run_id: RunId) -> None:
        """A checkpoint of format 1 has none, and only the environment tells whether its runs need them."""
        if (snapshot := self.snapshots.get(run_id)) and not snapshot.failure:
            state = self._trainer(run_id).info_curves.blank(1) | snapshot.state
            self.snapshots[run_id] = dataclasses.replace(snapshot, state=state)

    def _check_fit(self, trainer: Trainer, run_id: RunId) -> None:
        self._unchecked.remove(run_id)
        try:
            trainer.layout.checked(self.snapshots[run_id].state)
        except ReinforceError as error:
            raise ReinforceError(f"{error} Delete {self._path}, and its runs are trained again.") from None

    def _take(self, chunk: Any, event: Any) -> None:
        members = self._in_flight[chunk]
        if isinstance(event, Report):
            self._take_report(chunk, event)
        elif isinstance(event, Failed):
            self._blame(chunk, event.seed, event.message)
        elif isinstance(event, Entangled):
            self._train_apart(chunk.runs[0].settings.structure, event.how)
        elif isinstance(event, Unrestorable):
            self._say_once(
                "restart",
                "The environment may remember earlier episodes, so its unfinished runs start again from their seeds.",
            )
            for place in members.keys() & event.places:
                self._restart(members[place])
        elif isinstance(event, Died):
            self._take_death(chunk, event)
        if event is FINISHED or isinstance(event, Died):
            self._returned += self._in_flight.pop(chunk).values()
            del self._submitted[chunk]

    def _take_death(self, chunk: Chunk, death: Died) -> None:
        """Where the pulse names no run, or the process was ended from outside, each run gets another try alone.

        If it dies again it has failed, unless it was restored from a snapshot. It then gets a last try from its seed.
        """
        members, env, loss = self._in_flight[chunk], chunk.task.settings.id, chunk.runs[0].settings.loss
        if not death.from_outside and any(seed == death.seed for _, seed in members.values()):
            whose = f"The environment {env} or the loss {loss.name}" if loss.is_users else f"The environment {env}"
            self._blame(chunk, death.seed, f"{whose} {death.what}")
            return
        self._suspects.update(members.values())
        for place, run_id in list(members.items()):
            self._deaths[run_id] += 1
            if self._deaths[run_id] == 2 and chunk.state is not None:  # restoring its environment may be the cause
                self._restart(run_id)
            elif self._deaths[run_id] >= 2:
                self._fail(members.pop(place), f"The code of {env} or of its policy {death.what}")

    def _blame(self, chunk: Chunk, seed: int, message: str) -> None:
        """Fails the run with this seed. If runs of several trials have it, each of them is tried again alone."""
        members = self._in_flight[chunk]
        places = [place for place, (_, own_seed) in members.items() if own_seed == seed]
        if len(places) == 1:
            self._fail(members.pop(places[0]), message)
        else:
            self._suspects.update(members[place] for place in places)

    def _take_report(self, chunk: Chunk, report: Report) -> None:
        now, members = time.perf_counter(), self._in_flight[chunk]
        seconds = min(report.seconds, now - self._last_report)  # chunks that overlap in time count once
        self._last_report = now
        if report.seconds > _SLOW_REPORT_SECONDS and not chunk.runs_users_code:
            smaller = int(len(report.members) * _SLOW_REPORT_SECONDS / 2 / report.seconds)
            self._limits[chunk.runs[0].settings.structure] = max(1, smaller)
        if report.met_the_cap:
            self._say_once(
                "cap",
                f"The environment has no time limit, and an episode was cut at {chunk.task.max_steps:,} steps. "
                "Set env.max_steps to choose the limit.",
            )
        # Each run's row in `outcome` if it has stopped, and otherwise in `going`.
        rows = np.where(report.stopped, report.stopped.cumsum(), (~report.stopped).cumsum()) - 1
        ends, gained = report.counts.cumsum(), 0.0
        for index, place in enumerate(report.members.tolist()):
            if place not in members:  # a Dask task that is run again repeats itself
                continue
            if place in report.failures:
                self._fail(members.pop(place), report.failures[place])
                continue
            run_id, stopped = members[place], bool(report.stopped[index])
            before = self.snapshots.get(run_id) or Snapshot.at_start(run_id)
            episodes = slice(ends[index] - report.counts[index], ends[index])
            self.snapshots[run_id] = before.followed_by(
                select(report.outcome if stopped else report.going, slice(rows[index], rows[index] + 1)),
                stopped,
                report.bookmarks.get(place),
                seconds / len(report.members),
                report.returns[episodes],
                report.lengths[episodes],
            )
            gained += self.snapshots[run_id].progress - before.progress
            if self._has_arrived(run_id):
                self._returned.append(members.pop(place))
                self._release_failures()
        self._progress.advance(gained, seconds)

    def _fail(self, run_id: RunId, message: str) -> None:
        """When a crash comes decides how much of the run was reported, so a failed run keeps none of that."""
        self._restart(run_id)
        if self._first_runs:
            self._first_runs.hold(run_id, redact(message))
            return
        self._say_once("failure", "A run has failed. The others go on, and the verdict will say why.")
        self.snapshots[run_id] = Snapshot.of_failure(run_id, redact(message))
        self._progress.skip(1)
        self._returned.append(run_id)

    def _release_failures(self) -> None:
        """A run has ended well, so the failures that were held back are no plain bug."""
        if self._first_runs:
            held, self._first_runs = self._first_runs.held, None
            for run_id, message in held.items():
                self._fail(run_id, message)

    def _restart(self, run_id: RunId) -> None:
        if run_id in self.snapshots:
            self._progress.skip(-self.snapshots.pop(run_id).progress)

    def _say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            log.warning(message)
