"""PPO (Schulman et al., 2017): descend -mean_t min(r_t A_t, clip(r_t, 1 - ε, 1 + ε) A_t), in minibatches.

r_t is π(a_t | s_t) over what it was when a_t was drawn, and A_t the generalised advantage under a learned value.
"""

import numpy as np

from reinforce.algorithms.losses import make_loss
from reinforce.algorithms.losses.experience import Experience, Minibatch
from reinforce.algorithms.ppo_compiled import CompiledEpochs, is_plain_mlp
from reinforce.algorithms.ppo_objective import (
    GRADIENT_NORM,
    MEAN_ENTROPY,
    METRICS,
    Objective,
    Steps,
    Tally,
    judge_minibatches,
)
from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.errors import InputError
from reinforce.learning.critic import ValueNetwork
from reinforce.learning.fit import FIT_METRICS, fit_metrics
from reinforce.learning.hyperparameters import (
    CRITIC_LR,
    ENTROPY,
    ENTROPY_DECAY,
    GAMMA,
    LR,
    decayed,
)
from reinforce.learning.minibatches import epochs
from reinforce.learning.optimizers import Optimizer
from reinforce.learning.returns import generalized_advantages
from reinforce.policies.memory import Inputs, Sequences
from reinforce.policies.moments import run_moments
from reinforce.policies.policy import NO_SLOPES, Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quota
from reinforce.state import (
    State,
    hyperparameter,
)

_CLIP = hyperparameter("algorithm.clip")
_GAE_LAMBDA = hyperparameter("algorithm.gae_lambda")
_TARGET_KL = hyperparameter("algorithm.target_kl")


