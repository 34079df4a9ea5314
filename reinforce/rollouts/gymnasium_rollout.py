"""Plays episodes in real Gymnasium environments, one for each run, with one policy call for all runs that are live."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from reinforce.compiled.streams import start_episode
from reinforce.envs import contract
from reinforce.envs.actions import to_actions
from reinforce.envs.infos import numbers_in
from reinforce.envs.instance import Instance
from reinforce.envs.mask_sources import read_mask
from reinforce.envs.observations import flattener
from reinforce.errors import ContractError
from reinforce.isolation import pulse
from reinforce.isolation.failures import FAILURES
from reinforce.rollouts.acting import BAD_OUTPUT, COMPLAINTS, act
from reinforce.rollouts.episodes import Episodes, allocate, with_room
from reinforce.rollouts.quota import Quotas
from reinforce.rollouts.rollout import Rollout
from reinforce.state import DIVERGED, PLAYED_EPISODES, SEED, State

_LATE_MASK = "gave an action_mask from `step`, but none from `reset`, where one is needed too."


class _End(NamedTuple):
    """Where and how an episode ended."""

    steps: int  # that its run has played so far
    terminated: bool
    observation: np.ndarray


@dataclass(slots=True, eq=False)
class _Player:
    run: int
    seed: int
    instance: Instance
    step: Any = None  # its environment's method, looked up once
    steps: int = 0
    ends: list[_End] = field(default_factory=list)
    infos: list[dict[str, float]] = field(default_factory=list)  # the numbers in `info` at each of those ends


class GymnasiumRollout(Rollout):
    """A run whose environment fails stops as a diverged one does, and its instance keeps the reason."""

    log: Episodes | None = None  # of steps in the order they happen: a row for each live run at each tick

    @property
    def row_type(self) -> type[np.generic]:
        return self.policy.network.row_type

    def collect(self, state: State, quotas: Quotas, instances: Sequence[Instance]) -> Episodes:
        seeds = state[SEED].tolist()
        players = [_Player(run, seeds[run], instance) for run, instance in enumerate(instances)]
        has_quota = np.minimum(quotas.episodes, quotas.steps) > 0
        session = _Session(self, state, quotas)
        with pulse.running(pulse.OURS):
            session.play([player for player in players if has_quota[player.run]])
        self.log = session.log
        episodes = session.packed(players)
        self.infos = [numbers for player in players if not state[DIVERGED][player.run] for numbers in player.infos]
        for player in players:
            if player.ends:
                player.instance.last_episode = episodes, player.run
        return episodes


class _Session:
    """One call of `collect`."""

    def __init__(self, rollout: GymnasiumRollout, state: State, quotas: Quotas) -> None:
        self.rollout, self.task, self.state, self.quotas = rollout, rollout.task, state, quotas
        runs = len(quotas.steps)
        self.log = with_room(rollout.log or allocate(rollout.widths, 0, 0, 0), rollout.widths, steps=runs, kept=0)
        self.flatten = flattener(self.task.observation_space, rollout.row_type)
        self.actor = rollout.policy.network.actor(state[rollout.policy.weights])
        self.memory = np.zeros((runs, rollout.policy.network.memory_size), np.float32)
        self.streams = np.zeros((runs, 1), np.uint64)
        self.masks = np.ones((runs, self.task.outputs if self.task.masked else 0), np.int8)
        self.commands = np.empty((runs, len(rollout.policy.factors)))
        self.faults = np.zeros(runs, np.int8)
        self.cumulative = np.empty(self.task.outputs, np.float32)
        self.owners: list[np.ndarray] = [np.empty(0, np.int64)]  # the run of each row of the log
        self.rewards: list[float] = []

        space = self.task.observation_space
        self.is_flat = isinstance(space, gym.spaces.Box) and len(space.shape) == 1 and rollout.row_type is np.float32
        # Gymnasium's own environments need no `Choice`, which is slower to compare than an int.
        is_discrete = isinstance(self.task.action_space, gym.spaces.Discrete)
        self.takes_ints = is_discrete and self.task.blueprint.is_stock and self.task.action_space.dtype == np.int64
        self.reads_info = self.task.masked or self.task.two_seats
        self.refuses_masks = self.task.settings.masks and not self.task.masked

    def play(self, players: list[_Player]) -> None:
        live: list[_Player] = []
        for player in players:
            try:
                self._reset(player, row=len(live))
                live.append(player)
            except FAILURES as error:
                self._fail(player, error)
        first, runs = 0, np.empty(0, np.int64)
        while live:
            pulse.cells[pulse.SEED] = pulse.OURS
            pulse.cells[pulse.BEATS] += 1
            if len(runs) != len(live):
                runs = np.array([player.run for player in live])
                offsets = runs.searchsorted(np.arange(len(self.streams) + 1))
            self.owners.append(runs)
            end = first + len(live)
            if end + len(live) > len(self.log.observations):
                self.log = with_room(self.log, self.rollout.widths, steps=end + len(live), kept=end)
            any_fault = self._act(runs, offsets, slice(first, end))
            live = self._step(live, self._actions(len(live)), first, any_fault)
            first = end

    def _actions(self, count: int) -> list[Any]:
        if self.takes_ints:
            choices: list[int] = self.commands[:count, 0].astype(np.int64).tolist()
            return choices
        return to_actions(self.task.action_space, self.commands[:count])

    def _act(self, runs: np.ndarray, offsets: np.ndarray, rows: slice) -> bool:
        log, policy = self.log, self.rollout.policy
        observations, outputs = log.observations[rows], log.outputs[rows]
        outputs[:] = self.actor(policy.normalizer.apply(self.state, observations, offsets), runs, self.memory)
        return act(
            policy.factors,
            self.state[policy.weights],
            runs,
            observations,
            outputs,
            self.masks,
            self.rollout.greedy,
            self.streams,
            log.actions[rows],
            self.commands,
            self.cumulative,
            self.faults,
        )

    def _step(self, live: list[_Player], actions: list[Any], first: int, any_fault: bool) -> list[_Player]:
        """Sends each player its action, logs what it sees next after this tick's rows, and returns those that go on.

        This loop is most of what the engine adds to an environment's own cost, so it keeps its names local.
        """
        observations, rewards, terms = self.log.observations, self.rewards, self.log.terms.shape[1]
        is_flat, reads_info, refuses_masks = self.is_flat, self.reads_info, self.refuses_masks
        cells, seed_cell, is_finite = pulse.cells, pulse.SEED, math.isfinite
        row, width, going_on = first + len(live), observations.shape[1], []
        for player, action in zip(live, actions, strict=True):
            try:
                if any_fault and self.faults[len(rewards) - first]:
                    self._drop(player, self.faults[len(rewards) - first])
                    continue
                cells[seed_cell] = player.seed
                observation, reward, terminated, truncated, info = player.step(action)
                if refuses_masks and "action_mask" in info:
                    raise ContractError(_LATE_MASK)
                if terms:
                    self.log.terms[len(rewards)] = contract.reward_terms(info, reward, terms)
                rewards.append(
                    reward if type(reward) is float and is_finite(reward) else contract.scalar_reward(reward)
                )
                player.steps += 1
                if not (terminated or truncated):
                    try:
                        is_a_row = is_flat and len(observation) == width  # NumPy would repeat a single number
                        observations[row] = observation if is_a_row else self.flatten(observation)
                    except (ValueError, TypeError):  # a column, perhaps
                        observations[row] = self.flatten(observation)
                    if reads_info:
                        self._read(info, player, row)
                elif self._finish_episode(player, observation, terminated, info):
                    self._reset(player, row)
                else:
                    continue
                going_on.append(player)
                row += 1
            except FAILURES as error:
                self._fail(player, error)
                if len(rewards) == first + live.index(player):  # its row still needs a reward
                    rewards.append(0.0)
        return going_on

    def packed(self, players: list[_Player]) -> Episodes:
        """The log, sorted by run, without the runs that have stopped."""
        owners, stopped, log = np.concatenate(self.owners), self.state[DIVERGED], self.log
        order = owners.argsort(kind="stable")
        order = order[~stopped[owners[order]]]
        by_run = [[] if stopped[player.run] else player.ends for player in players]
        run_steps = np.cumsum([0, *(own[-1].steps if own else 0 for own in by_run)])
        episode_ends = [run_steps[run] + end.steps for run, own in enumerate(by_run) for end in own]
        ends = [end for own in by_run for end in own]
        return Episodes(
            log.observations[order],
            log.outputs[order],
            log.actions[order],
            np.array(self.rewards, np.float64)[order],
            log.terms[order],
            log.seats[order],
            np.array([end.terminated for end in ends], np.bool_),
            np.array([end.observation for end in ends], log.observations.dtype).reshape(-1, log.observations.shape[1]),
            np.array([0, *episode_ends], np.int64),
            np.cumsum([0, *map(len, by_run)]),
            run_steps,
        )

    def _reset(self, player: _Player, row: int) -> None:
        episode = self.state[PLAYED_EPISODES][player.run] + len(player.ends)
        seed = start_episode(self.streams[player.run], player.seed, self.rollout.purpose, episode)
        pulse.cells[pulse.SEED] = player.seed
        observation, info = player.instance.reset(seed)
        player.step = player.instance.env.step
        self.memory[player.run] = 0
        self.log.observations[row] = self.flatten(observation)
        self._read(info, player, row)

    def _finish_episode(self, player: _Player, observation: Any, terminated: bool, info: dict[str, Any]) -> bool:
        """Returns whether the run plays another."""
        last = self.flatten(observation).copy()
        if not np.isfinite(last).all():
            raise ContractError(contract.BAD_OBSERVATION)
        numbers = numbers_in(info) if info else {}  # at once, since the environment may reuse its dict
        if self.task.two_seats:
            numbers.pop("seat", None)
        player.infos.append(numbers)
        player.ends.append(_End(player.steps, bool(terminated), last))
        quotas, run = self.quotas, player.run
        return bool(len(player.ends) < quotas.episodes[run] and player.steps < quotas.steps[run])

    def _read(self, info: dict[str, Any], player: _Player, row: int) -> None:
        if self.task.masked:
            self.masks[player.run] = read_mask(info, self.task.outputs)
        if self.task.two_seats:
            self.log.seats[row] = contract.seat(info)

    def _drop(self, player: _Player, fault: int) -> None:
        if fault != BAD_OUTPUT:
            raise ContractError(COMPLAINTS[fault])
        self.state[DIVERGED][player.run] = True
        self.rewards.append(0.0)  # keeps the log's rows in step

    def _fail(self, player: _Player, error: BaseException) -> None:
        player.instance.fail(error)
        self.state[DIVERGED][player.run] = True
