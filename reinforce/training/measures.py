"""An environment's own measures of a policy, such as its exploitability, taken as training goes."""

import re
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from reinforce.arrays import Arrays, select
from reinforce.envs.instance import FAILURES, Instance
from reinforce.errors import InputError
from reinforce.generators import seeded
from reinforce.isolation import pulse
from reinforce.policies.policy import Policy
from reinforce.state import (
    DIVERGED,
    PLAYED_EPISODES,
    PROGRESS,
    Field,
    State,
)

# A measure shares its name space with the scores and the curves.
_TAKEN = {"final", "mean", "evaluation", "score", "return", "length", "steps", "episodes", "loss", "entropy", "seed"}


def measure(policy: Policy, state: State, run: int, instance: Instance) -> list[float]:
    """One run's measures, in the order of `task.measures`. If measuring fails they are NaN, and the instance fails."""
    task = policy.task
    function = policy.as_function(select(state, slice(run, run + 1)))
    # What a measure draws must not change the run's episodes. Ours draw nothing, and are too many to pay for this.
    own_draws = nullcontext() if task.blueprint.is_stock else seeded(instance.seed + int(state[PLAYED_EPISODES][run]))
    try:
        with own_draws, pulse.running(instance.seed):
            values = instance.spare.measure(function)
        return [float(values[name]) for name in task.measures]
    except FAILURES as error:
        instance.fail(error, "failed to measure a policy")
        return [np.nan] * len(task.measures)


class Measures:
    """Measures a run each time it completes one of `bins` parts of its budget."""

    def __init__(self, policy: Policy, bins: int) -> None:
        self._policy, self._bins, self._names = policy, bins, tuple(policy.task.measures)
        for name, better in policy.task.measures.items():
            where = f"{policy.task.settings.id} has the measure {name!r}: {better!r}"
            if better not in ("min", "max", None):
                raise InputError(f"{where}. Say which is better with 'min' or 'max', or None for neither.")
            if not isinstance(name, str) or not re.fullmatch(r"\w{1,100}", name, re.ASCII) or name in _TAKEN:
                raise InputError(
                    f"{where}. Name it with letters, digits and _, and none of {', '.join(sorted(_TAKEN))}."
                )
        self._values = Field("measures", (bins, len(self._names)), fill=np.nan)
        self._measured = Field("measured", dtype=np.int64)  # how many bins were complete at the last measurement
        self.fields = (self._values, self._measured)

    def record(self, state: State, instances: Sequence[Instance]) -> None:
        if not self._names:
            return
        completed = (state[PROGRESS] * self._bins).astype(np.int64)
        for run in np.flatnonzero(completed > state[self._measured]).tolist():
            state[self._measured][run] = completed[run]
            if np.isfinite(state[self._policy.weights][run]).all():
                state[self._values][run, completed[run] - 1] = measure(self._policy, state, run, instances[run])
                state[DIVERGED][run] |= instances[run].failure is not None

    def summary(self, state: State) -> Arrays:
        values, measured = state[self._values], state[self._measured]
        latest = values[np.arange(len(measured)), measured - 1]
        summary = {}
        for index, name in enumerate(self._names):
            summary[f"measure.{name}"] = latest[:, index]
            summary[f"curve.{name}"] = values[:, :, index].astype(np.float32)
        return summary
