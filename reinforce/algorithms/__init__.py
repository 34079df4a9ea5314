"""Learning algorithms. Each turns a batch of episodes into a change of state, and knows nothing of sweeps or files."""

import pkgutil
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from reinforce.config.algorithm_settings import ALGORITHMS
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quota
from reinforce.state import Field, State


class Algorithm(Protocol):
    policy: Policy
    quota: Quota  # what one run collects for an update
    terms: int  # how many of the reward's terms the episodes must carry
    metrics: tuple[str, ...]
    fields: tuple[Field, ...]  # its arrays in the state, with those of its policy and its other parts

    def init(self, state: State) -> None:
        """Writes what new runs start with beyond the `fill` of each field, such as weights drawn from their seeds."""

    def update(self, state: State, episodes: Episodes) -> Mapping[str, np.ndarray]:
        """Changes the runs that have episodes, in place, and returns each of `metrics` as [runs].

        Beside `fields`, the state holds the COUNTERS and a `hyperparameter` for each batchable setting.
        """


def make_algorithm(settings: Settings, task: Task) -> Algorithm:
    algorithm: Algorithm = pkgutil.resolve_name(ALGORITHMS[settings.algorithm.name].path)(settings, task)
    return algorithm
