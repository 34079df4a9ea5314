"""REINFORCE (Williams, 1992): descend the loss -(1/N) Σ_episodes Σ_t w_t log π(a_t | s_t).

estimator    w_t
trajectory   G_0 - b
to_go        G_t - b
discounted   γ^t (G_t - b)
"""

import numpy as np

from reinforce.algorithms.baselines import make_baseline
from reinforce.algorithms.losses import make_loss
from reinforce.algorithms.losses.experience import Experience, Minibatch
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.learning.fit import FIT_METRICS, fit_metrics
from reinforce.learning.hyperparameters import (
    ENTROPY,
    ENTROPY_DECAY,
    GAMMA,
    LR,
    decayed,
)
from reinforce.learning.optimizers import Optimizer
from reinforce.learning.returns import discount_factors, estimator_returns
from reinforce.policies.normalization import AdvantageNormalizer
from reinforce.policies.policy import NO_SLOPES, Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quota
from reinforce.state import (
    State,
)


class Reinforce:
    def __init__(self, settings: Settings, task: Task) -> None:
        self.settings, self.task = settings, task
        self.policy = Policy(settings, task)
        self.baseline = make_baseline(settings, self.policy)
        self.normalizer = AdvantageNormalizer()
        self.optimizer = Optimizer(settings.optimizer.name, self.policy.weights)
        self.quota = Quota(episodes=settings.episodes_per_update)
        self.terms = self.baseline.terms
        self.metrics: tuple[str, ...] = ("loss", "entropy", "gradient_norm", "gradient_variance")
        self._predicts_returns = settings.baseline.name not in ("none", "factored")
        if self._predicts_returns:
            self.metrics += FIT_METRICS
        self.loss = make_loss(settings, self.policy, self.metrics)
        if self.loss:
            self.metrics += self.loss.metrics
        self.fields = (*self.policy.fields, *self.optimizer.fields, *self.baseline.fields, *self.normalizer.fields)

    def init(self, state: State) -> None:
        self.policy.init(state)
        self.baseline.init(state)

    def update(self, state: State, episodes: Episodes) -> dict[str, np.ndarray]:
        offsets, gamma = episodes.run_steps, state[GAMMA]
        episode_counts = np.maximum(episodes.run_episodes[1:] - episodes.run_episodes[:-1], 1)
        inputs = self.policy.normalizer.apply(state, episodes.observations, offsets)

        rewards = episodes.terms if self.terms else episodes.rewards[:, None]
        returns = estimator_returns(self.settings.estimator, rewards, episodes, gamma)
        advantages = self.baseline.advantages(state, episodes, inputs, returns)

        weights = advantages
        if self.settings.normalize_advantages:
            weights = weights / episodes.per_step(self.normalizer.scale(state, advantages, offsets))
        if self.settings.estimator == "discounted":
            weights = weights * discount_factors(episodes, gamma)
        if self.task.two_seats:  # rewards are the first player's, and the second gains what the first loses
            weights = np.where(episodes.seats[:, None] == 1, -weights, weights)
        slopes, metrics = NO_SLOPES, dict[str, np.ndarray]()
        if self.loss:
            experience = Experience(self.policy, state, episodes, weights)
            weights, slopes, metrics = self.loss.differentiate(Minibatch(experience, episodes.outputs, offsets))
        elif self.quota.episodes > 1:
            weights = weights / episodes.per_step(episode_counts[:, None])

        entropy_weight = decayed(state, ENTROPY, ENTROPY_DECAY) / episode_counts
        sequences = self.policy.network.in_sequences(
            state[self.policy.weights], inputs, offsets, episodes.episode_steps
        )
        gradient, loss, entropy = self.policy.gradient(
            state, sequences, episodes.outputs, episodes.actions, offsets, weights, entropy_weight, slopes
        )
        norm, variance = self.optimizer.step(state, gradient, offsets, decayed(state, LR))

        metrics |= {
            "loss": metrics["loss"] - entropy_weight * entropy if self.loss else loss,
            "entropy": entropy / np.maximum(offsets[1:] - offsets[:-1], 1),
            "gradient_norm": norm,
            "gradient_variance": variance * episode_counts,  # of one episode's gradient, not of the batch's mean
        }
        if self._predicts_returns:
            metrics |= fit_metrics(returns, advantages, offsets)
        return metrics
