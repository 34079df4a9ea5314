"""DDPG (Lillicrap et al., 2016): a deterministic actor μ(s) = tanh(network(s)) climbs a critic Q, on replayed steps.

    the critic descends   mean (Q(s, a) - y)², where y = r + γ Q'(s', μ'(s')), or just r if s' ended the episode
    the actor descends    -mean Q(s, μ(s))

Q' and μ' are target networks, which follow Q and μ at the rate τ. With τ = 1 they are Q and μ, as in plain DPG.
"""

from typing import TYPE_CHECKING

import numpy as np
from gymnasium.spaces import Box

from reinforce.compiled.streams import Purpose
from reinforce.config.settings import Settings
from reinforce.envs.spaces import GAUSSIAN, is_bounded
from reinforce.envs.task import Task
from reinforce.errors import InputError
from reinforce.learning.fit import FIT_METRICS, fit_metrics
from reinforce.learning.hyperparameters import (
    CRITIC_LR,
    GAMMA,
    LR,
    MINIBATCH,
    decayed,
)
from reinforce.learning.optimizers import Optimizer, polyak_update
from reinforce.learning.replay import Replay, Transitions
from reinforce.learning.weights import CriticWeights, TargetWeights
from reinforce.policies.moments import run_moments
from reinforce.policies.network import Mlp
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quota
from reinforce.state import (
    SEED,
    State,
    hyperparameter,
)

if TYPE_CHECKING:
    from reinforce.policies.module import ModuleNetwork

_TAU = hyperparameter("algorithm.tau")
_WARMUP = hyperparameter("algorithm.warmup")
_UPDATES_PER_STEP = hyperparameter("algorithm.updates_per_step")


