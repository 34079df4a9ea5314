"""A learned state value."""

from collections.abc import Sequence

import numpy as np

from reinforce.compiled.streams import Purpose
from reinforce.config.settings import ENCODED, Settings
from reinforce.learning.optimizers import Optimizer
from reinforce.learning.weights import CriticWeights
from reinforce.policies.encoders import with_encoder
from reinforce.policies.memory import Inputs, Sequences
from reinforce.policies.moments import RunningMean, run_moments
from reinforce.policies.network import Mlp, Network
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.state import (
    SEED,
    State,
)


class ValueNetwork:
    """V(s) = μ + σ network(s), where μ and σ follow the targets, so that one rate suits any reward scale and gamma."""

    MOMENTUM = 0.95

    def __init__(self, settings: Settings, policy: Policy, hidden: Sequence[int], init: str = "uniform") -> None:
        self.network = _network(settings, policy, hidden, init)
        self._weights = CriticWeights.of("value", self.network)
        self.optimizer = Optimizer(settings.optimizer.name, self._weights)
        self._moments = RunningMean("value.returns", columns=2)  # the mean of the targets, and of their squares
        self.fields = (self._weights, *self.optimizer.fields, *self._moments.fields)

    def init(self, state: State) -> None:
        state[self._weights][:] = self.network.init(state[SEED], Purpose.VALUE)

    def read(self, state: State, episodes: Episodes, standardised: np.ndarray, longest: int = 0) -> Inputs:
        """Its inputs for these episodes, whose observations the policy has `standardised`. See `in_sequences`."""
        rows = standardised if self.network.standardises else episodes.observations
        return self.network.in_sequences(
            state[self._weights], rows, episodes.run_steps, episodes.episode_steps, longest
        )

    def read_ends(self, state: State, episodes: Episodes, standardised: np.ndarray, steps: Inputs) -> Inputs:
        """The same for the episodes' final observations. `steps` is what `read` gave with a `longest`."""
        rows = standardised if self.network.standardises else episodes.final_observations
        if not isinstance(steps, Sequences):
            return rows
        last = steps.take(episodes.episode_steps[1:] - 1).apart()
        _, memory = self.network.unroll(state[self._weights], last, episodes.run_episodes)
        return Sequences(rows, last.first, np.ascontiguousarray(memory))

    def predict(self, state: State, inputs: Inputs, offsets: np.ndarray) -> np.ndarray:
        """V(s), as [rows, 1]."""
        return self.to_values(state, self.outputs(state, inputs, offsets), offsets)

    def outputs(self, state: State, inputs: Inputs, offsets: np.ndarray) -> np.ndarray:
        return self.network.forward(state[self._weights], inputs, offsets)

    def to_values(self, state: State, outputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        mean, std = self._mean_and_std(state, offsets)
        values: np.ndarray = mean + std * outputs
        return values

    def standardise(self, state: State, targets: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Updates μ and σ with these targets, and returns them in the network's units."""
        batch_mean, batch_variance = run_moments(targets, offsets)
        moments = np.concatenate([batch_mean, batch_variance + batch_mean * batch_mean], axis=1)
        self._moments.update(state, moments, offsets, np.full(len(moments), self.MOMENTUM))
        mean, std = self._mean_and_std(state, offsets)
        standard: np.ndarray = ((targets - mean) / (std + 1e-8)).astype(np.float32)
        return standard

    def fit(
        self,
        state: State,
        inputs: Inputs,
        errors: np.ndarray,
        offsets: np.ndarray,
        lr: np.ndarray,
        stopped: np.ndarray | None = None,
    ) -> None:
        """One step down the mean of ½ errors², which are the outputs less the standardised targets."""
        sizes = offsets[1:] - offsets[:-1]
        errors /= sizes.repeat(sizes)[:, None]
        gradient = self.network.backward(state[self._weights], inputs, offsets, errors)
        self.optimizer.step(state, gradient, offsets, lr, stopped)

    def _mean_and_std(self, state: State, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """μ and σ, for each row."""
        mean, square = self._moments.value(state).T
        std = np.sqrt(np.maximum(square - mean * mean, 0))
        sizes = offsets[1:] - offsets[:-1]
        return mean.repeat(sizes)[:, None], std.repeat(sizes)[:, None]


def _network(settings: Settings, policy: Policy, hidden: Sequence[int], init: str) -> Network:
    """Unless the user names one, the critic sees and remembers as the policy does."""
    own, task, module = policy.network, policy.task, settings.critic_module
    if module is None and (own.memory_size or own.takes_the_space):
        module = settings.policy_module
    if module:
        from reinforce.policies.module import ModuleNetwork  # torch takes a second to import

        return ModuleNetwork(module, task.observation_space, 1, device=policy.device)
    if settings.policy.name in ENCODED:
        return with_encoder(settings, task, (*hidden, 1), init, policy.device)
    return Mlp((task.observation_size, *hidden, 1), settings.policy.activation, init)
