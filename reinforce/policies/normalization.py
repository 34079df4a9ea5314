"""Standardises observations and advantages with statistics from earlier updates."""

import numpy as np

from reinforce.compiled.jit import inlined, kernel
from reinforce.policies.moments import RunningMean, run_moments
from reinforce.state import (
    Field,
    State,
    Statistic,
)

OBSERVATION_LIMIT = 5.0  # in standard deviations; a feature that has hardly varied so far must not swamp the rest


class ObservationNormalizer:
    """x = clip((observation - mean) * scale), over all that a run has seen. With `size` 0 it changes nothing.

    The `copies` of a scorer's features share their statistics, as they share its network.
    """

    def __init__(self, size: int, copies: int = 1) -> None:
        self._size, self._copies = size, copies
        self.mean = Field("observation.mean", (size,))
        self.scale = Field("observation.scale", (size,), fill=1)  # 1 / std
        self._variance = Statistic("observation.variance", (size,))
        self._count = Statistic("observation.count", (1,))
        self.fields = (self.mean, self.scale, self._variance, self._count)

    def apply(self, state: State, observations: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        if not self._size:
            return observations
        inputs = np.empty_like(observations)
        _standardise_rows(state[self.mean], state[self.scale], observations, offsets, inputs)
        return inputs

    def update(self, state: State, observations: np.ndarray, offsets: np.ndarray) -> None:
        """Merges the moments of these observations with those of all earlier ones."""
        if not self._size:
            return
        mean, variance, count = state[self.mean], state[self._variance], state[self._count]
        features = observations.reshape(-1, self._size // self._copies)
        new_mean, new_variance = np.tile(run_moments(features, offsets * self._copies), self._copies)
        seen = (offsets[1:] - offsets[:-1])[:, None]
        count += seen
        share = seen / np.maximum(count, 1)
        delta = new_mean - mean
        mean += share * delta
        variance += share * (new_variance - variance + (1 - share) * delta * delta)
        np.divide(1, np.sqrt(variance + 1e-8), out=state[self.scale], where=seen > 0)


@inlined
def standardise(mean: np.ndarray, scale: np.ndarray, observation: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = min(max((observation[i] - mean[i]) * scale[i], -OBSERVATION_LIMIT), OBSERVATION_LIMIT)


@kernel
def _standardise_rows(
    mean: np.ndarray, scale: np.ndarray, observations: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    for run in range(len(mean)):
        for t in range(offsets[run], offsets[run + 1]):
            standardise(mean[run], scale[run], observations[t], out[t])


class AdvantageNormalizer:
    """Gives the root mean square of earlier updates' advantages. Nothing is centred, which would bias the gradient.

    The first batch uses its own root mean square. Later, a fifth of a batch's own is the floor: after a long wait for a
    sparse reward the running mean is near 0, and dividing by it would wreck the policy.
    """

    MOMENTUM = 0.95

    def __init__(self) -> None:
        self._square = RunningMean("advantage.square")
        self.fields = self._square.fields

    def scale(self, state: State, advantages: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """[runs, 1]: what to divide these advantages by. They then join the running mean."""
        mean, variance = run_moments(advantages, offsets)
        current = (variance + mean * mean).mean(axis=1, keepdims=True)
        earlier = self._square.value(state)
        square = np.where(earlier > 0, np.maximum(earlier, current / 25), current)
        self._square.update(state, current, offsets, np.full(len(current), self.MOMENTUM))
        scale: np.ndarray = np.sqrt(square) + 1e-8
        return scale
