"""A trained policy, apart from its training."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from reinforce.arrays import Arrays
from reinforce.compiled.streams import Purpose, start_episode
from reinforce.config.redaction import redact
from reinforce.config.settings import EnvSettings, Settings
from reinforce.envs.actions import to_actions
from reinforce.envs.inspection import inspect
from reinforce.envs.masks import checked_mask
from reinforce.envs.spaces import CATEGORICAL
from reinforce.errors import InputError, ReinforceError, UserCodeError
from reinforce.export.contents import contents
from reinforce.export.inputs import read_batch
from reinforce.export.loader import ExportedPolicy
from reinforce.export.shapes import require_same_spaces
from reinforce.isolation import pulse
from reinforce.isolation.supervision import call_isolated
from reinforce.policies.policy import Policy
from reinforce.rollouts.acting import EMPTY_MASK, act
from reinforce.state import SEED, State
from reinforce.training.evaluation import new_instances, play

if TYPE_CHECKING:
    import torch

T = TypeVar("T")


@dataclass(frozen=True)
class SavedPolicy:
    settings: Settings
    seed: int
    arrays: Arrays  # one run of `Policy.export`

    @cached_property
    def policy(self) -> Policy:
        return Policy(replace(self.settings, device="cpu"), inspect(self.settings.env))

    @cached_property
    def state(self) -> State:
        self.check_layers()
        return self.policy.restore(self.arrays) | {SEED: np.array([self.seed], np.int64)}

    def check_layers(self) -> None:
        """Kernels check no bounds, so weights must fit today's environment and module exactly."""
        now = self.policy.layer_shapes
        layers = {name: array for name, array in self.arrays.items() if name.startswith("policy.network.")}
        then = {name.removeprefix("policy.network."): array.shape[1:] for name, array in layers.items()}
        for name in then | now:
            if then.get(name) != now.get(name):
                raise InputError(
                    f"The network's parameters are no longer those that were saved: {name} was {then.get(name)}, "
                    f"and is {now.get(name)} now. Restore the environment's spaces or the module, or train again."
                )

    def tables(self) -> list[dict[str, Any]]:
        """What the environment's `describe(policy)` says of this policy, as plain data."""
        return self.call_isolated(self._describe) if self.policy.task.describes else []

    def distribution(self, observations: Any, masks: Any = None) -> np.ndarray:
        """[observations, outputs]: the probability of each choice, or the mean of each real action.

        A policy with a memory takes each observation as the first of an episode.
        """
        return self.policy.as_function(self.state)(observations, masks)

    def act(self, observation: Any, mask: Any = None, greedy: bool = False) -> Any:
        """An action for one observation. Samples come from a stream of this object's own.

        A policy with a memory goes on from the last call, until `reset`.
        """
        policy, task = self.policy, self.policy.task
        try:
            row, (mask_inside,) = read_batch(task.observation_space, [observation])
        except ValueError as error:
            raise InputError(str(error)) from error
        if mask is None and task.masked and len(mask_inside):
            mask = mask_inside
        masks = self._flat_mask(mask)[None]
        inputs = policy.normalizer.apply(self.state, row, np.array([0, 1]))
        runs, memory = np.zeros(1, np.int64), self._memory.copy()  # a call that is refused leaves no trace
        outputs = policy.network.actor(self.state[policy.weights])(inputs, runs, memory)
        commands = np.empty((1, len(policy.factors)))
        faults = np.zeros(1, np.int8)
        act(
            policy.factors,
            self.state[policy.weights],
            runs=runs,
            observations=row,
            outputs=outputs,
            masks=masks,
            greedy=bool(greedy),
            streams=self._streams,
            actions=np.empty_like(commands, np.float32),
            commands=commands,
            cumulative=np.empty_like(outputs[0]),
            faults=faults,
        )
        if faults[0] == EMPTY_MASK:
            raise InputError("The mask allows no action.")
        if faults[0]:
            raise diverged_error(self.seed)
        self._memory[:] = memory
        return to_actions(task.action_space, commands)[0]

    def reset(self) -> None:
        """Makes `act` forget the past. Call it when an episode ends."""
        self._memory[:] = 0

    def to_torch(self) -> "torch.nn.Module":
        """Maps flat float32 observations to each choice's logit and each real action's greedy value, on the CPU.

        With a memory, it also takes that, and returns the next beside its outputs.
        """
        from reinforce.export.torch_policy import to_torch  # torch takes a second to import

        return to_torch(ExportedPolicy(*contents(self.settings, self.policy, self.arrays)))

    def returns(
        self, episodes: int, *, greedy: bool = False, twins: bool = False, info: str | None = None
    ) -> np.ndarray:
        """The returns of fresh episodes, which played no part in choosing it. Only `twins` plays a compiled twin.

        With `info`, that number at each episode's end, or NaN.
        """
        return self.call_isolated(partial(self._play, episodes, greedy, twins, info))

    def on(self, env: EnvSettings) -> "SavedPolicy":
        """The same weights, in a changed environment."""
        require_same_spaces(self.policy.task, inspect(env))
        return replace(self, settings=replace(self.settings, env=env))

    def call_isolated(self, function: Callable[[], T]) -> T:
        """A user's environment is made in a new process, where it starts as it did for the run."""
        is_stock = self.policy.task.blueprint.is_stock
        return call_isolated(f"The environment {self.settings.env.id}", function, trusted=is_stock)

    def __getstate__(self) -> dict[str, Any]:
        return {"settings": self.settings, "seed": self.seed, "arrays": self.arrays}

    def _play(self, episodes: int, greedy: bool, twins: bool, info: str | None) -> np.ndarray:
        with new_instances(self.policy.task, [self.seed]) as instances:
            purpose = Purpose.FINAL_EVALUATION
            returns: np.ndarray = play(
                self.policy, self.state, instances, episodes, purpose, greedy=greedy, twins=twins, info=info
            )[0]
        if failure := instances[0].failure:
            raise UserCodeError(failure, self.seed)
        if np.isnan(returns).any() and not info:
            raise diverged_error(self.seed)
        return returns

    def _describe(self) -> list[dict[str, Any]]:
        with new_instances(self.policy.task, [self.seed]) as (instance,), pulse.running(self.seed):
            return [_plain_table(table) for table in instance.spare.describe(self.policy.as_function(self.state))]

    @cached_property
    def _memory(self) -> np.ndarray:
        return np.zeros((1, self.policy.network.memory_size), np.float32)

    @cached_property
    def _streams(self) -> np.ndarray:
        streams = np.zeros((1, 1), np.uint64)
        start_episode(streams[0], self.seed, Purpose.FINAL_EVALUATION.value, 0)
        return streams

    def _flat_mask(self, mask: Any) -> np.ndarray:
        """The mask as the kernels take it: empty where none is given and none is needed."""
        task = self.policy.task
        if mask is None and not task.masked:
            return np.empty(0, np.int8)
        if (task.factors["kind"] != CATEGORICAL).any():
            raise InputError(f"A mask needs Discrete or MultiDiscrete actions, not {task.action_space}.")
        return checked_mask(() if mask is None else mask, task.outputs).astype(np.int8)


def diverged_error(seed: int) -> ReinforceError:
    return ReinforceError(f"The policy of seed {seed} has diverged: its outputs are not finite.")


def _plain_table(table: dict[str, Any]) -> dict[str, Any]:
    columns = [redact(str(name)) for name in table["columns"]]
    rows = [[_plain_cell(cell) for cell in row] for row in table["rows"]]
    if any(len(row) != len(columns) for row in rows):
        raise ValueError(f"describe() gave a row that does not fit the columns {columns}")
    return {"title": redact(str(table["title"])), "columns": columns, "rows": rows}


def _plain_cell(cell: Any) -> Any:
    value = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(value, float) and not math.isfinite(value):  # which JSON cannot hold
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, int | float | None) else redact(str(value))
