"""The numbers behind a loss's batch, for all runs. Each is computed only once a loss asks for it."""

from functools import cached_property

import gymnasium as gym
import numpy as np

from reinforce.compiled.streams import Purpose, start_episode
from reinforce.envs.spaces import CATEGORICAL
from reinforce.learning.hyperparameters import GAMMA
from reinforce.learning.returns import discounted_sums, times
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.state import PLAYED_STEPS, SEED, State

_MOST_CALLS_PER_STEP = 1000  # the limit of algorithm.epochs


class Experience:
    """What was played for one update. Make it before the update changes the policy. advantages: [steps, 1]."""

    def __init__(self, policy: Policy, state: State, episodes: Episodes, advantages: np.ndarray) -> None:
        self.policy, self.state, self.episodes = policy, state, episodes
        self.advantages = advantages[:, 0]
        self._old_log_std = policy.log_std(state).copy()
        self._calls = np.zeros(episodes.runs, np.int64)

    @cached_property
    def observations(self) -> np.ndarray:
        space, rows = self.policy.task.observation_space, self.episodes.observations
        return rows.reshape(-1, *space.shape) if isinstance(space, gym.spaces.Box) else rows

    @cached_property
    def actions(self) -> np.ndarray:
        actions = self.episodes.actions
        if (self.policy.factors["kind"] != CATEGORICAL).any():
            return actions
        return (actions[:, 0] if len(self.policy.factors) == 1 else actions).astype(np.int64)

    @cached_property
    def seat(self) -> np.ndarray:
        return self.episodes.seats.astype(np.int64) * self.policy.task.two_seats

    @cached_property
    def rewards(self) -> np.ndarray:
        return self._for_the_mover(self.episodes.rewards)

    @cached_property
    def returns(self) -> np.ndarray:
        to_go = discounted_sums(self.episodes.rewards[:, None], self.episodes, self.state[GAMMA])
        return self._for_the_mover(to_go[:, 0])

    @cached_property
    def time(self) -> np.ndarray:
        return times(self.episodes)

    @cached_property
    def episode(self) -> np.ndarray:
        episodes = self.episodes
        in_population = np.arange(len(episodes.terminated)).repeat(np.diff(episodes.episode_steps))
        in_run: np.ndarray = in_population - episodes.per_step(episodes.run_episodes[:-1])
        return in_run

    @cached_property
    def episode_returns(self) -> np.ndarray:
        return self.episodes.returns()

    @property
    def old_outputs(self) -> np.ndarray:
        return self.episodes.outputs

    @cached_property
    def old_log_std(self) -> np.ndarray:
        return self.episodes.per_step(self._old_log_std)

    def next_seed(self, run: int) -> int:
        """For the global generators, in this run's next call of the loss."""
        call = self.state[PLAYED_STEPS][run] * _MOST_CALLS_PER_STEP + self._calls[run]
        self._calls[run] += 1
        return start_episode(np.zeros(1, np.uint64), self.state[SEED][run], Purpose.LOSS.value, call)

    def _for_the_mover(self, values: np.ndarray) -> np.ndarray:
        """Rewards are the first player's, and the second gains what the first loses."""
        return np.where(self.seat == 1, -values, values) if self.policy.task.two_seats else values


class Minibatch:
    """The steps of one gradient: these `rows` of the experience, or all of them, and the network's outputs for them."""

    def __init__(
        self,
        experience: Experience,
        outputs: np.ndarray,
        offsets: np.ndarray,
        rows: np.ndarray | None = None,
        old_log_prob: np.ndarray | None = None,
    ) -> None:
        """Without `old_log_prob`, the policy is still the one that acted."""
        self.experience, self.outputs, self.offsets, self._rows = experience, outputs, offsets, rows
        self._old_log_prob = old_log_prob
        self._columns: dict[str, np.ndarray] = {}

    def column(self, name: str) -> np.ndarray:
        """An attribute of the experience that has a row a step."""
        if name not in self._columns:
            whole = getattr(self.experience, name)
            self._columns[name] = whole if self._rows is None else whole[self._rows]
        return self._columns[name]

    @cached_property
    def log_prob_and_entropy(self) -> tuple[np.ndarray, np.ndarray]:
        experience, actions = self.experience, self.experience.episodes.actions
        actions = actions if self._rows is None else actions[self._rows]
        return experience.policy.log_probability_and_entropy(experience.state, self.outputs, actions, self.offsets)

    @property
    def old_log_prob(self) -> np.ndarray:
        return self.log_prob_and_entropy[0] if self._old_log_prob is None else self._old_log_prob

    @cached_property
    def log_std(self) -> np.ndarray:
        return self.experience.policy.log_std(self.experience.state).repeat(np.diff(self.offsets), axis=0)