class Ddpg:
    terms = 0
    quota = Quota(episodes=1)
    metrics: tuple[str, ...] = ("loss", "critic_loss", "gradient_norm", *FIT_METRICS)

    def __init__(self, settings: Settings, task: Task) -> None:
        _require_suitable(task)
        observations, actions = task.observation_size, len(task.factors)
        self.policy = Policy(settings, task)
        self.critic = _critic(settings, self.policy, observations + actions)
        if self.policy.network.memory_size or self.critic.memory_size:
            raise InputError(
                "algorithm=ddpg learns from single steps, so its networks can have no memory. Use algorithm=ppo."
            )
        self.replay = Replay(settings.algorithm.replay_size, observations, actions)

        self._critic_weights = CriticWeights.of("critic", self.critic)
        self._target_actor = TargetWeights.of(self.policy.weights)
        self._target_critic = TargetWeights.of(self._critic_weights)
        self.optimizer = Optimizer(settings.optimizer.name, self.policy.weights)
        self.critic_optimizer = Optimizer(settings.optimizer.name, self._critic_weights)
        self.fields = (
            *self.policy.fields,
            self._critic_weights,
            self._target_actor,
            self._target_critic,
            *self.optimizer.fields,
            *self.critic_optimizer.fields,
            *self.replay.fields,
        )

    def init(self, state: State) -> None:
        self.policy.init(state)
        state[self._critic_weights][:] = self.critic.init(state[SEED], Purpose.VALUE)
        state[self._target_actor][:] = state[self.policy.weights]
        state[self._target_critic][:] = state[self._critic_weights]

    def update(self, state: State, episodes: Episodes) -> dict[str, np.ndarray]:
        played = Transitions.of(episodes)
        metrics = self.losses(state, played, episodes.run_steps)  # on steps that neither network has learned from
        updates_made = _updates_due(state, state[self.replay.added])
        self.replay.add(state, played, episodes.run_steps)
        updates = _updates_due(state, state[self.replay.added]) - updates_made

        minibatch = state[MINIBATCH].astype(np.int64)
        lr, critic_lr = decayed(state, LR), decayed(state, CRITIC_LR)
        norms = np.zeros(episodes.runs)
        offsets = np.zeros_like(episodes.run_steps)
        for update in range(updates.max()):
            sizes = np.where(update < updates, minibatch, 0)  # a run that has made all its updates gets no rows
            sizes.cumsum(out=offsets[1:])
            norms += self.learn(state, self.replay.sample(state, offsets), offsets, lr, critic_lr)
        metrics["gradient_norm"] = norms / np.maximum(updates, 1)
        return metrics

    def learn(
        self, state: State, steps: Transitions, offsets: np.ndarray, lr: np.ndarray, critic_lr: np.ndarray
    ) -> np.ndarray:
        """One step of the critic, then of the actor, then of their targets. Returns the actor's gradient norm."""
        actor, critic = state[self.policy.weights], state[self._critic_weights]
        sizes = offsets[1:] - offsets[:-1]
        share = np.reciprocal(sizes.repeat(sizes)[:, None], dtype=np.float32)  # each row's weight in its run's mean
        inputs = self.policy.normalizer.apply(state, steps.observations, offsets)

        pairs = np.concatenate([inputs, steps.actions], axis=1)
        td_errors = self.critic.forward(critic, pairs, offsets) - self._targets(state, steps, offsets)
        gradient = self.critic.backward(critic, pairs, offsets, 2 * share * td_errors)
        self.critic_optimizer.step(state, gradient, offsets, critic_lr)

        # The chain rule: through the critic to its action inputs, through tanh, and then through the actor.
        pairs = self._with_actions(actor, inputs, offsets)
        pair_gradient = np.empty_like(pairs)
        self.critic.backward(critic, pairs, offsets, -share, pair_gradient)
        action_columns = slice(inputs.shape[1], None)
        output_gradient = pair_gradient[:, action_columns] * (1 - pairs[:, action_columns] ** 2)
        gradient = self.policy.network.backward(actor, inputs, offsets, output_gradient)
        norm, _ = self.optimizer.step(state, gradient, offsets, lr)

        self.policy.fetch(actor, critic)
        polyak_update(state[self._target_actor], actor, offsets, state[_TAU])
        polyak_update(state[self._target_critic], critic, offsets, state[_TAU])
        return norm

    def losses(self, state: State, steps: Transitions, offsets: np.ndarray) -> dict[str, np.ndarray]:
        inputs = self.policy.normalizer.apply(state, steps.observations, offsets)
        actor, critic = state[self.policy.weights], state[self._critic_weights]
        q_played = self.critic.forward(critic, np.concatenate([inputs, steps.actions], axis=1), offsets)
        q_actor = self.critic.forward(critic, self._with_actions(actor, inputs, offsets), offsets)
        targets = self._targets(state, steps, offsets)
        fit = fit_metrics(targets, targets - q_played, offsets)
        return fit | {"loss": -run_moments(q_actor, offsets)[0, :, 0], "critic_loss": fit["residual_square"]}

    def _targets(self, state: State, steps: Transitions, offsets: np.ndarray) -> np.ndarray:
        inputs = self.policy.normalizer.apply(state, steps.next_observations, offsets)
        pairs = self._with_actions(state[self._target_actor], inputs, offsets)
        discounts = steps.continues * state[GAMMA].astype(np.float32).repeat(offsets[1:] - offsets[:-1])[:, None]
        next_q = self.critic.forward(state[self._target_critic], pairs, offsets)
        targets: np.ndarray = steps.rewards + discounts * next_q
        return targets

    def _with_actions(self, actor: np.ndarray, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(s, μ(s)), as the critic takes them."""
        return np.concatenate([inputs, np.tanh(self.policy.network.forward(actor, inputs, offsets))], axis=1)


def _critic(settings: Settings, policy: Policy, inputs: int) -> "Mlp | ModuleNetwork":
    """Of a flat observation and an action, side by side."""
    if module := settings.critic_module:
        from reinforce.policies.module import ModuleNetwork  # torch takes a second to import

        return ModuleNetwork(module, Box(-np.inf, np.inf, (inputs,)), 1, device=policy.device, to_inputs=True)
    return Mlp((inputs, *settings.algorithm.critic_hidden, 1), settings.policy.activation)


def _updates_due(state: State, steps: np.ndarray) -> np.ndarray:
    """How many gradient steps a run has made once it has played this many steps."""
    due: np.ndarray = np.maximum(steps - state[_WARMUP], 0) * state[_UPDATES_PER_STEP]
    return due.astype(np.int64)


def _require_suitable(task: Task) -> None:
    if task.two_seats:
        reason = "it is a game of two seats, and one critic cannot judge for both. Use algorithm=reinforce."
    elif (task.factors["kind"] != GAUSSIAN).any():
        reason = f"it needs real actions to take a slope along, and these are {task.action_space}. Use algorithm=ppo."
    elif not is_bounded(task.factors).all():
        reason = (
            f"its actor spans the bounds of an action, and {task.action_space} lacks some. "
            "Bound them with a wrapper (env.wrappers), or use algorithm=ppo."
        )
    else:
        return
    raise InputError(f"algorithm=ddpg cannot learn env={task.settings.id}: {reason}")
