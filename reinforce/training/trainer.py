"""Trains many runs at once. A population's state is a value: it can be split, joined, saved and sent anywhere."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from reinforce.algorithms import make_algorithm
from reinforce.arrays import Arrays, join
from reinforce.compiled.streams import Purpose
from reinforce.config.settings import Settings
from reinforce.envs.inspection import inspect
from reinforce.envs.instance import Instance
from reinforce.envs.task import Task
from reinforce.errors import RunFailure, UserCodeError
from reinforce.generators import seeded
from reinforce.rollouts.compiled_rollout import CompiledRollout
from reinforce.rollouts.engines import rollout_type
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.gymnasium_rollout import GymnasiumRollout
from reinforce.rollouts.quota import Quota, Quotas
from reinforce.state import COUNTERS, DIVERGED, PROGRESS, SEED, Layout, State, as_arrays, hyperparameter
from reinforce.training.evaluation import new_instances, play
from reinforce.training.history import BINS, LONGEST_EPISODE, SOLVED_AT, History
from reinforce.training.info_curves import InfoCurves
from reinforce.training.measures import Measures
from reinforce.training.stand_in import StandIn
from reinforce.training.warm_start import WarmStart, export_learned

_KEPT = (*COUNTERS, LONGEST_EPISODE, SOLVED_AT)  # in an outcome, under the same names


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

    def __init__(self, settings: Settings, task: Task | None = None, scored_info: str | None = None) -> None:
        """`scored_info` names a number in `info` that must be recorded, whatever else is."""
        self.task = task or inspect(settings.env)
        self.algorithm = make_algorithm(settings, self.task)
        self.policy = self.algorithm.policy
        self.learns_with_users_code = settings.loss.is_users or bool(settings.modules)
        self.rollout = rollout_type(self.policy)(
            self.policy, self.algorithm.quota, Purpose.TRAINING, terms=self.algorithm.terms
        )
        self.compiled = isinstance(self.rollout, CompiledRollout)
        self._history = History(self.algorithm.metrics, self.task.solved_above)
        self._measures = Measures(self.policy, BINS)
        self.info_curves = InfoCurves(self.task, scored_info)
        self._has_loaded_kernels = False
        self.layout = Layout(
            [
                *COUNTERS,
                *map(hyperparameter, settings.batchable),
                *self._history.fields,
                *self._measures.fields,
                *self.info_curves.fields,
                *self.algorithm.fields,
            ]
        )

    @property
    def state_bytes(self) -> int:
        """The size of one run's state."""
        return self.layout.bytes_per_run

    @property
    def bytes_per_run(self) -> int:
        """One run's memory with long episodes, and an update's temporary arrays."""
        return 3 * (self.state_bytes + self.rollout.bytes_per_run)

    def start(self, runs: Sequence[Run], warm_start: WarmStart | None = None) -> Arrays:
        """The state of these runs before their first episode."""
        state = self.layout.new(len(runs))
        state[SEED][:] = [run.seed for run in runs]
        for key in runs[0].settings.batchable:
            state[hyperparameter(key)][:] = [run.settings.batchable[key] for run in runs]
        self.algorithm.init(state)
        if warm_start:
            warm_start.apply(state, self.algorithm, runs[0].settings)
        return as_arrays(state) | self.info_curves.blank(len(runs))

    def advance(
        self,
        arrays: Arrays,
        until: float = 1.0,
        seconds: float = math.inf,
        log: list[Played] | None = None,
        instances: Sequence[Instance] | None = None,
        *,
        in_place: bool = False,
    ) -> Arrays:
        """A new state, once each run has spent the share `until` of its budget or an update ends after `seconds`.

        A run whose instance fails stops as a diverged one does. Without `instances`, each run gets a new one for this
        call, and a failure is raised. `in_place` overwrites the caller's arrays, and so spares a copy of them.
        """
        state = self.layout.checked(arrays)
        if not in_place:
            state = join([state])
        deadline = time.perf_counter() + seconds
        runs = len(state[SEED])
        quotas = Quotas(np.zeros(runs, np.int64), np.zeros(runs, np.int64))
        ignoring_overflow = np.errstate(all="ignore")  # it means that a run has diverged
        with self._playing(state, instances) as instances, self.policy.on_device(), ignoring_overflow:
            while self._history.plan(state, self.algorithm.quota, until, quotas):
                began = time.perf_counter()
                episodes = self.rollout.collect(state, quotas, instances)
                returns, bins = self._learn(state, episodes)
                self.info_curves.record(state, episodes, self.rollout.infos, bins)
                self._measures.record(state, instances, began)
                if log is not None:
                    log.append(Played(np.diff(episodes.run_episodes), returns, np.diff(episodes.episode_steps)))
                if time.perf_counter() > deadline:
                    break
        # A rollout notices broken weights when it next acts with them, and none follows the last update.
        finished = state[PROGRESS] == 1
        finite = np.isfinite(state[self.policy.weights]).all(axis=1)
        state[DIVERGED] |= finished & ~finite
        return as_arrays(state)

    def outcome(
        self, arrays: Arrays, evaluation_episodes: int = 0, instances: Sequence[Instance] | None = None
    ) -> Arrays:
        """What is kept of runs that have stopped: counters, `score.*`, `curve.*`, `policy.*` and `learned.*`."""
        state = self.layout.checked(arrays)
        outcome = as_arrays({field: state[field] for field in (*_KEPT, *self.info_curves.fields)})
        outcome |= self.policy.export(state)
        outcome |= export_learned(self.algorithm.fields, state)
        outcome |= self._history.summary(state)
        outcome |= self._measures.summary(state)
        if evaluation_episodes:
            with self._playing(state, instances) as instances:
                returns = play(self.policy, state, instances, evaluation_episodes, Purpose.EVALUATION, greedy=True)
            outcome["score.evaluation"] = returns.mean(axis=1)
        return outcome

    def load_kernels(self, settings: Settings) -> None:
        """Learns from one step of a stand-in, so that processes forked later need not each load or compile them."""
        if self._has_loaded_kernels:
            return
        self._has_loaded_kernels = True
        state = self.layout.checked(self.start([Run(settings, 0)]))
        quotas = Quotas(np.zeros(1, np.int64), np.zeros(1, np.int64))
        if isinstance(self.rollout, CompiledRollout):
            self.rollout.play(state, quotas)
        self._history.plan(state, Quota(episodes=1), 1.0, quotas)
        instance = Instance(self.task, 0, alone=False)
        instance.env = StandIn(self.task, self.algorithm.terms)
        rollout = GymnasiumRollout(self.policy, Quota(episodes=1), Purpose.TRAINING, terms=self.algorithm.terms)
        with suppress(RunFailure), np.errstate(all="ignore"):  # a user's module may refuse made-up observations
            self._learn(state, rollout.collect(state, quotas, [instance]))

    def _learn(self, state: State, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
        """One update. Returns each episode's undiscounted return, and its bin."""
        metrics = self.algorithm.update(state, episodes)
        self.policy.fetch(state[self.policy.weights])  # measures read them
        self.policy.normalizer.update(state, episodes.observations, episodes.run_steps)
        return self._history.record(state, episodes, metrics)

    @contextmanager
    def _playing(self, state: State, instances: Sequence[Instance] | None) -> Iterator[Sequence[Instance]]:
        """Turns a failure that the other runs cannot go on from, as in the midst of an update, into a UserCodeError."""
        try:
            if instances is not None:
                yield instances
                return
            with seeded(0), new_instances(self.task, state[SEED].tolist()) as temporary:
                yield temporary
            for run, instance in enumerate(temporary):
                if instance.failure:
                    raise RunFailure(instance.failure, run)
        except RunFailure as failure:
            raise UserCodeError(str(failure), int(state[SEED][failure.run])) from failure.__cause__
