"""Standardises observations and advantages with statistics from earlier updates."""

import numpy as np

from reinforce.arrays import State
from reinforce.compiled.jit import inlined, kernel
from reinforce.policies.moments import RunningMean, run_moments

OBSERVATION_LIMIT = 5.0  # in standard deviations; a feature that has hardly varied so far must not swamp the rest


class ObservationNormalizer:
    """x = clip((observation - mean) * scale), over all that a run has seen. With `size` 0 it changes nothing.

    The `copies` of a scorer's features share their statistics, as they share its network.
    """

    def __init__(self, size: int, copies: int = 1) -> None:
        self._size, self._copies = size, copies

    def init(self, runs: int) -> State:
        return {
            "observation.mean": np.zeros((runs, self._size)),
            "observation.scale": np.ones((runs, self._size)),
            "observation.variance": np.zeros((runs, self._size)),
            "observation.count": np.zeros((runs, 1)),
        }

    def apply(self, state: State, observations: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        if not self._size:
            return observations
        inputs = np.empty_like(observations)
        _standardise_rows(state["observation.mean"], state["observation.scale"], observations, offsets, inputs)
        return inputs

    def update(self, state: State, observations: np.ndarray, offsets: np.ndarray) -> None:
        if not self._size:
            return
        mean, variance, count = (state[f"observation.{name}"] for name in ("mean", "variance", "count"))
        features = observations.reshape(-1, self._size // self._copies)
        new_mean, new_variance = np.tile(run_moments(features, offsets * self._copies), self._copies)
        seen = (offsets[1:] - offsets[:-1])[:, None]
        count += seen
        share, gap = seen / np.maximum(count, 1), new_mean - mean
        mean += share * gap
        variance += share * (new_variance - variance + (1 - share) * gap * gap)
        np.divide(1, np.sqrt(variance + 1e-8), out=state["observation.scale"], where=seen > 0)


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

    A batch's own is used where there is no earlier one, and a fifth of it is the floor: after a long wait for a sparse
    reward the running figure is near 0, and dividing by it would wreck the policy.
    """

    MOMENTUM = 0.95

    def __init__(self) -> None:
        self._square = RunningMean("advantage.square")

    def init(self, runs: int) -> State:
        return self._square.init(runs)

    def spread(self, state: State, advantages: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """[runs, 1]"""
        mean, variance = run_moments(advantages, offsets)
        own, earlier = (variance + mean * mean).mean(axis=1, keepdims=True), self._square.value(state)
        square = np.where(earlier > 0, np.maximum(earlier, own / 25), own)
        self._square.update(state, own, offsets, np.full(len(own), self.MOMENTUM))
        spread: np.ndarray = np.sqrt(square) + 1e-8
        return spread
