"""DDPG (Lillicrap et al., 2016): a deterministic actor μ(s) = tanh(network(s)) climbs a critic Q, on replayed steps.

    the critic descends   mean (Q(s, a) - y)², where y = r + γ Q'(s', μ'(s')), or just r if s' ended the episode
    the actor descends    -mean Q(s, μ(s))

Q' and μ' are target networks, which follow Q and μ at the rate τ. With τ = 1 they are Q and μ, as in plain DPG.
"""

import numpy as np

from reinforce.arrays import State
from reinforce.compiled.streams import Purpose
from reinforce.config.settings import Settings
from reinforce.envs.spaces import GAUSSIAN, is_bounded
from reinforce.envs.task import Task
from reinforce.errors import InputError
from reinforce.learning.fit import FIT_METRICS, fit_metrics
from reinforce.learning.optimizers import Optimizer, decayed, follow
from reinforce.learning.replay import Replay, Transitions
from reinforce.policies.moments import run_moments
from reinforce.policies.network import Mlp
from reinforce.policies.policy import Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quota


class Ddpg:
    terms = 0
    quota = Quota(episodes=1)
    metrics: tuple[str, ...] = ("loss", "critic_loss", "gradient_norm", *FIT_METRICS)

    def __init__(self, settings: Settings, task: Task) -> None:
        _require_suitable(task)
        observations, actions = task.observation_size, len(task.factors)
        self.policy = Policy(settings, task)
        self.critic = Mlp((observations + actions, *settings.algorithm.critic_hidden, 1), settings.policy.activation)
        self.replay = Replay(settings.algorithm.replay_size, observations, actions)
        self.optimizer = Optimizer(settings.optimizer.name, "policy")
        self.critic_optimizer = Optimizer(settings.optimizer.name, "critic")

    def init(self, seeds: np.ndarray) -> State:
        state = self.policy.init(seeds) | self.critic_optimizer.init(self.critic.init(seeds, Purpose.VALUE))
        targets = {f"target.{name}": state[name].copy() for name in ("policy", "critic")}
        return state | targets | self.optimizer.init(state["policy"]) | self.replay.init(len(seeds))

    def update(self, state: State, episodes: Episodes) -> dict[str, np.ndarray]:
        played = Transitions.of(episodes)
        metrics = self.losses(state, played, episodes.run_steps)  # on steps that neither network has learned from
        before = state["replay.added"].copy()
        self.replay.add(state, played, episodes.run_steps)

        updates = _updates_due(state, state["replay.added"]) - _updates_due(state, before)
        sizes, norms = state["algorithm.minibatch"].astype(np.int64), np.zeros(episodes.runs)
        lr, critic_lr = decayed(state, "lr"), decayed(state, "algorithm.critic_lr")
        offsets = np.zeros_like(episodes.run_steps)
        for update in range(updates.max()):
            (sizes * (update < updates)).cumsum(out=offsets[1:])
            norms += self.learn(state, self.replay.sample(state, offsets), offsets, lr, critic_lr)
        return metrics | {"gradient_norm": norms / np.maximum(updates, 1)}

    def learn(
        self, state: State, steps: Transitions, offsets: np.ndarray, lr: np.ndarray, critic_lr: np.ndarray
    ) -> np.ndarray:
        """One step of the critic, then of the actor, then of their targets. Returns the actor's gradient norm."""
        sizes = offsets[1:] - offsets[:-1]
        share = np.reciprocal(sizes.repeat(sizes)[:, None], dtype=np.float32)
        inputs = self.policy.normalizer.apply(state, steps.observations, offsets)

        pairs = np.concatenate([inputs, steps.actions], axis=1)
        errors = self.critic.forward(state["critic"], pairs, offsets) - self._targets(state, steps, offsets)
        gradient = self.critic.backward(state["critic"], pairs, offsets, 2 * share * errors)
        self.critic_optimizer.step(state, gradient, offsets, critic_lr, state["clip_norm"])

        pairs, slopes = self._with_actions(state["policy"], inputs, offsets), np.empty_like(pairs)
        self.critic.backward(state["critic"], pairs, offsets, -share, slopes)
        actions, action_slopes = pairs[:, inputs.shape[1] :], slopes[:, inputs.shape[1] :]
        gradient = self.policy.network.backward(state["policy"], inputs, offsets, action_slopes * (1 - actions**2))
        norm: np.ndarray = self.optimizer.step(state, gradient, offsets, lr, state["clip_norm"])[0]

        follow(state["target.policy"], state["policy"], offsets, state["algorithm.tau"])
        follow(state["target.critic"], state["critic"], offsets, state["algorithm.tau"])
        return norm

    def losses(self, state: State, steps: Transitions, offsets: np.ndarray) -> dict[str, np.ndarray]:
        inputs = self.policy.normalizer.apply(state, steps.observations, offsets)
        taken = self.critic.forward(state["critic"], np.concatenate([inputs, steps.actions], axis=1), offsets)
        chosen = self.critic.forward(state["critic"], self._with_actions(state["policy"], inputs, offsets), offsets)
        targets = self._targets(state, steps, offsets)
        fit = fit_metrics(targets, targets - taken, offsets)
        return fit | {"loss": -run_moments(chosen, offsets)[0, :, 0], "critic_loss": fit["residual_square"]}

    def _targets(self, state: State, steps: Transitions, offsets: np.ndarray) -> np.ndarray:
        inputs = self.policy.normalizer.apply(state, steps.next_observations, offsets)
        pairs = self._with_actions(state["target.policy"], inputs, offsets)
        discounts = steps.continues * state["gamma"].astype(np.float32).repeat(offsets[1:] - offsets[:-1])[:, None]
        targets: np.ndarray = steps.rewards + discounts * self.critic.forward(state["target.critic"], pairs, offsets)
        return targets

    def _with_actions(self, actor: np.ndarray, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(s, μ(s)), as the critic takes them."""
        return np.concatenate([inputs, np.tanh(self.policy.network.forward(actor, inputs, offsets))], axis=1)


def _updates_due(state: State, steps: np.ndarray) -> np.ndarray:
    """How many gradient steps a run has made once it has played this many steps."""
    due: np.ndarray = np.maximum(steps - state["algorithm.warmup"], 0) * state["algorithm.updates_per_step"]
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
