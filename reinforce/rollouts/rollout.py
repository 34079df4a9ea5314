"""What the two ways of playing episodes share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from reinforce.compiled.streams import Purpose
from reinforce.envs.instance import Instance
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes, Widths
from reinforce.rollouts.quota import Quota, Quotas
from reinforce.state import State


class Rollout(ABC):
    """Plays each run's quota. A run's episodes depend on its seed, the purpose and its policy alone."""

    # The numbers in `info` at the end of each episode of the last `collect`. Compiled dynamics have no `info`.
    infos: Sequence[dict[str, float]] = ()

    def __init__(self, policy: Policy, quota: Quota, purpose: Purpose, *, greedy: bool = False, terms: int = 0) -> None:
        self.policy, self.task, self.purpose, self.greedy = policy, policy.task, purpose.value, greedy
        self.widths = Widths(self.task.observation_size, self.task.outputs, len(policy.factors), terms, self.row_type)
        self.quota = quota

    @property
    def row_type(self) -> type[np.generic]:
        """Of the observations in its episodes."""
        return np.float32

    def steps_per_run(self, episode_steps: int) -> int:
        """The most that a run plays for one update, if no episode is longer than this."""
        return min(self.quota.episodes * episode_steps, self.quota.steps + episode_steps - 1)

    @property
    def bytes_per_run(self) -> int:
        """For planning. Buffers grow with the steps that are really played."""
        return self.steps_per_run(self.task.likely_steps) * self.widths.step_bytes

    @abstractmethod
    def collect(self, state: State, quotas: Quotas, instances: Sequence[Instance]) -> Episodes:
        """Plays from episode PLAYED_EPISODES on. It reads the state's COUNTERS and the policy's `acting_fields`.

        A run whose policy gives a number that is not finite is marked as DIVERGED, and gets no episodes.
        """
