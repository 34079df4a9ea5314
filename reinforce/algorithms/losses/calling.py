"""Calls a user's loss on a minibatch, and differentiates it down to the policy's outputs."""

import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from reinforce.algorithms.losses.batch import Batch
from reinforce.algorithms.losses.experience import Minibatch
from reinforce.algorithms.losses.packed import Packed, Unpackable
from reinforce.algorithms.losses.views import AllRuns, OneRun, View
from reinforce.config.settings import LossSettings
from reinforce.errors import ContractError
from reinforce.state import hyperparameter

_RETURN_VALUES = "Return a tensor with one number, alone or with numbers to record: `return loss, {'kl': kl}`."


class MinibatchLoss:
    """The loss of each run of a minibatch, which `add_run` or `add_all_runs` fills in."""

    def __init__(self, function: Callable[..., Any], settings: LossSettings, minibatch: Minibatch) -> None:
        self._function, self._settings, self._minibatch = function, settings, minibatch
        self.loss = np.zeros(len(minibatch.offsets) - 1)
        self.records: dict[str, np.ndarray] = {}  # each [runs]
        self.gradients: dict[str, np.ndarray] = {}  # by each leaf that the loss depends on, with a row a step

    def add_run(self, run: int) -> list[str]:
        """Returns the names of what it recorded."""
        view = OneRun(self._minibatch, run)
        loss, records, leaves = self._call(view, self._numbers_as_written(view))
        if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
            raise ContractError(f"returned {_described(loss)}, which is no scalar. {_RETURN_VALUES}")
        self._differentiate(loss, leaves, view)
        self.loss[run] = loss.item()
        for name, value in records.items():
            self._record(name)[run] = _number(name, value)
        return list(records)

    def add_all_runs(self) -> None:
        view = AllRuns(self._minibatch)
        loss, records, leaves = self._call(view, self._numbers(view))
        self.loss[view.runs] = _per_run(loss, len(view.runs))
        self._differentiate(loss.tensor.sum(), leaves, view)
        for name, value in records.items():
            self._record(name)[view.runs] = _per_run(value, len(view.runs))

    def _call(self, view: View, numeric: dict[str, Any]) -> tuple[Any, Mapping[str, Any], dict[str, torch.Tensor]]:
        leaves: dict[str, torch.Tensor] = {}
        arguments = dict(self._settings.kwargs) | numeric
        with torch.enable_grad():
            returned = self._function(Batch(self._minibatch, view, leaves), **arguments)
        loss, records = _loss_and_records(returned)
        return loss, records, leaves

    def _numbers(self, view: View) -> dict[str, Any]:
        """The numeric arguments of the loss, of which each run has its own."""
        state = self._minibatch.experience.state
        return {name: view.number(state[hyperparameter(f"loss.kwargs.{name}")]) for name in self._settings.numbers}

    def _numbers_as_written(self, view: OneRun) -> dict[str, Any]:
        """A state holds floats, but an argument that the user wrote as an int is passed as one."""
        state, numeric = self._minibatch.experience.state, self._numbers(view)
        for name, number in numeric.items():
            if view.number(state[hyperparameter(f"loss.is_int.{name}")]):
                numeric[name] = int(number)
        return numeric

    def _differentiate(self, loss: torch.Tensor, leaves: dict[str, torch.Tensor], view: View) -> None:
        if not loss.requires_grad or not leaves:
            return
        gradients = torch.autograd.grad(loss, list(leaves.values()), allow_unused=True)
        for name, gradient in zip(leaves, gradients, strict=True):
            if gradient is not None:
                if name not in self.gradients:
                    self.gradients[name] = np.zeros((len(self._minibatch.outputs), *gradient.shape[1:]), np.float32)
                self.gradients[name][view.rows] = gradient.numpy()[: view.rows.stop - view.rows.start]

    def _record(self, name: str) -> np.ndarray:
        return self.records.setdefault(name, np.zeros_like(self.loss))


def _loss_and_records(returned: Any) -> tuple[Any, Mapping[str, Any]]:
    if isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], Mapping):
        return returned
    if isinstance(returned, Mapping) and "loss" in returned:
        return returned["loss"], {name: value for name, value in returned.items() if name != "loss"}
    return returned, {}


def _number(name: Any, value: Any) -> float:
    if not isinstance(name, str) or not re.fullmatch(r"\w{1,100}", name, re.ASCII):
        raise ContractError(f"records {name!r}. Name it with letters, digits and _.")
    if isinstance(value, torch.Tensor) and value.numel() == 1:
        return value.item()
    if not isinstance(value, numbers.Real | np.bool_):
        raise ContractError(f"records {name} as {_described(value)}. Record single numbers, such as its mean.")
    return float(value)


def _per_run(value: Any, runs: int) -> Any:
    if isinstance(value, Packed) and value.segments is None:
        return value.tensor.detach().numpy()[:runs]
    if isinstance(value, int | float):
        return value
    raise Unpackable


def _described(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"a tensor of shape {list(value.shape)}"
    return "None" if value is None else f"a {type(value).__name__}"
