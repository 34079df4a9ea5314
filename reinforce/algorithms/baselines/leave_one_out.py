"""b = the mean return of the batch's other episodes at the same step, where one that has ended counts as 0."""

import numpy as np

from reinforce.algorithms.baselines.base import Baseline
from reinforce.config.settings import Settings
from reinforce.learning.returns import first_steps, times
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.state import State


class LeaveOneOutBaseline(Baseline):
    def __init__(self, settings: Settings, policy: Policy) -> None:
        self._whole_episodes = settings.estimator == "trajectory"

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        own = returns[:, 0]
        slot = episodes.per_step(episodes.run_steps[:-1]) + times(episodes)  # one for each run and time
        others = np.bincount(slot, own)[slot] - own
        if self._whole_episodes:  # G_0 judges every step, however soon the others ended
            others = others[first_steps(episodes)]
        count = np.maximum(np.diff(episodes.run_episodes) - 1, 1)  # a budget in steps can leave one episode alone
        advantages: np.ndarray = own - others / episodes.per_step(count)
        return advantages[:, None]
