"""PPO (Schulman et al., 2017): descend -mean_t min(r_t A_t, clip(r_t, 1 - ε, 1 + ε) A_t), in minibatches.

r_t is π(a_t | s_t) over what it was when a_t was drawn, and A_t the generalised advantage under a learned value.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reinforce.algorithms.losses import make_loss
from reinforce.algorithms.losses.experience import Experience, Minibatch
from reinforce.compiled.jit import kernel
from reinforce.compiled.streams import Purpose, generator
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
    MINIBATCH,
    decayed,
)
from reinforce.learning.optimizers import Optimizer
from reinforce.learning.returns import generalized_advantages
from reinforce.policies.memory import Inputs, Sequences
from reinforce.policies.moments import run_moments
from reinforce.policies.policy import NO_SLOPES, Policy
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quota
from reinforce.state import (
    PLAYED_EPISODES,
    SEED,
    State,
    hyperparameter,
)

_CLIP = hyperparameter("algorithm.clip")
_EPOCHS = hyperparameter("algorithm.epochs")
_GAE_LAMBDA = hyperparameter("algorithm.gae_lambda")
_TARGET_KL = hyperparameter("algorithm.target_kl")
_KL_MARGIN = 1.5  # Stable-Baselines3's, so that a target means the same in both

_CLIP_METRICS = ("loss", "approximate_kl", "clip_fraction")
_LOSS, _APPROXIMATE_KL, _CLIP_FRACTION = range(3)  # their rows in an array


class _Steps(NamedTuple):
    inputs: Inputs
    actions: np.ndarray
    forbidden: np.ndarray  # by an action mask; like the outputs
    log_probability: np.ndarray  # when the action was drawn
    advantages: np.ndarray
    value_targets: np.ndarray

    def take(self, rows: np.ndarray) -> "_Steps":
        return _Steps._make(column.take(rows, axis=0) for column in self)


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
        self.metrics: tuple[str, ...] = (*_CLIP_METRICS, "entropy", "gradient_norm", "critic_loss", *FIT_METRICS)
        if settings.loss.is_users:
            self.metrics = tuple(name for name in self.metrics if name != "clip_fraction")
        self.loss = make_loss(settings, self.policy, self.metrics)
        if self.loss:
            self.metrics += self.loss.metrics
        self.fields = (*self.policy.fields, *self.optimizer.fields, *self.critic.fields)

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

        steps = _Steps(
            inputs,
            episodes.actions,
            np.isneginf(episodes.outputs),
            self.policy.log_probability(state, episodes.outputs, episodes.actions, offsets),
            _standardised(advantages, episodes) if self.settings.normalize_advantages else advantages,
            self.critic.standardise(state, targets, offsets),
        )
        lr, critic_lr = decayed(state, LR), decayed(state, CRITIC_LR)
        entropy_weight = decayed(state, ENTROPY, ENTROPY_DECAY)
        experience = Experience(self.policy, state, episodes, steps.advantages)
        sums: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(episodes.runs))
        count = np.zeros(episodes.runs)  # of each run's minibatches
        stopped = np.zeros(episodes.runs, bool)  # by its KL
        firsts = (np.flatnonzero(each.first) for each in (inputs, critic_inputs) if isinstance(each, Sequences))
        for rows, bounds in minibatches(state, offsets, next(firsts, None), stopped):
            minibatch = steps.take(rows)
            metrics = self._improve_policy(experience, minibatch, rows, bounds, lr, entropy_weight, stopped)
            for name, values in metrics.items():
                sums[name] += values
            judged = minibatch.inputs if critic_inputs is inputs else critic_inputs.take(rows, axis=0)
            errors = self.critic.outputs(state, judged, bounds) - minibatch.value_targets
            self.critic.fit(state, judged, errors, bounds, critic_lr, stopped)
            count += bounds[1:] > bounds[:-1]

        fit = fit_metrics(targets, advantages, offsets)
        means = {name: sums[name] / np.maximum(count, 1) for name in self.metrics}
        means["gradient_norm"] = sums["gradient_norm"] / np.maximum(count - stopped, 1)
        return means | fit | {"critic_loss": fit["residual_square"]}

    def _improve_policy(
        self,
        experience: Experience,
        steps: _Steps,
        rows: np.ndarray,
        offsets: np.ndarray,
        lr: np.ndarray,
        entropy_weight: np.ndarray,
        stopped: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """One step on these rows of the experience. Its metrics are 0 for the runs that take no part.

        A run whose policy has moved too far makes no step, and is marked as `stopped`.
        """
        state = experience.state
        outputs = self.policy.network.forward(state[self.policy.weights], steps.inputs, offsets)
        if self.task.masked:
            outputs[steps.forbidden] = -np.inf
        log_ratio = self.policy.log_probability(state, outputs, steps.actions, offsets) - steps.log_probability
        credit = np.empty((len(outputs), 1), np.float32)
        totals = np.zeros((len(_CLIP_METRICS), len(lr)))
        clip = np.full(len(lr), np.inf) if self.loss else state[_CLIP]
        _clipped_objective(log_ratio, steps.advantages, offsets, clip, credit, totals)
        stopped |= (state[_TARGET_KL] > 0) & (totals[_APPROXIMATE_KL] > _KL_MARGIN * state[_TARGET_KL])
        slopes, metrics = NO_SLOPES, dict(zip(_CLIP_METRICS, totals, strict=True))
        if self.loss:
            minibatch = Minibatch(experience, outputs, offsets, rows, steps.log_probability)
            credit, slopes, recorded = self.loss.differentiate(minibatch)
            metrics |= recorded

        sizes = np.maximum(offsets[1:] - offsets[:-1], 1)
        gradient, _, entropy = self.policy.gradient(
            state, steps.inputs, outputs, steps.actions, offsets, credit, entropy_weight / sizes, slopes
        )
        metrics["entropy"] = entropy / sizes
        metrics["gradient_norm"], _ = self.optimizer.step(state, gradient, offsets, lr, stopped)
        return metrics


def minibatches(
    state: State, offsets: np.ndarray, firsts: np.ndarray | None = None, stopped: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of each gradient step, and their offsets by run.

    In each of its epochs a run's rows are shuffled and cut evenly, so that no small remainder makes a step of its own.
    Given the `firsts` rows of sequences, it shuffles whole sequences. A run gets no more rows once the caller marks
    it as `stopped`.
    """
    sizes, epochs = np.diff(offsets), state[_EPOCHS]
    parts = np.maximum(np.rint(sizes / state[MINIBATCH]), 1).astype(np.int64)
    # cuts[k, run] is where the run's minibatch k starts. A run with fewer minibatches than another ends in empty ones.
    parts_before = np.minimum(np.arange(parts.max() + 1)[:, None], parts)
    cuts = offsets[:-1] + sizes * parts_before // parts
    played = zip(state[SEED], state[PLAYED_EPISODES], strict=True)
    shufflers = [generator(seed, Purpose.MINIBATCHES, episode) for seed, episode in played]
    units = offsets if firsts is None else firsts.searchsorted(offsets)  # the offsets of what is shuffled
    shuffled = np.arange(units[-1])
    for epoch in range(int(epochs.max())):
        for shuffler, first, end in zip(shufflers, units, units[1:], strict=False):
            shuffler.shuffle(shuffled[first:end])
        order = shuffled
        if firsts is not None:
            order, _ = _ranges(firsts[shuffled], np.diff(firsts, append=offsets[-1])[shuffled])
        lengths = np.where(epoch < epochs, np.diff(cuts, axis=0), 0)  # a run that has had all its epochs gets no rows
        for starts, counts in zip(cuts[:-1], lengths, strict=True):
            places, bounds = _ranges(starts, counts if stopped is None else counts * ~stopped)
            if len(places):
                yield order[places], bounds


