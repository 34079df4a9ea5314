"""What the two ways of playing episodes share."""

from abc import ABC, abstractmethod

from reinforce.compiled.streams import Purpose
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes, Widths, allocate
from reinforce.rollouts.quota import Quota, Quotas
from reinforce.state import (
    State,
)


class Rollout(ABC):
    """Plays each run's quota. Episode n of a run depends on its seed, the purpose, n and its policy alone."""

    def __init__(self, policy: Policy, quota: Quota, purpose: Purpose, *, greedy: bool = False, terms: int = 0) -> None:
        self.policy, self.task, self.purpose, self.greedy = policy, policy.task, purpose.value, greedy
        self.widths = Widths(self.task.observation_size, self.task.outputs, len(policy.factors), terms)
        self.most_episodes = min(quota)
        self.most_steps = min(quota.episodes * self.task.max_steps, quota.steps + self.task.max_steps - 1)
        self._buffer = allocate(self.widths, 0, 0, 0)

    @property
    def bytes_per_run(self) -> int:
        return self.most_steps * self.widths.step_bytes

    def buffer(self, runs: int) -> Episodes:
        if self._buffer.runs != runs:
            self._buffer = allocate(self.widths, runs * self.most_steps, runs * self.most_episodes, runs)
        return self._buffer

    @abstractmethod
    def collect(self, state: State, quotas: Quotas) -> Episodes:
        """Plays from episode PLAYED_EPISODES on. It reads the state's COUNTERS and the policy's `acting_fields`.

        A run whose policy gives a number that is not finite is marked as DIVERGED, and gets no episodes.
        """