class Ppo:
    terms = 0

    def __init__(self, settings: Settings, task: Task) -> None:
        if task.two_seats:
            raise InputError(
                f"algorithm=ppo cannot learn env={task.settings.id}, a game of two seats: it would judge one player's "
                "action by the value of what the other sees. Use algorithm=reinforce."
            )
        self.settings, self.task = settings, task
        self.policy = Policy(settings, task)
        self.critic = ValueNetwork(settings, self.policy, settings.algorithm.critic_hidden, "orthogonal")
        self.optimizer = Optimizer(settings.optimizer.name, self.policy.weights, epsilon=1e-5)
        self.quota = Quota(steps=settings.algorithm.steps_per_update)
        self.metrics: tuple[str, ...] = (*METRICS, "critic_loss", *FIT_METRICS)
        if settings.loss.is_users:
            self.metrics = tuple(name for name in self.metrics if name != "clip_fraction")
        self.loss = make_loss(settings, self.policy, self.metrics)
        if self.loss:
            self.metrics += self.loss.metrics
        self.fields = (*self.policy.fields, *self.optimizer.fields, *self.critic.fields)
        self.compiled_epochs = None
        if not self.loss and is_plain_mlp(self.policy.network) and is_plain_mlp(self.critic.network):
            self.compiled_epochs = CompiledEpochs(self.policy, self.optimizer, self.critic)

    def init(self, state: State) -> None:
        self.policy.init(state)
        self.critic.init(state)

    def update(self, state: State, episodes: Episodes) -> dict[str, np.ndarray]:
        offsets, by_episode = episodes.run_steps, episodes.run_episodes
        observations = self.policy.normalizer.apply(state, episodes.observations, offsets)
        final_observations = self.policy.normalizer.apply(state, episodes.final_observations, by_episode)
        weights, longest = state[self.policy.weights], self.settings.algorithm.sequence
        inputs = self.policy.network.in_sequences(weights, observations, offsets, episodes.episode_steps, longest)
        critic_inputs = self.critic.read(state, episodes, observations, longest)
        final_inputs = self.critic.read_ends(state, episodes, final_observations, critic_inputs)
        values = self.critic.predict(state, critic_inputs, offsets)
        final_values = self.critic.predict(state, final_inputs, by_episode)
        gamma, gae_lambda = state[GAMMA], state[_GAE_LAMBDA]
        advantages = generalized_advantages(values, final_values, episodes, gamma, gae_lambda)
        targets = values + advantages

        steps = Steps(
            inputs,
            episodes.actions,
            np.isneginf(episodes.outputs if self.task.masked else episodes.outputs[:, :0]),
            self.policy.log_probability(state, episodes.outputs, episodes.actions, offsets),
            _standardised(advantages, episodes) if self.settings.normalize_advantages else advantages,
            self.critic.standardise(state, targets, offsets),
        )
        clip = np.full(episodes.runs, np.inf) if self.loss else state[_CLIP]
        objective = Objective(clip, state[_TARGET_KL], decayed(state, ENTROPY, ENTROPY_DECAY))
        if self.compiled_epochs:
            metrics = self.compiled_epochs.learn(state, objective, steps, offsets)
        else:
            experience = Experience(self.policy, state, episodes, steps.advantages)
            metrics = self._learn(experience, objective, steps, critic_inputs)
        fit = fit_metrics(targets, advantages, offsets)
        metrics |= fit | {"critic_loss": fit["residual_square"]}
        return {name: metrics[name] for name in self.metrics}

    def _learn(
        self, experience: Experience, objective: Objective, steps: Steps, critic_inputs: Inputs
    ) -> dict[str, np.ndarray]:
        """The epochs, for any networks and any loss. Returns the means of the metrics."""
        state, episodes = experience.state, experience.episodes
        lr, critic_lr = decayed(state, LR), decayed(state, CRITIC_LR)
        tally = Tally.empty(episodes.runs)
        users_sums = {name: np.zeros(episodes.runs) for name in (("loss", *self.loss.metrics) if self.loss else ())}
        firsts = (np.flatnonzero(each.first) for each in (steps.inputs, critic_inputs) if isinstance(each, Sequences))
        for epoch in epochs(state, episodes.run_steps, next(firsts, None)):
            for rows, offsets in epoch.minibatches(tally.stopped):
                minibatch = steps.take(rows)
                recorded = self._improve_policy(experience, objective, minibatch, rows, offsets, lr, tally)
                for name, values in recorded.items():
                    users_sums[name] += values
                judged = minibatch.inputs if critic_inputs is steps.inputs else critic_inputs.take(rows, axis=0)
                errors = self.critic.outputs(state, judged, offsets) - minibatch.value_targets
                self.critic.fit(state, judged, errors, offsets, critic_lr, tally.stopped)
        return tally.means() | {name: sums / np.maximum(tally.minibatches, 1) for name, sums in users_sums.items()}

    def _improve_policy(
        self,
        experience: Experience,
        objective: Objective,
        steps: Steps,
        rows: np.ndarray,
        offsets: np.ndarray,
        lr: np.ndarray,
        tally: Tally,
    ) -> dict[str, np.ndarray]:
        """One step on these rows of the experience, for each run that they do not stop. Returns a user's metrics."""
        state = experience.state
        outputs = self.policy.network.forward(state[self.policy.weights], steps.inputs, offsets)
        if self.task.masked:
            outputs[steps.forbidden] = -np.inf
        log_ratio = self.policy.log_probability(state, outputs, steps.actions, offsets) - steps.log_probability
        credit = np.empty((len(outputs), 1), np.float32)
        judge_minibatches(objective, log_ratio, steps.advantages, offsets, credit, tally)
        slopes, recorded = NO_SLOPES, dict[str, np.ndarray]()
        if self.loss:
            minibatch = Minibatch(experience, outputs, offsets, rows, steps.log_probability)
            credit, slopes, recorded = self.loss.differentiate(minibatch)

        sizes = np.maximum(offsets[1:] - offsets[:-1], 1)
        gradient, _, entropy = self.policy.gradient(
            state, steps.inputs, outputs, steps.actions, offsets, credit, objective.entropy_weight / sizes, slopes
        )
        norm, _ = self.optimizer.step(state, gradient, offsets, lr, tally.stopped)
        tally.sums[:, MEAN_ENTROPY] += entropy / sizes
        tally.sums[:, GRADIENT_NORM] += norm
        return recorded


def _standardised(advantages: np.ndarray, episodes: Episodes) -> np.ndarray:
    mean, variance = run_moments(advantages, episodes.run_steps)
    sizes = np.diff(episodes.run_steps)[:, None]
    std = np.sqrt(variance * sizes / np.maximum(sizes - 1, 1))
    standard: np.ndarray = (advantages - episodes.per_step(mean)) / episodes.per_step(std + 1e-8)
    return standard
