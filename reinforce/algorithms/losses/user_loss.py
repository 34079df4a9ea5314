"""A user's loss as a part of an algorithm."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch

from reinforce.algorithms.losses.calling import MinibatchLoss
from reinforce.algorithms.losses.checking import check
from reinforce.algorithms.losses.experience import Minibatch
from reinforce.config.imports import import_named
from reinforce.config.settings import Settings
from reinforce.errors import ContractError, RunFailure, user_traceback
from reinforce.generators import seed_globals, seeded
from reinforce.isolation import pulse
from reinforce.isolation.failures import FAILURES
from reinforce.policies.policy import Policy, Slopes
from reinforce.state import SEED

# Columns that results have beside the algorithm's metrics and the environment's measures.
_TAKEN = {"stage", "trial", "seed", "steps", "episodes", "return", "length", "score", "explained_variance"}


class LossGradient(NamedTuple):
    """`credit` and `slopes` are as `Policy.gradient` takes them."""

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

    def differentiate(self, minibatch: Minibatch) -> LossGradient:
        """All is 0 for the runs that have no rows."""
        losses = MinibatchLoss(self._function, self._settings, minibatch)
        if self.is_packed:
            with pulse.running(pulse.ANY_RUN):
                losses.add_all_runs()
        else:
            with seeded(0):
                for run in np.flatnonzero(np.diff(minibatch.offsets)).tolist():
                    self._add_run(losses, minibatch, run)
        gradients = losses.gradients
        credit = -gradients["log_prob"] if "log_prob" in gradients else np.zeros(len(minibatch.outputs), np.float32)
        metrics = {curve: losses.records.get(name, np.zeros_like(losses.loss)) for name, curve in self._curves.items()}
        slopes = Slopes(gradients.get("entropy"), gradients.get("outputs"), gradients.get("log_std"))
        return LossGradient(credit[:, None], slopes, metrics | {"loss": losses.loss})

    def _add_run(self, losses: MinibatchLoss, minibatch: Minibatch, run: int) -> None:
        seed_globals(minibatch.experience.next_seed(run))
        try:
            with pulse.running(int(minibatch.experience.state[SEED][run])):
                recorded = losses.add_run(run)
            if set(recorded) != set(self._curves):
                raise ContractError(f"recorded {list(self._curves)}, and now {recorded}. Return the same names always.")
        except ContractError as error:
            raise RunFailure(f"The loss {self._settings.name} {error}", run) from error
        except FAILURES as error:
            raise RunFailure(f"The loss {self._settings.name} failed:\n{user_traceback(error)}", run) from error
