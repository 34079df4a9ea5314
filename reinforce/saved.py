"""A trained policy, read back from the store."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from reinforce.algorithms import make_algorithm
from reinforce.arrays import State, select
from reinforce.compiled.streams import Purpose
from reinforce.envs.task import inspect
from reinforce.errors import InputError, ReinforceError, RunFailure, UserCodeError
from reinforce.evaluation import play
from reinforce.policies.policy import Policy
from reinforce.settings import Settings
from reinforce.store import Store


@dataclass(frozen=True)
class SavedPolicy:
    settings: Settings
    seed: int
    arrays: State  # one run of `Policy.export`

    @staticmethod
    def read(store: Store, key: str, seed: int) -> "SavedPolicy":
        arrays = store.runs(key, "policy.")
        seeds = arrays.pop("policy.seed")
        if seed not in seeds:
            raise InputError(
                f"seed={seed}: {store.name} holds the policies of the seeds {seeds.min()} to {seeds.max()}."
            )
        return SavedPolicy(Settings.of(store.trial(key).settings), seed, select(arrays, seeds == seed))

    @staticmethod
    def best(store: Store, seed: int | None = None) -> "SavedPolicy":
        """The best run's, or that of another seed of the same setting."""
        verdict = store.verdict()
        if verdict is None:
            raise InputError(f"{store.name} is not finished, so it has no best policy. Run `reinforce resume` first.")
        best_run = verdict["best_run"]
        return SavedPolicy.read(store, best_run["key"], best_run["seed"] if seed is None else seed)

    @cached_property
    def policy(self) -> Policy:
        return make_algorithm(self.settings, inspect(self.settings.env)).policy

    @cached_property
    def state(self) -> State:
        return self.policy.restore(self.arrays) | {"seed": np.array([self.seed], np.int64)}

    def distribution(self, observations: Any, masks: Any = None) -> np.ndarray:
        """[observations, outputs]: the probability of each choice, or the mean of each real action."""
        return self.policy.as_function(self.state)(observations, masks)

    def returns(self, episodes: int, *, greedy: bool = False) -> np.ndarray:
        """Of fresh episodes in the real environment. Nothing was chosen by them."""
        try:
            returns: np.ndarray = play(
                self.policy, self.state, episodes, Purpose.FINAL_EVALUATION, greedy=greedy, twins=False
            )[0]
        except RunFailure as failure:
            raise UserCodeError(str(failure), self.seed) from None
        if np.isnan(returns).any():
            raise ReinforceError(f"The policy of seed {self.seed} has diverged: its outputs are not finite.")
        return returns
