"""Plays episodes with compiled dynamics: in lanes of runs, or in waves of one run's episodes. Both play the same."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from reinforce.envs.dynamics import specialised
from reinforce.envs.instance import Instance
from reinforce.errors import RunFailure
from reinforce.isolation import pulse
from reinforce.policies.dense import LAYER, TILE
from reinforce.policies.network import Mlp
from reinforce.rollouts.acting import COMPLAINTS
from reinforce.rollouts.episodes import Episodes, allocate
from reinforce.rollouts.lanes import LANE, NEEDS_OUTPUTS, NO_ROOM, Workspace, play_lanes
from reinforce.rollouts.packing import close_gaps
from reinforce.rollouts.quota import Quotas
from reinforce.rollouts.rollout import Rollout
from reinforce.rollouts.waves import Players, Wave, play_waves
from reinforce.state import (
    DIVERGED,
    PLAYED_EPISODES,
    SEED,
    State,
)

_MOST_LANES = 4
_LANE_BYTES = 40_000  # the weights of all lanes should fit the first-level cache
_FIRST_STRETCH_BYTES = 2**20
_WAVE_BYTES = 2**22


class CompiledRollout(Rollout):
    _step_room = 0  # of each run's stretch of the buffer
    _buffer: Episodes | None = None
    _work: Workspace

    def collect(self, state: State, quotas: Quotas, instances: Sequence[Instance]) -> Episodes:
        """The instances take no part: the dynamics stand for them."""
        if self.task.blueprint.is_stock:
            return self.play(state, quotas)
        with pulse.running(instances[0].seed if len(instances) == 1 else pulse.ANY_RUN):
            return self.play(state, quotas)

    def play(self, state: State, quotas: Quotas) -> Episodes:
        runs = len(quotas.steps)
        if self._buffer is None or self._buffer.runs != runs:
            self._work = self._workspace(self._lanes(runs))
            self._buffer = self._allocate(runs, self._step_room or _FIRST_STRETCH_BYTES // self.widths.step_bytes)
        fault, run = self._fill(state, quotas, self._buffer)
        while fault == NO_ROOM:  # the episodes repeat exactly, so they are simply played again
            self._buffer = self._allocate(runs, 4 * self._step_room)
            fault, run = self._fill(state, quotas, self._buffer)
        if fault:
            raise RunFailure(f"The environment {self.task.settings.id} {COMPLAINTS[fault]}", run)
        close_gaps(self._buffer, state[DIVERGED])
        return self._buffer.trimmed()

    def _allocate(self, runs: int, step_room: int) -> Episodes:
        self._step_room = max(1, min(step_room, self.steps_per_run(self.task.max_steps)))
        episode_room = min(*self.quota, self._step_room)
        return allocate(self.widths, runs * self._step_room, runs * episode_room, runs)

    def _fill(self, state: State, quotas: Quotas, out: Episodes) -> tuple[int, int]:
        dynamics, work, weights = self.task.dynamics, self._work, state[self.policy.weights]
        mean, scale = state[self.policy.normalizer.mean], state[self.policy.normalizer.scale]
        players = weights, mean, scale, state[SEED], state[PLAYED_EPISODES], state[DIVERGED]
        if self.wave and specialised(play_waves, dynamics)(dynamics, self.wave, Players(*players), quotas, out):
            return 0, 0
        play = functools.partial(specialised(play_lanes, dynamics), dynamics, work, *players, quotas, out)
        reason, number = play(None if len(work.layers) else 0)
        if reason == NEEDS_OUTPUTS:
            actor = self.policy.network.actor(weights)
            while reason == NEEDS_OUTPUTS:
                work.outputs[:number] = actor(work.inputs[:number], work.waiting[:number], work.memory)
                reason, number = play(number)
        return reason, number

    def _lanes(self, runs: int) -> int:
        network = self.policy.network
        return max(1, min(_MOST_LANES, _LANE_BYTES // (4 * network.size))) if isinstance(network, Mlp) else runs

    @functools.cached_property
    def wave(self) -> Wave | None:
        """Waves pay for an MLP too large to have all the lanes, if an update is sure to need several episodes."""
        network, max_steps = self.policy.network, self.task.max_steps
        if not isinstance(network, Mlp) or network.copies > 1 or self._lanes(1) == _MOST_LANES:
            return None
        fitting = _WAVE_BYTES // (max_steps * self.widths.step_bytes)
        episodes = min(self.quota.episodes, math.ceil(self.quota.steps / max_steps), fitting, TILE)
        if episodes < _MOST_LANES:
            return None
        buffer = allocate(self.widths, episodes * max_steps, episodes, episodes)
        return Wave.of(self.policy, self._workspace(episodes), buffer)

    def _workspace(self, lanes: int) -> Workspace:
        network, task = self.policy.network, self.task
        if isinstance(network, Mlp):
            layers, copies, scratch = network.layers, network.copies, network.scratch
        else:
            layers, copies, scratch = np.zeros(0, LAYER), 1, np.zeros(0, np.float32)
        return Workspace(
            layers,
            self.policy.factors,
            copies,
            task.max_steps,
            self.purpose,
            self.greedy,
            task.compiled_as != "twin",
            scratch,
            np.zeros(task.outputs, np.float32),
            np.zeros(lanes, np.int64),
            np.zeros((lanes, task.observation_size), np.float32),
            np.zeros((lanes, task.outputs), np.float32),
            np.zeros((lanes, network.memory_size), np.float32),
            np.zeros(lanes, LANE),
            np.stack([task.dynamics.new_state()] * lanes),
            np.zeros((lanes, 1), np.uint64),
            np.ones((lanes, task.outputs if task.masked else 0), np.int8),
            np.zeros((lanes, len(task.factors))),
        )
