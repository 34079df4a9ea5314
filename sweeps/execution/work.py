"""The unit of work that an executor runs: a slice of time for some runs. It touches no file, Optuna or MLflow."""

import threading
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numba.core import event

from reinforce.arrays import Arrays, select
from reinforce.config.settings import Settings
from reinforce.state import DIVERGED, PROGRESS
from reinforce.training.history import LONGEST_EPISODE
from reinforce.training.trainer import Played, Run, Trainer

_MOST_CACHED_TRAINERS = 8


@dataclass(frozen=True)
class Context:
    """What all the work of one command shares."""

    id: str  # what a worker has cached is good for one command: the user's code may change between two
    specs: list[Any]  # Gymnasium's entries for environments registered at run time, which a worker would lack
    evaluation_episodes: int
    logs_episodes: bool


@dataclass(frozen=True)
class Work:
    context: Context
    runs: list[Run]
    state: Arrays | None  # None for runs that have not started
    until: float
    seconds: float


class Done(NamedTuple):
    stopped: np.ndarray  # [runs]: it has spent its budget, or diverged
    going: Arrays  # of the other runs
    outcome: Arrays  # of those that stopped
    returns: np.ndarray  # of this slice's episodes by run, if they are logged
    lengths: np.ndarray
    counts: np.ndarray  # [runs]: how many of them each has
    seconds: float  # without compiling
    met_the_cap: bool  # an episode reached the limit that is imposed on environments with none


_local = threading.local()  # a trainer has scratch arrays, and a Dask worker may have several threads


def trainer_for(settings: Settings, context: Context) -> Trainer:
    if getattr(_local, "context_id", None) != context.id:
        _local.context_id, _local.trainers = context.id, {}
        gym.registry.update({spec.id: spec for spec in context.specs})
    trainers: dict[str, Trainer] = _local.trainers
    trainers[settings.structure] = (
        trainers.pop(settings.structure) if settings.structure in trainers else Trainer(settings)
    )
    if len(trainers) > _MOST_CACHED_TRAINERS:
        del trainers[next(iter(trainers))]
    return trainers[settings.structure]


def perform(work: Work) -> Done:
    began, compiling = time.perf_counter(), [0.0]
    with event.install_timer("numba:compiler_lock", compiling.append):
        trainer = trainer_for(work.runs[0].settings, work.context)
        log: list[Played] | None = [] if work.context.logs_episodes else None
        state = trainer.advance(work.state or trainer.start(work.runs), work.until, work.seconds, log)
        stopped = state[DIVERGED] | (state[PROGRESS] == 1)
        outcome = trainer.outcome(select(state, stopped), work.context.evaluation_episodes) if stopped.any() else {}
    going = select(state, ~stopped) if stopped.any() else state
    met_the_cap = trainer.task.capped and state[LONGEST_EPISODE].max() >= trainer.task.max_steps
    seconds = time.perf_counter() - began - sum(compiling)
    return Done(stopped, going, outcome, *_by_run(log, len(stopped)), seconds, bool(met_the_cap))


def _by_run(log: list[Played] | None, runs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not log:
        return np.empty(0), np.empty(0, np.int32), np.zeros(runs, np.int64)
    counts, returns, lengths = (np.concatenate(column) for column in zip(*log, strict=True))
    order = np.tile(np.arange(runs), len(log)).repeat(counts).argsort(kind="stable")
    return returns[order], lengths[order].astype(np.int32), counts.reshape(-1, runs).sum(axis=0)
