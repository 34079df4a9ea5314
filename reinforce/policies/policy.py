"""A policy: observation → normalisation → network → distribution, for every run of a population."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np

from reinforce.arrays import Arrays
from reinforce.compiled.streams import Purpose
from reinforce.config.algorithm_settings import ALGORITHMS
from reinforce.config.settings import ENCODED, Settings
from reinforce.envs.masks import checked_mask
from reinforce.envs.observations import flattener
from reinforce.envs.spaces import GAUSSIAN, SQUASHED
from reinforce.envs.task import PolicyFunction, Task
from reinforce.errors import ContractError, InputError
from reinforce.policies import distributions
from reinforce.policies.encoders import with_encoder
from reinforce.policies.memory import Inputs
from reinforce.policies.network import Mlp, Network
from reinforce.policies.normalization import ObservationNormalizer
from reinforce.state import (
    SEED,
    Field,
    State,
)

if TYPE_CHECKING:
    from reinforce.policies.device import Device

# Names in an exported policy.
_NETWORK = "policy.network."
_LOG_STD = "policy.log_spread"

_NO_STEPS = np.empty(0, np.float32)


class Slopes(NamedTuple):
    """A loss's gradient in what it reads of the policy beside log π, with a row a step."""

    entropy: np.ndarray | None = None
    outputs: np.ndarray | None = None
    log_std: np.ndarray | None = None


NO_SLOPES = Slopes()


class PolicyGradient(NamedTuple):
    gradient: np.ndarray  # like the weights
    loss: np.ndarray  # [runs]
    entropy: np.ndarray  # [runs], summed over steps


