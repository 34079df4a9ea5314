"""Plays episodes in real Gymnasium environments, one for each run, with one policy call for all runs that are live."""

import math
import traceback
import weakref
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from reinforce.compiled.streams import start_episode
from reinforce.envs.actions import to_actions
from reinforce.envs.making import make_env
from reinforce.envs.masks import flat_mask
from reinforce.envs.spaces import observation_writer
from reinforce.errors import RunFailure
from reinforce.rollouts.acting import BAD_OBSERVATION, BAD_OUTPUT, BAD_REWARD, COMPLAINTS, act
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quotas
from reinforce.rollouts.rollout import Rollout
from reinforce.state import (
    DIVERGED,
    PLAYED_EPISODES,
    SEED,
    State,
)


class _Fault(Exception):
    """The environment broke its contract without raising."""


@dataclass(slots=True)
class _Player:
    run: int
    env: gym.Env[Any, Any]
    steps: int = 0
    ends: list[tuple[int, bool, np.ndarray]] = field(default_factory=list)  # steps so far, terminated, last observation


class GymnasiumRollout(Rollout):
    """Steps are logged in the order they happen, a row for each live run a tick, and sorted by run at the end."""

    @cached_property
    def envs(self) -> list[gym.Env[Any, Any]]:
        """Grows to one for each run. They are closed when this rollout is dropped, or else at exit."""
        envs: list[gym.Env[Any, Any]] = []
        weakref.finalize(self, _close, envs)
        return envs

    def collect(self, state: State, quotas: Quotas) -> Episodes:
        runs = len(quotas.steps)
        self.envs.extend(make_env(self.task.settings) for _ in range(len(self.envs), runs))
        players = [_Player(run, env) for run, env in enumerate(self.envs[:runs])]
        session = _Session(self, state, quotas)
        session.play([player for player in players if min(quotas.episodes[player.run], quotas.steps[player.run]) > 0])
        return session.packed(players)


