"""Starts runs from what an earlier run learned: its policy, its critic and its running statistics.

Optimizers, replay memories and counters start afresh, as they do in any run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reinforce.algorithms import Algorithm
from reinforce.arrays import Arrays
from reinforce.config.algorithm_settings import ALGORITHMS
from reinforce.config.schema import spell
from reinforce.config.settings import Settings
from reinforce.learning.weights import CriticWeights, TargetWeights
from reinforce.policies.policy import Policy
from reinforce.state import Field, State, Statistic

LEARNED = "learned."
_LOG_STD = "policy.log_spread"
_NETWORK = "policy.network."


def export_learned(fields: Sequence[Field], state: State) -> Arrays:
    """What a later run can start from beside the exported policy, free of padding."""
    exported = {}
    for field in fields:
        if isinstance(field, Statistic):
            exported[LEARNED + field] = state[field]
        elif isinstance(field, CriticWeights):
            exported |= {_prefix(field) + name: runs for name, runs in field.network.unpack_runs(state[field]).items()}
    return exported


@dataclass(frozen=True, eq=False)
class WarmStart:
    settings: Settings  # of the earlier run
    arrays: Arrays  # its `policy.*` and `learned.*`, as a population of one

    @property
    def normalises(self) -> bool:
        return bool(self.arrays["policy.observation.mean"].size)

    def misfit(self, settings: Settings, policy: Policy) -> str | None:
        """Why this policy would not act as the earlier one did, given its weights. Kernels check no bounds."""
        then, now = self.settings, settings
        if ALGORITHMS[then.algorithm.name].deterministic != ALGORITHMS[now.algorithm.name].deterministic:
            return (
                f"it was trained by algorithm={then.algorithm.name}, and algorithm={now.algorithm.name} reads the "
                "network's outputs otherwise. Keep its algorithm."
            )
        keys = ["normalize_observations", "policy.activation", "policy.convolutions", "policy.channels"]
        saved, needed = _shapes(self._named(_NETWORK)), policy.layer_shapes
        if saved != needed:
            keys += ["policy", "policy.hidden", "policy.memory", "policy.module", "policy.kwargs"]
        for key in keys:
            if key in then.flat and key in now.flat and spell(then.flat[key]) != spell(now.flat[key]):
                return f"it has {key}={spell(then.flat[key])}, and not {spell(now.flat[key])}. Leave out {key}."
        fix = "The environment's spaces and the network must keep their sizes."
        for name in saved | needed:
            if saved.get(name) != needed.get(name):
                return f"its layer {name} is {saved.get(name)}, and {now.env.id} needs {needed.get(name)}. {fix}"
        blank = policy.export({field: field.new(1) for field in policy.fields})
        for name, array in blank.items():
            if name not in self.arrays or self.arrays[name].shape != array.shape:
                return f"its {name.removeprefix('policy.')} does not fit the spaces of {now.env.id}. {fix}"
        return None

    def has_critic_for(self, algorithm: Algorithm) -> bool | None:
        """Whether the earlier run's critic fits this algorithm's. None if the algorithm has no critic."""
        critics = [field for field in algorithm.fields if isinstance(field, CriticWeights)]
        return all(map(self._fits, critics)) if critics else None

    def apply(self, state: State, algorithm: Algorithm, settings: Settings) -> None:
        """Copies what was learned into runs that `algorithm` has just started, and that have no `misfit`."""
        policy, arrays = algorithm.policy, self.arrays
        if settings.policy.spread != self.settings.policy.spread:  # the user wants other exploration
            arrays = arrays | {_LOG_STD: np.full_like(arrays[_LOG_STD], np.log(settings.policy.spread))}
        for field, array in policy.restore(arrays).items():
            state[field][:] = array
        for field in algorithm.fields:
            if isinstance(field, Statistic) and np.shape(arrays.get(LEARNED + field, ())) == (1, *field.shape):
                state[field][:] = arrays[LEARNED + field]
            elif isinstance(field, CriticWeights) and self._fits(field):
                field.network.pack(self._named(_prefix(field)), state[field][0])
                state[field][1:] = state[field][0]
        for field in algorithm.fields:
            if isinstance(field, TargetWeights):
                state[field][:] = state[field.online]

    def _fits(self, critic: CriticWeights) -> bool:
        return _shapes(self._named(_prefix(critic))) == _shapes(critic.network.unpack(critic.new(1)[0]))

    def _named(self, prefix: str) -> Arrays:
        """One network's parameters."""
        return {name.removeprefix(prefix): runs[0] for name, runs in self.arrays.items() if name.startswith(prefix)}


def _prefix(critic: CriticWeights) -> str:
    return f"{LEARNED}{critic}.network."


def _shapes(named: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in named.items()}
