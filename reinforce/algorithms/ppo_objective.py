"""PPO's clipped objective, the steps that it is taken on, and what is recorded of it."""

import math
from typing import NamedTuple, Self

import numpy as np

from reinforce.compiled.jit import inlined, kernel
from reinforce.policies.memory import Inputs

METRICS = ("loss", "approximate_kl", "clip_fraction", "entropy", "gradient_norm")
LOSS, APPROXIMATE_KL, CLIP_FRACTION, MEAN_ENTROPY, GRADIENT_NORM = range(len(METRICS))  # their columns in an array
_KL_MARGIN = 1.5  # Stable-Baselines3's, so that a target means the same in both


class Steps(NamedTuple):
    inputs: Inputs
    actions: np.ndarray
    forbidden: np.ndarray  # by an action mask; like the outputs, or with no columns if there are no masks
    log_probability: np.ndarray  # when the action was drawn
    advantages: np.ndarray
    value_targets: np.ndarray

    def take(self, rows: np.ndarray) -> "Steps":
        return Steps._make(column.take(rows, axis=0) for column in self)


class Objective(NamedTuple):
    """Each run's settings of it."""

    clip: np.ndarray
    target_kl: np.ndarray
    entropy_weight: np.ndarray


class Tally(NamedTuple):
    """Of each run's minibatches so far in an update."""

    sums: np.ndarray  # [runs, METRICS]
    minibatches: np.ndarray
    stopped: np.ndarray  # by its KL, at its last minibatch, from which it made no step

    @classmethod
    def empty(cls, runs: int) -> Self:
        return cls(np.zeros((runs, len(METRICS))), np.zeros(runs, np.int64), np.zeros(runs, np.bool_))

    def means(self) -> dict[str, np.ndarray]:
        means = self.sums / np.maximum(self.minibatches, 1)[:, None]
        means[:, GRADIENT_NORM] = self.sums[:, GRADIENT_NORM] / np.maximum(self.minibatches - self.stopped, 1)
        return dict(zip(METRICS, means.T, strict=True))


@kernel
def judge_minibatches(
    objective: Objective,
    log_ratio: np.ndarray,
    advantages: np.ndarray,
    offsets: np.ndarray,
    credit: np.ndarray,
    tally: Tally,
) -> None:
    """Writes the objective's slope in each log π as `credit`, and tallies each run's minibatch."""
    for run in range(len(offsets) - 1):
        first, end = offsets[run], offsets[run + 1]
        if first < end:
            figures = clipped_objective(
                log_ratio[first:end], advantages[first:end], objective.clip[run], end - first, credit[first:end]
            )
            tally_minibatch(objective, run, *figures, tally)


@inlined
def clipped_objective(
    log_ratio: np.ndarray, advantages: np.ndarray, clip: float, minibatch: int, credit: np.ndarray
) -> tuple[float, float, float]:
    """For some steps of a minibatch of this size: their part of its loss, approximate KL and share of clipped ratios.

    Writes the objective's slope in each log π as `credit`.
    """
    share = 1.0 / minibatch
    loss = approximate_kl = clip_fraction = 0.0
    for t in range(len(log_ratio)):
        ratio = math.exp(log_ratio[t])
        clipped_ratio = min(max(ratio, 1.0 - clip), 1.0 + clip)
        unclipped, clipped = ratio * advantages[t, 0], clipped_ratio * advantages[t, 0]
        credit[t, 0] = 0.0 if clipped < unclipped else share * unclipped
        loss -= share * min(unclipped, clipped)
        approximate_kl += share * (ratio - 1.0 - log_ratio[t])
        clip_fraction += share * (clipped_ratio != ratio)
    return loss, approximate_kl, clip_fraction


@inlined
def tally_minibatch(
    objective: Objective, run: int, loss: float, approximate_kl: float, clip_fraction: float, tally: Tally
) -> None:
    """Stops the run if its policy has moved too far."""
    tally.sums[run, LOSS] += loss
    tally.sums[run, APPROXIMATE_KL] += approximate_kl
    tally.sums[run, CLIP_FRACTION] += clip_fraction
    tally.minibatches[run] += 1
    tally.stopped[run] = 0 < _KL_MARGIN * objective.target_kl[run] < approximate_kl
