"""Trains many runs at once. A population's state is a value: it can be split, joined, saved and sent anywhere."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reinforce.algorithms import make_algorithm
from reinforce.arrays import State, join
from reinforce.compiled.streams import Purpose
from reinforce.config.settings import Settings
from reinforce.envs.task import inspect
from reinforce.errors import RunFailure, UserCodeError
from reinforce.rollouts.compiled_rollout import CompiledRollout
from reinforce.rollouts.engines import rollout_type
from reinforce.rollouts.quota import Quotas
from reinforce.rollouts.rollout import new_counters
from reinforce.training.evaluation import play
from reinforce.training.history import BINS, History
from reinforce.training.measures import Measures

_KEPT = ("seed", "diverged", "progress", "played.episodes", "played.steps", "longest_episode", "solved_at")


class Run(NamedTuple):
    settings: Settings
    seed: int


class Played(NamedTuple):
    """One update's episodes, in order of their runs."""

    counts: np.ndarray  # [runs]
    returns: np.ndarray
    lengths: np.ndarray


class Trainer:
    """Trains runs that share these settings' structure. A run's numbers do not depend on which others train with it."""

    def __init__(self, settings: Settings) -> None:
        self.task = inspect(settings.env)
        self.algorithm = make_algorithm(settings, self.task)
        self.policy = self.algorithm.policy
        self.rollout = rollout_type(self.policy)(
            self.policy, self.algorithm.quota, Purpose.TRAINING, terms=self.algorithm.terms
        )
        self.compiled = isinstance(self.rollout, CompiledRollout)
        self._history = History(self.algorithm.metrics, self.task.solved_above)
        self._measures = Measures(self.policy, BINS)
        self._settings = settings

    @cached_property
    def state_bytes(self) -> int:
        """Of one run."""
        return sum(array.nbytes for array in self.start([Run(self._settings, 0)]).values())

    @property
    def bytes_per_run(self) -> int:
        """At worst: every episode at the time limit, with the copies and temporaries of an update."""
        return 3 * (self.state_bytes + self.rollout.bytes_per_run)

    def start(self, runs: Sequence[Run]) -> State:
        seeds = np.array([run.seed for run in runs], np.int64)
        state = {
            key: np.array([run.settings.batchable[key] for run in runs], float) for key in runs[0].settings.batchable
        }
        state |= new_counters(seeds) | self._history.init(len(runs)) | self._measures.init(len(runs))
        return state | self.algorithm.init(seeds)

    def advance(
        self, state: State, until: float = 1.0, seconds: float = math.inf, log: list[Played] | None = None
    ) -> State:
        """A new state, once each run has spent the share `until` of its budget or an update ends after `seconds`."""
        state, deadline = join([state]), time.perf_counter() + seconds
        runs = len(state["seed"])
        quotas = Quotas(np.zeros(runs, np.int64), np.zeros(runs, np.int64))
        with _naming_the_seed(state), np.errstate(all="ignore"):  # a run that overflows is marked as diverged
            while self._history.plan(state, self.algorithm.quota, until, quotas):
                episodes = self.rollout.collect(state, quotas)
                metrics = self.algorithm.update(state, episodes)
                self.policy.normalizer.update(state, episodes.observations, episodes.run_steps)
                returns = self._history.record(state, episodes, metrics)
                self._measures.record(state)
                if log is not None:
                    log.append(Played(np.diff(episodes.run_episodes), returns, np.diff(episodes.episode_steps)))
                if time.perf_counter() > deadline:
                    break
        state["diverged"] |= (state["progress"] == 1) & ~np.isfinite(state["policy"]).all(axis=1)
        return state

    def outcome(self, state: State, evaluation_episodes: int = 0) -> State:
        """What is worth keeping of runs that have stopped: counters, `score.*`, `curve.*` and `policy.*`."""
        outcome = {name: state[name] for name in _KEPT} | self.policy.export(state)
        outcome |= self._history.summary(state) | self._measures.summary(state)
        if evaluation_episodes:
            with _naming_the_seed(state):
                returns = play(self.policy, state, evaluation_episodes, Purpose.EVALUATION, greedy=True)
            outcome["score.evaluation"] = returns.mean(axis=1)
        return outcome


@contextmanager
def _naming_the_seed(state: State) -> Iterator[None]:
    try:
        yield
    except RunFailure as failure:
        raise UserCodeError(str(failure), int(state["seed"][failure.run])) from None
