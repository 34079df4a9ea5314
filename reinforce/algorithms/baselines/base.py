"""The interface of a baseline."""

import numpy as np

from reinforce.config.settings import Settings
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.state import Field, State


class Baseline:
    """Subtracts nothing. A subclass may subtract anything that does not depend on the action that it judges."""

    terms = 0  # how many of the reward's terms it needs; 0 for the plain reward
    fields: tuple[Field, ...] = ()  # its arrays in the state

    def __init__(self, settings: Settings, policy: Policy) -> None:
        pass

    def init(self, state: State) -> None:
        """Writes what new runs start with beyond the `fill` of each field."""

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        """G - b, as [steps, 1] or [steps, factors]. It may learn from the batch only after computing b for it.

        inputs: the normalised observations. returns: G, [steps, max(terms, 1)].
        """
        return returns
