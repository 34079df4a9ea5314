"""Learning algorithms. Each turns a batch of episodes into a change of state, and knows nothing of sweeps or files."""

import pkgutil
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from reinforce.arrays import State
from reinforce.config.algorithm_settings import ALGORITHMS
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quota


class Algorithm(Protocol):
    policy: Policy
    quota: Quota  # what one run collects for an update
    terms: int  # how many of the reward's terms the episodes must carry
    metrics: tuple[str, ...]

    def init(self, seeds: np.ndarray) -> State: ...

    def update(self, state: State, episodes: Episodes) -> Mapping[str, np.ndarray]:
        """Changes the runs that have episodes, in place, and returns each of `metrics` as [runs].

        `state` also holds the batchable settings under their keys, and `progress`: the share of the budget spent.
        """


def make_algorithm(settings: Settings, task: Task) -> Algorithm:
    algorithm: Algorithm = pkgutil.resolve_name(ALGORITHMS[settings.algorithm.name].path)(settings, task)
    return algorithm
