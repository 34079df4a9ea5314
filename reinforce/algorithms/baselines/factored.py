"""Credits each factor of the action only with the reward terms that it can affect (after Spooner, Vadori and Ganesh).

With the influence matrix K [factors, terms], factor i has the baseline b_i = Σ_j (1 - K_ij) G_j, which leaves it
Σ_j K_ij G_j. That is unbiased when K omits no real influence, on this step's reward or on a later one, even by
way of later observations and actions.
"""

import numpy as np
import scipy.sparse

from reinforce.algorithms.baselines.base import Baseline
from reinforce.algorithms.baselines.mean import MeanBaseline
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.errors import InputError
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.state import State


class FactoredBaseline(Baseline):
    def __init__(self, settings: Settings, policy: Policy) -> None:
        self._influence = _influence(policy.task)
        factors, self.terms = self._influence.shape
        centered = settings.baseline.centered
        self._centering = MeanBaseline(settings, policy, factors) if centered else Baseline(settings, policy)
        self.fields = self._centering.fields

    def advantages(self, state: State, episodes: Episodes, inputs: np.ndarray, returns: np.ndarray) -> np.ndarray:
        by_factor = np.ascontiguousarray((self._influence @ returns.T).T)
        return self._centering.advantages(state, episodes, inputs, by_factor)


def _influence(task: Task) -> scipy.sparse.csr_array:
    given = () if task.influence is None else task.influence
    try:
        influence = scipy.sparse.csr_array(given, dtype=np.float64)
    except (TypeError, ValueError):
        influence = scipy.sparse.csr_array((0, 0))
    if influence.ndim != 2 or influence.shape[0] != len(task.factors) or not np.isin(influence.data, (0, 1)).all():
        raise InputError(
            f"baseline=factored needs {task.settings.id} to have `influence`, a matrix of 0 and 1 with a row for "
            f"each of its {len(task.factors)} action factors, and to give info['reward_terms']. Use baseline=mean."
        )
    terms = task.compiled_env.terms if task.compiled_as == "dynamics" else influence.shape[1]
    if terms == 0 or terms != influence.shape[1]:
        raise InputError(
            f"baseline=factored: the `influence` of {task.settings.id} has {influence.shape[1]} columns for {terms} "
            "reward terms. Give it at least one term, and a column for each."
        )
    return influence
