"""Shares runs among an executor's slots, in chunks and short slices of time, and checkpoints what comes back.

After each slice the runs return here and are dealt again, so one slow trial holds up no other.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from pathlib import Path

import numpy as np

from reinforce.arrays import join, select
from reinforce.envs.making import DEFAULT_MAX_STEPS
from reinforce.errors import InputError, ReinforceError, UserCodeError
from reinforce.state import PROGRESS
from reinforce.training.trainer import Run, Trainer
from sweeps.execution.checkpoint import RunId, RunRecord, load_checkpoint, save_checkpoint
from sweeps.execution.executors import Executor
from sweeps.execution.progress import Progress
from sweeps.execution.work import Context, Done, Work, trainer_for

log = logging.getLogger(__name__)

SLICE_SECONDS = 0.4
CHECKPOINT_SECONDS = 30.0
CHUNK_BYTES = 2**29  # the memory of one worker's runs, at worst
RUN_BYTES = 2**34  # a run that could need more is refused
_CHUNK_STATE_BYTES = 2**24  # larger states fall out of the CPU's caches
_CHUNK_PRODUCTS = 2e10  # multiplications in one update; a kernel cannot be interrupted
_SLOW_SLICE_SECONDS = 10.0


def chunk_limit(trainer: Trainer) -> int:
    """The most runs that train together."""
    if trainer.bytes_per_run > RUN_BYTES:
        raise InputError(
            f"One run could need {trainer.bytes_per_run / 2**30:,.0f} GiB, and the limit is {RUN_BYTES // 2**30} GiB. "
            "Lower env.max_steps, the episodes or steps of an update, or the size of the replay memory."
        )
    by_time = _CHUNK_PRODUCTS / (trainer.policy.network.size * trainer.rollout.most_steps)
    limits = CHUNK_BYTES / trainer.bytes_per_run, _CHUNK_STATE_BYTES / trainer.state_bytes, by_time
    return max(1, int(min(320 if trainer.compiled else 64, *limits)))


class Scheduler:
    def __init__(self, executor: Executor, context: Context, checkpoint: Path, progress: Progress) -> None:
        self._executor, self._context, self._path, self._progress = executor, context, checkpoint, progress
        self.records = load_checkpoint(checkpoint)
        self._unchecked = {run_id for run_id, record in self.records.items() if not record.stopped}
        self._limits: dict[str, int] = {}
        self._told_of_the_cap = False
        self._saved = self._last_result = time.perf_counter()

    def advance(self, runs: dict[RunId, Run], until: float, describe: Callable[[RunId], str]) -> Iterator[RunId]:
        """Brings `records` to the share `until` of each budget, and yields each run as it gets there."""
        self._check_restored(runs)
        queues: dict[tuple[bool, str], deque[RunId]] = {}
        in_flight: dict[Future[Done], list[RunId]] = {}
        arrived, self._last_result = list(runs), time.perf_counter()
        while True:
            for run_id in arrived:
                record = self.records.get(run_id)
                if record and record.progress >= until:
                    yield run_id
                else:
                    queues.setdefault((record is None, runs[run_id].settings.structure), deque()).append(run_id)
            if time.perf_counter() - self._saved > CHECKPOINT_SECONDS:
                self.save()
            if not queues and not in_flight:
                return
            try:
                idle = self._executor.slots(self._progress.seconds_left) - len(in_flight)
                for chunk in self._deal(queues, runs, idle):
                    states = [self.records[run_id].state for run_id in chunk if run_id in self.records]
                    members = [runs[run_id] for run_id in chunk]
                    work = Work(self._context, members, join(states) if states else None, until, SLICE_SECONDS)
                    in_flight[self._executor.submit(work)] = chunk
                arrived = []
                for future in wait(in_flight, timeout=1, return_when=FIRST_COMPLETED).done:
                    chunk = in_flight.pop(future)
                    self._take(chunk, future.result(), runs[chunk[0]].settings.structure)
                    arrived += chunk
            except UserCodeError as error:
                culprit = next(run_id for run_id in runs if run_id[1] == error.seed)
                raise ReinforceError(f"{str(error).rstrip()}\nThis was in {describe(culprit)}") from None
            except BrokenExecutor as error:
                cause = "A worker or its scheduler was lost, perhaps to a crash in the environment or lack of memory."
                raise ReinforceError(f"{cause} {error}") from error

    def save(self) -> None:
        save_checkpoint(self._path, self.records)
        self._saved = time.perf_counter()

    def _check_restored(self, runs: dict[RunId, Run]) -> None:
        """Checks each state from the checkpoint before it is joined with others, while the error can name the file."""
        for run_id in self._unchecked & runs.keys():
            layout = trainer_for(runs[run_id].settings, self._context).layout
            try:
                layout.checked(self.records[run_id].state)
            except ReinforceError as misfit:
                raise ReinforceError(f"{misfit} Delete {self._path} to train its runs again.") from misfit
            self._unchecked.remove(run_id)

    def _deal(
        self, queues: dict[tuple[bool, str], deque[RunId]], runs: dict[RunId, Run], idle: int
    ) -> Iterator[list[RunId]]:
        """Started runs go first, which bounds memory. A trial's seeds cost alike, so they are spread out."""
        while queues and idle > 0:
            key = min(queues, key=lambda key: key[0])
            queue, structure = queues[key], key[1]
            if structure not in self._limits:
                self._limits[structure] = chunk_limit(trainer_for(runs[queue[0]].settings, self._context))
            slots = math.ceil(idle * len(queue) / sum(map(len, queues.values())))
            taken = [queue.popleft() for _ in range(min(len(queue), slots * self._limits[structure]))]
            if not queue:
                del queues[key]
            for slot in range(min(slots, len(taken))):
                idle -= 1
                yield taken[slot::slots]

    def _take(self, chunk: list[RunId], done: Done, structure: str) -> None:
        now = time.perf_counter()
        seconds, self._last_result = min(done.seconds, now - self._last_result), now  # overlapping slices count once
        if done.seconds > _SLOW_SLICE_SECONDS:
            self._limits[structure] = max(1, int(len(chunk) * _SLOW_SLICE_SECONDS / 2 / done.seconds))
        if done.met_the_cap and not self._told_of_the_cap:
            self._told_of_the_cap = True
            log.warning(
                f"The environment has no time limit, and an episode was cut at {DEFAULT_MAX_STEPS:,} steps. "
                "Set env.max_steps to choose the limit."
            )
        places = np.where(done.stopped, done.stopped.cumsum(), (~done.stopped).cumsum()) - 1
        ends, gained = done.counts.cumsum(), 0.0
        for run_id, stopped, place, end, count in zip(chunk, done.stopped, places, ends, done.counts, strict=True):
            before = self.records.get(run_id) or RunRecord({PROGRESS: np.zeros(1)}, False, 0, time.time(), [], [])
            news = slice(end - count, end)
            record = self.records[run_id] = RunRecord(
                select(done.outcome if stopped else done.going, slice(place, place + 1)),
                bool(stopped),
                before.seconds + seconds / len(chunk),
                before.started,
                [*before.returns, done.returns[news]] if count or not before.returns else before.returns,
                [*before.lengths, done.lengths[news]] if count or not before.lengths else before.lengths,
            )
            gained += record.progress - before.progress
        self._progress.advance(gained, seconds)