def _ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These ranges end to end, and their offsets."""
    bounds = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=bounds[1:])
    return np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(counts), bounds


def _standardised(advantages: np.ndarray, episodes: Episodes) -> np.ndarray:
    mean, variance = run_moments(advantages, episodes.run_steps)
    sizes = np.diff(episodes.run_steps)[:, None]
    std = np.sqrt(variance * sizes / np.maximum(sizes - 1, 1))
    standard: np.ndarray = (advantages - episodes.per_step(mean)) / episodes.per_step(std + 1e-8)
    return standard


@kernel
def _clipped_objective(
    log_ratio: np.ndarray,
    advantages: np.ndarray,
    offsets: np.ndarray,
    clip: np.ndarray,
    credit: np.ndarray,
    metrics: np.ndarray,
) -> None:
    """Writes the objective's slope in each log π, and each run's loss, approximate KL and share of clipped ratios."""
    for run in range(len(clip)):
        share = 1.0 / max(offsets[run + 1] - offsets[run], 1)
        for t in range(offsets[run], offsets[run + 1]):
            ratio = math.exp(log_ratio[t])
            clipped_ratio = min(max(ratio, 1.0 - clip[run]), 1.0 + clip[run])
            unclipped, clipped = ratio * advantages[t, 0], clipped_ratio * advantages[t, 0]
            credit[t, 0] = 0.0 if clipped < unclipped else share * unclipped
            metrics[_LOSS, run] -= share * min(unclipped, clipped)
            metrics[_APPROXIMATE_KL, run] += share * (ratio - 1.0 - log_ratio[t])
            if clipped_ratio != ratio:
                metrics[_CLIP_FRACTION, run] += share
