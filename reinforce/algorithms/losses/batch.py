"""What a user's loss is called with."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from reinforce.algorithms.losses.distributions import distribution_of
from reinforce.algorithms.losses.experience import Minibatch
from reinforce.algorithms.losses.views import View
from reinforce.errors import suggest
from reinforce.state import PROGRESS


def _column(name: str) -> cached_property[Any]:
    def read(batch: "Batch") -> Any:
        return batch._view.steps(batch._view.tensor(batch._minibatch.column(name)))

    return cached_property(read)


class Batch:
    """One run's steps: all of an update under REINFORCE, and a minibatch under PPO. docs/losses.md has each field."""

    observations = _column("observations")
    actions = _column("actions")
    rewards = _column("rewards")
    returns = _column("returns")
    advantages = _column("advantages")
    time = _column("time")
    seat = _column("seat")

    def __init__(self, minibatch: Minibatch, view: View, leaves: dict[str, torch.Tensor]) -> None:
        """`leaves` gains each tensor through which the loss reads the policy."""
        self._minibatch, self._view, self._leaves = minibatch, view, leaves
        self._experience = minibatch.experience

    @cached_property
    def episode(self) -> Any:
        return self._view.episode_index(self._view.tensor(self._minibatch.column("episode")))

    @cached_property
    def episode_returns(self) -> Any:
        return self._view.episodes(self._experience.episode_returns)

    @cached_property
    def episode_count(self) -> Any:
        return self._view.number(np.diff(self._experience.episodes.run_episodes))

    @cached_property
    def progress(self) -> Any:
        return self._view.number(self._experience.state[PROGRESS])

    @cached_property
    def old_log_prob(self) -> Any:
        return self._view.steps(self._view.tensor(self._minibatch.old_log_prob))

    @cached_property
    def old_distribution(self) -> Any:
        columns = map(self._minibatch.column, ("old_outputs", "old_log_std"))
        return self._distribution(*map(self._view.tensor, columns))

    @cached_property
    def log_prob(self) -> Any:
        return self._view.steps(self._leaf("log_prob", self._minibatch.log_prob_and_entropy[0]))

    @cached_property
    def entropy(self) -> Any:
        return self._view.steps(self._leaf("entropy", self._minibatch.log_prob_and_entropy[1]))

    @cached_property
    def distribution(self) -> Any:
        outputs, log_std = self._minibatch.outputs, self._minibatch.log_std
        return self._distribution(self._leaf("outputs", outputs), self._leaf("log_std", log_std))

    def __getattr__(self, name: str) -> Any:
        fields = [field for field, value in vars(Batch).items() if isinstance(value, cached_property)]
        raise AttributeError(f"The batch has no {name}.{suggest(name, fields)} It has {', '.join(fields)}.")

    def _leaf(self, name: str, values: np.ndarray) -> torch.Tensor:
        self._leaves[name] = self._view.tensor(values).requires_grad_()
        return self._leaves[name]

    def _distribution(self, outputs: torch.Tensor, log_std: torch.Tensor) -> Any:
        return self._view.distribution(distribution_of(self._experience.policy.factors, outputs, log_std))
