"""An environment's own measures of a policy, such as its exploitability, taken as training goes."""

import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from weakref import WeakKeyDictionary

import numpy as np

from reinforce.arrays import Arrays, select
from reinforce.envs.instance import Instance
from reinforce.errors import InputError
from reinforce.generators import seeded
from reinforce.isolation import pulse
from reinforce.isolation.failures import FAILURES
from reinforce.policies.policy import Policy
from reinforce.state import DIVERGED, PLAYED_EPISODES, PROGRESS, Field, State
from reinforce.training.timing import timed

# A measure shares its name space with the scores and the curves.
_TAKEN = {"final", "mean", "evaluation", "score", "return", "length", "steps", "episodes", "loss", "entropy", "seed"}

SHARE = 0.1  # of a run's training time, which measuring may add before the final measure
_CHEAP_SECONDS = 0.002  # a measure that is this fast is never skipped, so that its curve is reproducible
_WARM_UP_SECONDS = 0.1  # of measuring in one process, before its cost is judged


def measure(policy: Policy, state: State, run: int, instance: Instance, *, is_final: bool = True) -> list[float]:
    """One run's measures, in the order of `task.measures`. NaN if measuring fails.

    Only a final measure then fails the instance, since the clock decides whether another is taken at all.
    """
    task = policy.task
    function = policy.as_function(select(state, slice(run, run + 1)))
    # What a measure draws must not change the run's episodes. Ours draw nothing, and are too many to pay for this.
    own_draws = nullcontext() if task.blueprint.is_stock else seeded(instance.seed + int(state[PLAYED_EPISODES][run]))
    try:
        with own_draws, pulse.running(instance.seed):
            values = instance.spare.measure(function)
        return [float(values[name]) for name in task.measures]
    except FAILURES as error:
        if is_final:
            instance.fail(error, "failed to measure a policy")
        return [np.nan] * len(task.measures)


class Measures:
    """Measures a run each time it completes one of `bins` parts of its budget, as far as time allows, and at its end.

    The clock decides which points the curve has. So the final measure alone is a result, and it is taken on a new copy
    of the environment, which knows nothing of the earlier ones.
    """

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
        self._measured = Field("measured", dtype=np.int64)  # how many bins were complete when it was last due
        self.fields = (self._values, self._measured)
        self._allowance = _Allowance()

    def record(self, state: State, instances: Sequence[Instance], update_began: float) -> None:
        if not self._names:
            return
        self._allowance.earn((time.perf_counter() - update_began) / len(instances))
        is_stock = self._policy.task.blueprint.is_stock  # ours are cheap, and remember nothing
        completed = (state[PROGRESS] * self._bins + 1e-12).astype(np.int64)  # 0.29 * 100 is less than 29
        for run in np.flatnonzero(completed > state[self._measured]).tolist():
            state[self._measured][run] = completed[run]
            instance = instances[run]
            if not np.isfinite(state[self._policy.weights][run]).all():
                continue
            is_final = completed[run] == self._bins
            if is_final:
                instance.close_spare()
            elif not (is_stock or self._allowance.covers(instance)):
                continue
            with nullcontext() if is_stock else self._allowance.paying(instance):
                values = measure(self._policy, state, run, instance, is_final=is_final)
            state[self._values][run, completed[run] - 1] = values
            state[DIVERGED][run] |= instance.failure is not None

    def summary(self, state: State) -> Arrays:
        """A run that has not spent its budget has no final measure."""
        values, summary = state[self._values], {}
        for index, name in enumerate(self._names):
            summary[f"measure.{name}"] = values[:, -1, index]
            summary[f"curve.{name}"] = values[:, :, index].astype(np.float32)
        return summary


class _Allowance:
    """The seconds that each run of a population may spend on measuring."""

    def __init__(self) -> None:
        self._earned = 0.0  # by a run that has been here from the start
        # What each run has spent of that. A run that joins later starts as if it had spent all that was earned before.
        self._used: WeakKeyDictionary[Instance, float] = WeakKeyDictionary()
        self._spent = 0.0  # by all runs
        self._latest: deque[float] = deque(maxlen=3)  # the least of these is the cost, without any hiccup

    def earn(self, training_seconds: float) -> None:
        self._earned += SHARE * training_seconds

    def covers(self, instance: Instance) -> bool:
        used, cost = self._used.setdefault(instance, self._earned), min(self._latest, default=0.0)
        return self._spent < _WARM_UP_SECONDS or cost < _CHEAP_SECONDS or used + cost <= self._earned

    @contextmanager
    def paying(self, instance: Instance) -> Iterator[None]:
        with timed() as timing:
            yield
        self.spend(instance, timing.seconds)

    def spend(self, instance: Instance, seconds: float) -> None:
        self._used[instance] = self._used.get(instance, self._earned) + seconds
        self._spent += seconds
        self._latest.append(seconds)
