"""A policy: observation → normalisation → network → distribution, for every run of a population."""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from reinforce.arrays import State, aligned_zeros
from reinforce.compiled.streams import Purpose
from reinforce.config.algorithm_settings import ALGORITHMS
from reinforce.config.settings import Settings
from reinforce.envs.masks import checked_mask
from reinforce.envs.spaces import GAUSSIAN, SQUASHED
from reinforce.envs.task import PolicyFunction, Task
from reinforce.errors import InputError
from reinforce.policies import distributions
from reinforce.policies.network import Mlp, Network
from reinforce.policies.normalization import ObservationNormalizer

_NETWORK = "policy.network."
_NORMALISATION = ("observation.mean", "observation.scale")
ACTING = ("policy", *_NORMALISATION)  # the part of a state that acts


class PolicyGradient(NamedTuple):
    gradient: np.ndarray  # like the weights
    loss: np.ndarray  # [runs]
    entropy: np.ndarray  # [runs], summed over steps


class Policy:
    """The weights are `state["policy"]`. Their first columns hold the log spread of each real action."""

    def __init__(self, settings: Settings, task: Task) -> None:
        squashed = ALGORITHMS[settings.algorithm.name].deterministic
        self.task = task
        self.factors = task.factors.copy()
        reals = self.factors["kind"] == GAUSSIAN
        self.factors["learns_std"] = settings.policy.learn_spread and not squashed
        self.factors["kind"][reals] = SQUASHED if squashed else GAUSSIAN
        self._spreads, self._log_spread = int(reals.sum()), math.log(settings.policy.spread)
        copies = _scored_actions(task) if settings.policy.name == "scorer" else 1
        self.network = _network(settings, task, self._spreads, copies)
        self.normalizer = ObservationNormalizer(task.observation_size * settings.normalize_observations, copies)

    def init(self, seeds: np.ndarray) -> State:
        weights = self.network.init(seeds, Purpose.POLICY)
        weights[:, : self._spreads] = self._log_spread
        return {"policy": weights} | self.normalizer.init(len(seeds))

    def export(self, state: State) -> State:
        """What acts, free of padding: `policy.network.*` as torch names them, and the spreads and normalisation."""
        unpacked = [self.network.unpack(weights) for weights in state["policy"]]
        exported = {_NETWORK + name: np.stack([run[name] for run in unpacked]) for name in unpacked[0]}
        exported["policy.log_spread"] = state["policy"][:, : self._spreads]
        return exported | {f"policy.{name}": state[name] for name in _NORMALISATION}

    def restore(self, exported: State) -> State:
        """The reverse of `export`."""
        weights = aligned_zeros(len(exported["policy.log_spread"]), self.network.size)
        weights[:, : self._spreads] = exported["policy.log_spread"]
        network = {name.removeprefix(_NETWORK): runs for name, runs in exported.items() if name.startswith(_NETWORK)}
        for run, row in enumerate(weights):
            self.network.pack({name: runs[run] for name, runs in network.items()}, row)
        return {"policy": weights} | {name: exported[f"policy.{name}"] for name in _NORMALISATION}

    def outputs(self, state: State, observations: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return self.network.forward(state["policy"], self.normalizer.apply(state, observations, offsets), offsets)

    def log_probability(
        self, state: State, outputs: np.ndarray, actions: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        no_credit, no_bonus = np.zeros((len(actions), 1), np.float32), np.zeros(len(offsets) - 1)
        return self._differentiate(state, outputs, actions, offsets, no_credit, no_bonus)[2]

    def gradient(
        self,
        state: State,
        inputs: np.ndarray,
        outputs: np.ndarray,
        actions: np.ndarray,
        offsets: np.ndarray,
        credit: np.ndarray,
        entropy_weight: np.ndarray,
    ) -> PolicyGradient:
        """Of each run's loss, -Σ_t (credit_t log π(a_t | s_t) + entropy_weight H(π(· | s_t))).

        `outputs` are the current network's for these normalised `inputs`. credit: [steps, 1] or [steps, factors].
        """
        output_gradient, spread_gradient, _, sums = self._differentiate(
            state, outputs, actions, offsets, credit.astype(np.float32, copy=False), entropy_weight
        )
        gradient = self.network.backward(state["policy"], inputs, offsets, output_gradient)
        if self._spreads:
            gradient[:, : self._spreads] = spread_gradient
        return PolicyGradient(gradient, sums[0], sums[1])

    def as_function(self, run: State) -> PolicyFunction:
        """One run's policy, as an environment's `measure` receives it."""

        def policy(observations: Any, masks: Any = None) -> np.ndarray:
            rows = np.array([gym.spaces.flatten(self.task.observation_space, one) for one in observations], np.float32)
            if rows.shape[1:] != (self.task.observation_size,):  # kernels check no bounds
                raise InputError(f"A policy takes a list of observations, each of {self.task.observation_space}.")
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
    ) -> tuple[np.ndarray, ...]:
        runs = len(offsets) - 1
        results = np.empty_like(outputs), np.zeros((runs, self._spreads)), np.zeros(len(outputs)), np.empty((2, runs))
        distributions.differentiate(
            self.factors, state["policy"], outputs, actions, offsets, credit, entropy_weight, *results
        )
        return results


def _scored_actions(task: Task) -> int:
    shape = task.observation_space.shape or ()
    if not isinstance(task.action_space, gym.spaces.Discrete) or len(shape) != 2 or shape[0] != task.action_space.n:
        raise InputError(
            "policy=scorer needs Discrete(n) actions and an observation of shape (n, features), but "
            f"{task.settings.id} has {task.action_space} and {task.observation_space}. Use policy=mlp."
        )
    return shape[0]


def _network(settings: Settings, task: Task, reserved: int, copies: int) -> Network:
    policy = settings.policy
    if policy.name == "module":
        from reinforce.policies.module import ModuleNetwork  # torch takes a second to import

        return ModuleNetwork(settings, task.observation_size, task.outputs, reserved)
    if policy.bias and len(policy.bias) != task.outputs:
        raise InputError(f"policy.bias has {len(policy.bias)} values, but the policy has {task.outputs} outputs.")
    sizes = (task.observation_size // copies, *settings.hidden, task.outputs // copies)
    return Mlp(
        sizes, policy.activation, policy.init, reserved=reserved, copies=copies, head_gain=0.01, head_bias=policy.bias
    )
