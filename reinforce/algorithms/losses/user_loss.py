"""A user's loss as a part of an algorithm."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch

from reinforce.algorithms.losses.calling import Evaluation
from reinforce.algorithms.losses.checking import check
from reinforce.algorithms.losses.experience import Minibatch
from reinforce.config.imports import import_named
from reinforce.config.settings import Settings
from reinforce.errors import ContractError, RunFailure, user_traceback
from reinforce.generators import seed_globals, seeded
from reinforce.isolation import pulse
from reinforce.policies.policy import Policy, Slopes
from reinforce.state import SEED

# Columns that results have beside the algorithm's metrics and the environment's measures.
_TAKEN = {"stage", "trial", "seed", "steps", "episodes", "return", "length", "score", "explained_variance"}


class Objective(NamedTuple):
    """The first two are for `Policy.gradient`."""

    credit: np.ndarray
    slopes: Slopes
    metrics: dict[str, np.ndarray]  # `loss`, and what it records; each [runs]


class UserLoss:
    def __init__(self, settings: Settings, policy: Policy, taken: Collection[str]) -> None:
        torch.set_num_threads(1)  # sums must not depend on the number of cores
        self._settings = settings.loss
        self._function = import_named("loss", settings.loss.name)
        records, self.is_packed = check(self._function, settings, policy)
        taken = {*taken, *_TAKEN, *policy.task.measures}
        self._curves = {name: f"loss_{name}" if name in taken else name for name in records}
        self.metrics = tuple(self._curves.values())

    def differentiate(self, minibatch: Minibatch) -> Objective:
        """All is 0 for the runs that have no rows."""
        evaluation = Evaluation(self._function, self._settings, minibatch)
        if self.is_packed:
            with pulse.running(pulse.ANY_RUN):
                evaluation.add_all_runs()
        else:
            with seeded(0):
                for run in np.flatnonzero(np.diff(minibatch.offsets)).tolist():
                    self._add_run(evaluation, minibatch, run)
        slopes = evaluation.slopes
        credit = -slopes["log_prob"] if "log_prob" in slopes else np.zeros(len(minibatch.outputs), np.float32)
        metrics = {curve: evaluation.records.get(name, 0 * evaluation.loss) for name, curve in self._curves.items()}
        others = Slopes(slopes.get("entropy"), slopes.get("outputs"), slopes.get("log_std"))
        return Objective(credit[:, None], others, metrics | {"loss": evaluation.loss})

    def _add_run(self, evaluation: Evaluation, minibatch: Minibatch, run: int) -> None:
        seed_globals(minibatch.experience.next_seed(run))
        try:
            with pulse.running(int(minibatch.experience.state[SEED][run])):
                recorded = evaluation.add_run(run)
            if set(recorded) != set(self._curves):
                raise ContractError(f"recorded {list(self._curves)}, and now {recorded}. Return the same names always.")
        except ContractError as error:
            raise RunFailure(f"The loss {self._settings.name} {error}", run) from error
        except (Exception, SystemExit) as error:
            raise RunFailure(f"The loss {self._settings.name} failed:\n{user_traceback(error)}", run) from error