class Policy:
    """A run's weights are one row: the log standard deviation of each real action, and then the network's own."""

    def __init__(self, settings: Settings, task: Task) -> None:
        self.task = task
        self.factors = task.factors.copy()
        is_real = self.factors["kind"] == GAUSSIAN
        if ALGORITHMS[settings.algorithm.name].deterministic:
            self.factors["kind"][is_real] = SQUASHED
        else:
            self.factors["learns_std"] = settings.policy.learn_spread
        self.real_actions = int(is_real.sum())
        self._initial_log_std = math.log(settings.policy.spread)

        copies = _scored_actions(task) if settings.policy.name == "scorer" else 1
        self.device = _device(settings.device)  # which its critic shares
        self.network = _network(settings, task, self.real_actions, copies, self.device)
        if self.network.memory_size and task.two_seats:
            raise InputError(
                f"One policy plays both seats of env={task.settings.id}, so its memory would show each player what the "
                "other has seen. Use a policy without a memory."
            )
        standardises = settings.normalize_observations and self.network.standardises
        self.normalizer = ObservationNormalizer(task.observation_size if standardises else 0, copies)

        self.weights = Field("policy", (self.network.size,), np.float32)
        self.fields = (self.weights, *self.normalizer.fields)
        self.acting_fields = (self.weights, self.normalizer.mean, self.normalizer.scale)  # all that acting reads

    @property
    def layer_shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in self.network.unpack(self.weights.new(1)[0]).items()}

    def init(self, state: State) -> None:
        """Draws each run's first weights from its seed."""
        weights = state[self.weights]
        weights[:] = self.network.init(state[SEED], Purpose.POLICY)
        weights[:, : self.real_actions] = self._initial_log_std

    def on_device(self) -> AbstractContextManager[None]:
        """Within the block, what an optimizer has stepped on a device stays there, and is out of date in the state."""
        return self.device.holding() if self.device else nullcontext()

    def fetch(self, *weights: np.ndarray) -> None:
        """Brings these arrays of the state up to date within that block."""
        if self.device:
            self.device.write_back(*weights)

    def export(self, state: State) -> Arrays:
        """All that acting reads, free of padding. `policy.network.*` are named as torch names them."""
        exported = {_NETWORK + name: runs for name, runs in self.network.unpack_runs(state[self.weights]).items()}
        exported[_LOG_STD] = self.log_std(state)
        exported["policy.observation.mean"] = state[self.normalizer.mean]
        exported["policy.observation.scale"] = state[self.normalizer.scale]
        return exported

    def restore(self, exported: Arrays) -> State:
        """The reverse of `export`: a state of the `acting_fields`."""
        weights = self.weights.new(len(exported[_LOG_STD]))
        weights[:, : self.real_actions] = exported[_LOG_STD]
        network = {name.removeprefix(_NETWORK): runs for name, runs in exported.items() if name.startswith(_NETWORK)}
        for run, row in enumerate(weights):
            self.network.pack({name: runs[run] for name, runs in network.items()}, row)
        return {
            self.weights: weights,
            self.normalizer.mean: exported["policy.observation.mean"],
            self.normalizer.scale: exported["policy.observation.scale"],
        }

    def outputs(self, state: State, observations: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return self.network.forward(state[self.weights], self.normalizer.apply(state, observations, offsets), offsets)

    def log_std(self, state: State) -> np.ndarray:
        """[runs, real actions]."""
        return state[self.weights][:, : self.real_actions]

    def log_probability(
        self, state: State, outputs: np.ndarray, actions: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        return self.log_probability_and_entropy(state, outputs, actions, offsets)[0]

    def log_probability_and_entropy(
        self, state: State, outputs: np.ndarray, actions: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of each step."""
        no_credit, no_bonus = np.zeros((len(actions), 1), np.float32), np.zeros(len(offsets) - 1)
        entropy = np.zeros(len(actions), np.float32)
        _, _, log_probability, _, _ = self._differentiate(
            state, outputs, actions, offsets, no_credit, no_bonus, step_entropy=entropy
        )
        return log_probability, entropy

    def gradient(
        self,
        state: State,
        inputs: Inputs,
        outputs: np.ndarray,
        actions: np.ndarray,
        offsets: np.ndarray,
        credit: np.ndarray,
        entropy_weight: np.ndarray,
        slopes: Slopes = NO_SLOPES,
    ) -> PolicyGradient:
        """The gradient of each run's loss, -Σ_t (credit_t log π(a_t | s_t) + entropy_weight H(π(· | s_t))).

        `outputs` are the current network's for these normalised `inputs`. credit: [steps, 1] or [steps, factors].
        """
        credit, entropy_slope = credit.astype(np.float32, copy=False), slopes.entropy
        output_gradient, log_std_gradient, _, loss, entropy = self._differentiate(
            state,
            outputs,
            actions,
            offsets,
            credit,
            entropy_weight,
            _NO_STEPS if entropy_slope is None else entropy_slope,
        )
        if slopes.outputs is not None:
            output_gradient += slopes.outputs
        if slopes.log_std is not None and self.factors["learns_std"].any():
            np.add.at(log_std_gradient, np.arange(len(loss)).repeat(np.diff(offsets)), slopes.log_std)
        gradient = self.network.backward(state[self.weights], inputs, offsets, output_gradient)
        if self.real_actions:
            gradient[:, : self.real_actions] = log_std_gradient
        return PolicyGradient(gradient, loss, entropy)

    def as_function(self, run: State) -> PolicyFunction:
        """One run's policy, as an environment's `measure` receives it. Any memory is that of an episode's start."""

        flatten = flattener(self.task.observation_space)

        def policy(observations: Any, masks: Any = None) -> np.ndarray:
            try:
                rows = np.array([flatten(one) for one in observations]).reshape(-1, self.task.observation_size)
            except ContractError:
                raise InputError(
                    f"A policy takes a list of observations, each of {self.task.observation_space}."
                ) from None
            outputs = self.outputs(run, rows, np.array([0, len(rows)]))
            if masks is not None:
                allowed = [checked_mask(mask, self.task.outputs) for mask in masks]
                if len(allowed) != len(rows):
                    raise InputError(f"A policy takes one mask of {self.task.outputs} entries for each observation.")
                outputs = np.where(allowed, outputs, -np.inf)
            return distributions.parameters(self.factors, outputs)

        return policy

    def _differentiate(
        self,
        state: State,
        outputs: np.ndarray,
        actions: np.ndarray,
        offsets: np.ndarray,
        credit: np.ndarray,
        entropy_weight: np.ndarray,
        entropy_slope: np.ndarray = _NO_STEPS,
        step_entropy: np.ndarray = _NO_STEPS,
    ) -> tuple[np.ndarray, ...]:
        runs = len(offsets) - 1
        output_gradient = np.empty_like(outputs)
        log_std_gradient = np.zeros((runs, self.real_actions))
        log_probability = np.zeros(len(outputs))
        loss, entropy = np.empty(runs), np.empty(runs)
        given = self.factors, state[self.weights], outputs, actions, offsets, credit, entropy_weight, entropy_slope
        distributions.differentiate(
            *given, output_gradient, log_std_gradient, log_probability, step_entropy, loss, entropy
        )
        return output_gradient, log_std_gradient, log_probability, loss, entropy


def _scored_actions(task: Task) -> int:
    shape = task.observation_space.shape or ()
    if not isinstance(task.action_space, gym.spaces.Discrete) or len(shape) != 2 or shape[0] != task.action_space.n:
        raise InputError(
            "policy=scorer needs Discrete(n) actions and an observation of shape (n, features), but "
            f"{task.settings.id} has {task.action_space} and {task.observation_space}. Use policy=mlp."
        )
    return shape[0]


def _device(name: str) -> "Device | None":
    if name == "cpu":
        return None
    from reinforce.policies.device import Device  # torch takes a second to import

    return Device(name)


def _network(settings: Settings, task: Task, reserved: int, copies: int, device: "Device | None") -> Network:
    policy = settings.policy
    if module := settings.policy_module:
        from reinforce.policies.module import ModuleNetwork  # torch takes a second to import

        return ModuleNetwork(module, task.observation_space, task.outputs, reserved=reserved, device=device)
    if policy.name in ENCODED:
        units = (*settings.hidden, task.outputs)
        return with_encoder(settings, task, units, policy.init, device, reserved=reserved, head_gain=0.01)
    if policy.bias and len(policy.bias) != task.outputs:
        raise InputError(f"policy.bias has {len(policy.bias)} values, but the policy has {task.outputs} outputs.")
    sizes = (task.observation_size // copies, *settings.hidden, task.outputs // copies)
    return Mlp(
        sizes, policy.activation, policy.init, reserved=reserved, copies=copies, head_gain=0.01, head_bias=policy.bias
    )
