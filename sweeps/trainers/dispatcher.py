"""Deals the runs of a user's trainer to an executor, and keeps each result as soon as it is known."""

import dataclasses
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from reinforce.isolation import pulse
from reinforce.isolation.child import FINISHED, Died
from reinforce.isolation.supervision import supervisor
from reinforce.sources.edits import EditWatch
from sweeps.execution.executor import Executor
from sweeps.execution.failures import FirstRuns
from sweeps.execution.progress import Progress
from sweeps.store.folder import Store
from sweeps.store.run_results import RunResult, append_result, read_results
from sweeps.store.trial import RunId
from sweeps.trainers.job import BRIEF_SECONDS, Run, Stale, TrainerJob, UnderWay, failed
from sweeps.trainers.run_folders import FilePiece, write_piece

log = logging.getLogger(__name__)

_MOST_RUNS_OF_A_JOB = 256
_RUNS_THAT_SHOW_THE_PACE = 12
_EARLY_PATIENCE_SECONDS = 600.0


def _patience(runs_ended_well: int) -> float:
    """The shortest silence, in seconds, that may count as a hang. A trainer may rightly be silent for hours."""
    if runs_ended_well == 0:
        return math.inf
    return _EARLY_PATIENCE_SECONDS if runs_ended_well < _RUNS_THAT_SHOW_THE_PACE else 0.0


class Dispatcher:
    def __init__(self, executor: Executor, store: Store, progress: Progress, edits: EditWatch, gpus: list[str]) -> None:
        self._executor, self._store, self._progress, self._edits, self._gpus = executor, store, progress, edits, gpus
        self.results = {run_id: result for run_id, result in read_results(store).items() if not store.has(run_id[0])}
        self._waiting: deque[Run] = deque()
        self._in_flight: dict[TrainerJob, dict[RunId, Run]] = {}  # each job's runs that have not ended, in order
        self._submitted: dict[TrainerJob, float] = {}
        self.reports: dict[RunId, UnderWay] = {}  # the latest of each run under way
        self._retried: set[RunId] = set()
        self._ended: list[RunResult] = []  # since they were last handed over
        self._first_runs: FirstRuns | None = None
        self._ended_well, self._has_failed = 0, False
        self._last_was_brief, self._may_share = False, True
        self._last_result = time.perf_counter()
        supervisor().patience = _patience(0)

    def add(self, runs: Iterable[Run]) -> None:
        for run in runs:
            if result := self.results.get((run.key, run.seed)):
                self._progress.skip(1)
                self._ended.append(result)
            else:
                self._waiting.append(run)

    def drain(self, first_runs: FirstRuns | None) -> Iterator[RunResult]:
        """Yields the result of each run that was added, or is added meanwhile."""
        self._first_runs, self._last_result = first_runs, time.perf_counter()
        if first_runs:
            self._waiting = deque(sorted(self._waiting, key=lambda run: (run.key, run.seed) not in first_runs.runs))
        while self._waiting or self._in_flight or self._ended:
            self._deal()
            while self._ended:
                yield self._ended.pop(0)
            if self._in_flight:
                for job, event in self._executor.events():
                    self._edits.check()
                    self._take(job, event)
            self._progress.tick()

    def under_way(self) -> dict[RunId, float]:
        """The runs that train now, one for each job, with the time at which that job was submitted."""
        return {next(iter(runs)): self._submitted[job] for job, runs in self._in_flight.items() if runs}

    def _deal(self) -> None:
        slots = self._executor.slots(self._progress.seconds_left)
        while self._waiting and len(self._in_flight) < slots:
            runs = self._next_runs(math.ceil(len(self._waiting) / (slots - len(self._in_flight))))
            used = Counter(job.gpu for job in self._in_flight)
            gpu = min(self._gpus, key=used.__getitem__, default=None)
            job = TrainerJob(runs, Path.cwd(), self._store, gpu)
            self._in_flight[job] = {(run.key, run.seed): run for run in runs}
            self._submitted[job] = time.time()
            self._executor.submit(job)

    def _next_runs(self, share: int) -> list[Run]:
        """The runs of one job. Only brief runs of one function share a job, up to its `share` of those that wait."""
        runs = [self._waiting.popleft()]
        function = runs[0].settings.trainer
        if function and self._last_was_brief and self._may_share:
            most = min(share, _MOST_RUNS_OF_A_JOB)
            while len(runs) < most and self._waiting[0].settings.trainer == function:
                runs.append(self._waiting.popleft())
        return runs

    def _take(self, job: Any, event: Any) -> None:
        runs = self._in_flight[job]
        if isinstance(event, RunResult):
            if runs.pop((event.key, event.seed), None):  # a Dask task that is run again repeats itself
                self._end(event)
        elif isinstance(event, UnderWay):
            self.reports[event.key, event.seed] = event
        elif isinstance(event, FilePiece):
            write_piece(self._store.run_folder(event.key, event.seed), event)
        elif isinstance(event, Stale):
            self._may_share = False
        elif isinstance(event, Died) and runs:
            self._take_death(job, event)
        if event is FINISHED or isinstance(event, Died):
            self._waiting.extendleft(reversed(self._in_flight.pop(job).values()))
            del self._submitted[job]

    def _take_death(self, job: TrainerJob, death: Died) -> None:
        """A run that was killed from outside, or may have been harmed by the one before, gets another try."""
        run_id, run = next(iter(self._in_flight[job].items()))
        crashed_after_another = run is not job.runs[0] and not death.hung
        is_in_doubt = death.from_outside or death.seed == pulse.OURS or crashed_after_another
        if is_in_doubt and run_id not in self._retried:
            self._retried.add(run_id)
        else:
            del self._in_flight[job][run_id]
            self._end(failed(run, death.what, self._submitted[job]))

    def _end(self, result: RunResult) -> None:
        run_id = result.key, result.seed
        self.reports.pop(run_id, None)
        if result.failure and self._first_runs:
            self._first_runs.hold(run_id, result.failure)
            return
        self._keep(result)
        if result.failure:
            return
        self._learn_the_pace(result)
        if self._first_runs:  # one has ended well, so the failures that were held back are no plain bug
            held, self._first_runs = self._first_runs.held, None
            for (key, seed), failure in held.items():
                self._keep(RunResult(key, seed, result.started, failure=failure))

    def _keep(self, result: RunResult) -> None:
        now = time.perf_counter()
        seconds = min(result.seconds, now - self._last_result)  # overlapping runs count once
        self._last_result = now
        append_result(self._store, result)
        result = dataclasses.replace(result, seconds=seconds)
        self.results[result.key, result.seed] = result
        self._ended.append(result)
        if result.failure and not self._has_failed:
            self._has_failed = True
            log.warning("A run has failed. The others go on, and the verdict will say why.")
        self._progress.advance(1, seconds)

    def _learn_the_pace(self, result: RunResult) -> None:
        self._ended_well += 1
        self._last_was_brief = result.seconds < BRIEF_SECONDS
        chosen = supervisor()
        chosen.longest_wait = max(chosen.longest_wait, result.longest_wait)
        chosen.patience = _patience(self._ended_well)
