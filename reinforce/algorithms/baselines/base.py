"""The interface of a baseline."""

import numpy as np

from reinforce.arrays import State
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.rollouts.episodes import Episodes


class Baseline:
    """Subtracts nothing. A subclass may subtract anything that does not depend on the action that it judges."""

    terms = 0  # how many of the reward's terms it needs; 0 for the plain reward

    def __init__(self, settings: Settings, task: Task) -> None:
        pass

    def init(self, seeds: np.ndarray) -> State:
        return {}

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        """G - b, as [steps, 1] or [steps, factors]. Only after judging the batch may it learn from it.

        inputs: the normalised observations. returns: G, [steps, max(terms, 1)].
        """
        return returns