class _Session:
    """One call of `collect`."""

    def __init__(self, rollout: GymnasiumRollout, state: State, quotas: Quotas) -> None:
        self.rollout, self.task, self.state, self.quotas = rollout, rollout.task, state, quotas
        runs = len(quotas.steps)
        self.log = rollout.buffer(runs)
        self.write = observation_writer(self.task.observation_space)
        self.streams = np.zeros((runs, 1), np.uint64)
        self.masks = np.ones((runs, self.task.outputs if self.task.masked else 0), np.int8)
        self.reads_info = self.task.masked or self.task.two_seats
        self.owners: list[np.ndarray] = [np.empty(0, np.int64)]
        self.rewards: list[float] = []

    def play(self, live: list[_Player]) -> None:
        log, policy, state = self.log, self.rollout.policy, self.state
        observations, write, rewards = log.observations, self.write, self.rewards
        commands, faults = np.empty((len(live), len(policy.factors))), np.zeros(len(live), np.int8)
        cumulative = np.empty(self.task.outputs, np.float32)
        for row, player in enumerate(live):
            self._guarded_reset(player, row)
        first, runs = 0, np.empty(0, np.int64)
        while live:
            if len(runs) != len(live):
                runs = np.array([player.run for player in live])
                offsets = runs.searchsorted(np.arange(log.runs + 1))
            self.owners.append(runs)
            row = end = first + len(live)
            seen = observations[first:end]
            outputs = log.outputs[first:end] = policy.outputs(state, seen, offsets)
            any_fault = act(
                policy.factors,
                state[policy.weights],
                runs,
                seen,
                log.outputs[first:end],
                self.masks,
                self.rollout.greedy,
                self.streams,
                log.actions[first:end],
                commands,
                cumulative,
                faults,
            )
            actions = to_actions(self.task.action_space, commands[: len(outputs)])
            going_on = []
            try:
                for player, action in zip(live, actions, strict=True):
                    if any_fault and faults[len(rewards) - first]:
                        self._drop(player, faults[len(rewards) - first])
                        continue
                    observation, reward, terminated, truncated, info = player.env.step(action)
                    if not self.task.masked and "action_mask" in info:
                        raise _Fault("gave an action_mask from `step`, but none from `reset`, where one is needed too")
                    if log.terms.shape[1]:
                        log.terms[len(rewards)] = self._terms(info, reward)
                    rewards.append(reward if type(reward) is float and math.isfinite(reward) else _scalar(reward))
                    player.steps += 1
                    if not (terminated or truncated):
                        write(observations, row, observation)
                        if self.reads_info:
                            self._read(info, player, row)
                    elif self._finish_episode(player, observation, terminated):
                        self._reset(player, row)
                    else:
                        continue
                    going_on.append(player)
                    row += 1
            except Exception as error:
                raise self._failure(error, player) from error
            live, first = going_on, end

    def packed(self, players: list[_Player]) -> Episodes:
        owners, diverged, log = np.concatenate(self.owners), self.state[DIVERGED], self.log
        order = owners.argsort(kind="stable")
        order = order[~diverged[owners[order]]]
        by_run = [[] if diverged[player.run] else player.ends for player in players]
        run_steps = np.cumsum([0, *(ends[-1][0] if ends else 0 for ends in by_run)])
        ends = [(run_steps[run] + steps, *rest) for run, ends in enumerate(by_run) for steps, *rest in ends]
        return Episodes(
            log.observations[order],
            log.outputs[order],
            log.actions[order],
            np.array(self.rewards, np.float64)[order],
            log.terms[order],
            log.seats[order],
            np.array([terminated for _, terminated, _ in ends], np.bool_),
            np.array([last for _, _, last in ends], np.float32).reshape(-1, log.observations.shape[1]),
            np.array([0, *(end for end, _, _ in ends)], np.int64),
            np.cumsum([0, *map(len, by_run)]),
            run_steps,
        )

    def _guarded_reset(self, player: _Player, row: int) -> None:
        try:
            self._reset(player, row)
        except Exception as error:
            raise self._failure(error, player) from error

    def _reset(self, player: _Player, row: int) -> None:
        run = player.run
        episode = self.state[PLAYED_EPISODES][run] + len(player.ends)
        seed = start_episode(self.streams[run], self.state[SEED][run], self.rollout.purpose, episode)
        observation, info = player.env.reset(seed=seed)
        self.write(self.log.observations, row, observation)
        self._read(info, player, row)

    def _finish_episode(self, player: _Player, observation: Any, terminated: bool) -> bool:
        """Returns whether the run plays another."""
        last = np.empty((1, self.log.observations.shape[1]), np.float32)
        self.write(last, 0, observation)
        if not np.isfinite(last).all():
            raise _Fault(COMPLAINTS[BAD_OBSERVATION])
        space = self.task.observation_space
        if isinstance(space, gym.spaces.Box) and np.size(observation) != last.size:  # writing would broadcast it
            raise _Fault(f"returned {np.size(observation)} numbers for the observation space {space}")
        player.ends.append((player.steps, bool(terminated), last))
        return bool(
            len(player.ends) < self.quotas.episodes[player.run] and player.steps < self.quotas.steps[player.run]
        )

    def _read(self, info: dict[str, Any], player: _Player, row: int) -> None:
        if self.task.masked:
            mask = flat_mask(info["action_mask"])
            if len(mask) != self.task.outputs:
                raise _Fault(f"gave an action_mask of {len(mask)} entries for {self.task.outputs} choices")
            self.masks[player.run] = mask
        if self.task.two_seats:
            if info["seat"] not in (0, 1):
                raise _Fault(f"gave the seat {info['seat']!r}, but a zero-sum game has the seats 0 and 1")
            self.log.seats[row] = info["seat"]

    def _terms(self, info: dict[str, Any], reward: Any) -> np.ndarray:
        terms = np.asarray(info["reward_terms"], np.float64)
        if terms.shape != self.log.terms.shape[1:]:
            raise _Fault(
                f"gave {terms.size} reward_terms, but its influence matrix has {self.log.terms.shape[1]} columns"
            )
        if not abs(terms.sum() - _scalar(reward)) <= 1e-4 * (1 + np.abs(terms).sum()) < math.inf:
            raise _Fault(f"gave reward_terms that add up to {terms.sum()}, and not to the reward {reward}")
        return terms

    def _drop(self, player: _Player, fault: int) -> None:
        if fault != BAD_OUTPUT:
            raise _Fault(COMPLAINTS[fault])
        self.state[DIVERGED][player.run] = True
        self.rewards.append(0.0)  # keeps the log's rows in step

    def _failure(self, error: Exception, player: _Player) -> RunFailure:
        what = f"{error}." if isinstance(error, _Fault) else f"failed:\n{traceback.format_exc()}"
        return RunFailure(f"The environment {self.task.settings.id} {what}", player.run)


def _close(envs: list[gym.Env[Any, Any]]) -> None:
    for env in envs:
        env.close()


def _scalar(reward: Any) -> float:
    if not isinstance(reward, float | int | np.number):
        if np.size(reward) != 1:
            raise _Fault(f"returned a reward of {np.size(reward)} numbers, where one is needed")
        reward = np.ravel(reward)[0]
    if not math.isfinite(reward):
        raise _Fault(COMPLAINTS[BAD_REWARD])
    return float(reward)
