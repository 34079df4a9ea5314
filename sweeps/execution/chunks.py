"""A chunk is some runs of one structure that train together, as one job."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reinforce.arrays import Arrays, select
from reinforce.config.settings import Settings
from reinforce.envs.instance import Instance
from reinforce.envs.task import Task
from reinforce.errors import UserCodeError
from reinforce.isolation.shared_state import SharedState
from reinforce.isolation.supervision import supervisor
from reinforce.state import DIVERGED, PLAYED_EPISODES, PROGRESS
from reinforce.training.bookmarks import Bookmark, go_to, make_bookmark
from reinforce.training.evaluation import new_instances
from reinforce.training.history import LONGEST_EPISODE
from reinforce.training.timing import timed
from reinforce.training.trainer import Played, Run, Trainer
from reinforce.training.warm_start import WarmStart

_MOST_CACHED_TRAINERS = 8
_BOOKKEEPING_SECONDS = 0.008  # where a report costs more than this, reports come that much more rarely


@dataclass(frozen=True)
class Context:
    """What all the chunks of one command share."""

    id: str  # what a process has cached is good for one command
    evaluation_episodes: int
    logs_episodes: bool
    scored_info: str | None = None  # the name of the number in `info` that is the objective
    warm_start: WarmStart | None = None


class Report(NamedTuple):
    """What a chunk's runs have done since its last report. `members` holds their places in the chunk."""

    members: np.ndarray
    stopped: np.ndarray  # it has spent its budget, diverged or failed
    going: Arrays  # the state of the others
    outcome: Arrays  # of those that stopped
    failures: dict[int, str]  # by place, like the next
    bookmarks: dict[int, Bookmark]
    returns: np.ndarray  # of the episodes since the last report, by run, if they are logged
    lengths: np.ndarray
    counts: np.ndarray  # how many of them each run has
    seconds: float  # of training since the last report, without compiling
    met_the_cap: bool  # an episode reached the limit that is imposed on environments with none


class Failed(NamedTuple):
    """A run with this seed failed in a way that ends the chunk. The others go on from their last report."""

    seed: int
    message: str


class Unrestorable(NamedTuple):
    """The environments of these runs cannot be brought back to where they were, so nothing was trained."""

    places: list[int]


class Entangled(NamedTuple):
    """The runs were found to share state, so what they trained since their last report is thrown away."""

    how: str


_cache = threading.local()  # a trainer has scratch arrays, and a Dask worker may have several threads


def trainer_for(settings: Settings, context: Context, task: Task | None = None) -> Trainer:
    if getattr(_cache, "context_id", None) != context.id:
        _cache.context_id, _cache.trainers = context.id, {}
    trainers: dict[str, Trainer] = _cache.trainers
    trainer = trainers.pop(settings.structure, None) or Trainer(settings, task, context.scored_info)
    trainers[settings.structure] = trainer  # now the last to be dropped
    if len(trainers) > _MOST_CACHED_TRAINERS:
        del trainers[next(iter(trainers))]
    return trainer


def runs_users_code(trainer: Trainer) -> bool:
    """Gymnasium's own environments count too: they live from a run's first step to its last, and can crash."""
    return trainer.learns_with_users_code or not (trainer.compiled and trainer.task.blueprint.is_stock)


@dataclass(frozen=True, eq=False)
class Chunk:
    """A chunk that runs only our compiled code ends at its first report, and its runs are dealt again.

    Runs that have environments keep them, and so stay in their chunk until they have spent the share `until` of their
    budget.
    """

    context: Context
    task: Task
    runs: list[Run]
    state: Arrays | None  # None for runs that have not started
    bookmarks: list[Bookmark | None]
    until: float
    report_seconds: float
    runs_users_code: bool

    def prepare(self) -> None:
        settings = self.runs[0].settings
        self.task.blueprint.makers()
        trainer_for(settings, self.context, self.task).load_kernels(settings)

    def __call__(self) -> Iterator[Report | Failed | Unrestorable | Entangled]:
        with new_instances(self.task, [run.seed for run in self.runs]) as instances:
            training = _Training(self, instances)
            try:
                yield from training.reports()
            except UserCodeError as error:
                if supervisor().in_process:  # for the debugger
                    raise error.__cause__ or error from None
                yield training.entanglement() or Failed(error.seed, str(error))


