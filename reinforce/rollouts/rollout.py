"""What the two ways of playing episodes share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from reinforce.arrays import State
from reinforce.compiled.streams import Purpose
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes, Quota, Widths, allocate

UNLIMITED = 2**62


class Batch(NamedTuple):
    """The largest quota of one run."""

    episodes: int = UNLIMITED
    steps: int = UNLIMITED


class Rollout(ABC):
    """Plays each run's quota. Episode n of a run depends on its seed, the purpose, n and its policy alone."""

    def __init__(self, policy: Policy, batch: Batch, purpose: Purpose, *, greedy: bool = False, terms: int = 0) -> None:
        self.policy, self.task, self.purpose, self.greedy = policy, policy.task, purpose.value, greedy
        self.widths = Widths(self.task.observation_size, self.task.outputs, len(policy.factors), terms)
        self.most_episodes = min(batch)
        self.most_steps = min(batch.episodes * self.task.max_steps, batch.steps + self.task.max_steps - 1)
        self._buffer = allocate(self.widths, 0, 0, 0)

    @property
    def bytes_per_run(self) -> int:
        return self.most_steps * self.widths.step_bytes

    def buffer(self, runs: int) -> Episodes:
        if self._buffer.runs != runs:
            self._buffer = allocate(self.widths, runs * self.most_steps, runs * self.most_episodes, runs)
        return self._buffer

    @abstractmethod
    def collect(self, state: State, quota: Quota) -> Episodes:
        """Plays from episode `state["played.episodes"]` on.

        A run whose policy gives a number that is not finite is marked in `state["diverged"]`, and gets no episodes.
        """


def new_counters(seeds: np.ndarray) -> State:
    """The part of a state that a rollout reads, beside the policy's."""
    return {"seed": seeds, "played.episodes": np.zeros(len(seeds), np.int64), "diverged": np.zeros(len(seeds), bool)}