class _Training:
    """A chunk in progress."""

    def __init__(self, chunk: Chunk, instances: list[Instance]) -> None:
        self._chunk, self._instances = chunk, instances
        self._trainer = trainer_for(chunk.runs[0].settings, chunk.context, chunk.task)
        blueprint = chunk.task.blueprint
        self._shared = None if blueprint.is_stock else SharedState(blueprint.makers())

    def reports(self) -> Iterator[Report | Unrestorable | Entangled]:
        chunk = self._chunk
        state, members = chunk.state, np.arange(len(chunk.runs))
        if state is not None and chunk.runs_users_code and (lost := self._restore(state)):
            yield self.entanglement() or Unrestorable(lost)
            return
        seconds = chunk.report_seconds
        while len(members):
            report = self._train(state, members, seconds)
            began = time.thread_time()  # not the wall's, which also runs while a suspended driver takes no report
            if entangled := self.entanglement():
                yield entangled
                return
            if not chunk.runs_users_code:
                yield report
                return
            going = members[~report.stopped]
            yield self._with_bookmarks(report, going)
            seconds = chunk.report_seconds * max(1, (time.thread_time() - began) / _BOOKKEEPING_SECONDS)
            stays = report.going[PROGRESS] < chunk.until
            state, members = _marked(report.going, stays), going[stays]

    def entanglement(self) -> Entangled | None:
        """Runs train together only as an economy, so this is checked before any of their results leaves the process."""
        change = self._shared.first_change() if self._shared and len(self._instances) > 1 else None
        return Entangled(change) if change else None

    def _restore(self, state: Arrays) -> list[int]:
        """Returns the places of the runs that cannot go on."""
        if self._chunk.task.compiled_as and not self._chunk.task.measures:  # known to remember nothing
            return []
        lost = []
        for place, (instance, bookmark) in enumerate(zip(self._instances, self._chunk.bookmarks, strict=True)):
            if bookmark is None or not go_to(bookmark, instance, state[PLAYED_EPISODES][place], self._shared):
                lost.append(place)
        return lost

    def _train(self, state: Arrays | None, members: np.ndarray, seconds: float) -> Report:
        chunk, trainer = self._chunk, self._trainer
        instances = [self._instances[place] for place in members]
        log: list[Played] | None = [] if chunk.context.logs_episodes else None
        with timed() as timing:
            is_new = state is None  # any other may be shared with a snapshot, or with a Dask task that runs again
            state = state or trainer.start(chunk.runs, chunk.context.warm_start)
            state = trainer.advance(state, chunk.until, seconds, log, instances, in_place=is_new)
            stopped = state[DIVERGED] | (state[PROGRESS] == 1)
            ended = [instance for instance, has_stopped in zip(instances, stopped, strict=True) if has_stopped]
            outcome = (
                trainer.outcome(_marked(state, stopped), chunk.context.evaluation_episodes, ended) if ended else {}
            )
            for instance in ended:
                instance.close()
        returns, lengths, counts = _by_run(log, len(members))
        return Report(
            members=members,
            stopped=stopped,
            going=_marked(state, ~stopped),
            outcome=outcome,
            failures={int(place): each.failure for place, each in zip(members, instances, strict=True) if each.failure},
            bookmarks={},
            returns=returns,
            lengths=lengths,
            counts=counts,
            seconds=timing.seconds,
            met_the_cap=chunk.task.capped and bool(state[LONGEST_EPISODE].max() >= chunk.task.max_steps),
        )

    def _with_bookmarks(self, report: Report, places: np.ndarray) -> Report:
        bookmarks = {}
        for place in places.tolist():
            with contextlib.suppress(Exception):  # some object cannot be looked into; the run then cannot be restored
                bookmarks[place] = make_bookmark(self._instances[place], self._shared)
        return report._replace(bookmarks=bookmarks)


def _marked(state: Arrays, marks: np.ndarray) -> Arrays:
    """The state of the marked runs, with no copy if that is all of them."""
    return state if marks.all() else select(state, marks)


def _by_run(log: list[Played] | None, runs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The returns and the lengths of the logged episodes, sorted by run, and each run's count."""
    if not log:
        return np.empty(0), np.empty(0, np.int32), np.zeros(runs, np.int64)
    counts, returns, lengths = (np.concatenate(column) for column in zip(*log, strict=True))
    order = np.tile(np.arange(runs), len(log)).repeat(counts).argsort(kind="stable")
    return returns[order], lengths[order].astype(np.int32), counts.reshape(-1, runs).sum(axis=0)
