"""Draws actions for an environment that Python steps."""

import math
from typing import Any

import numpy as np

from reinforce.compiled.jit import kernel
from reinforce.distributions import sample, to_environment

BAD_OBSERVATION, EMPTY_MASK, DIVERGED = 1, 2, 3


def flat_mask(mask: Any) -> np.ndarray:
    """One flag a choice. Gymnasium gives a MultiDiscrete's mask as a tuple of masks, nested like its shape."""
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        return np.concatenate([flat_mask(part) for part in mask])
    flags: np.ndarray = np.ravel(mask) != 0
    return flags


@kernel
def act(
    factors: np.ndarray,
    weights: np.ndarray,
    runs: np.ndarray,
    observations: np.ndarray,
    outputs: np.ndarray,
    masks: np.ndarray,
    greedy: bool,
    streams: np.ndarray,
    actions: np.ndarray,
    commands: np.ndarray,
    cumulative: np.ndarray,
    faults: np.ndarray,
) -> bool:
    """Draws one action for each of `runs`. Returns whether any has a fault; its action must not be sent."""
    troubled = False
    for i, run in enumerate(runs):
        drawn = sample(factors, weights[run], outputs[i], masks[run], greedy, streams[run], actions[i], cumulative)
        faults[i] = 0 if drawn else DIVERGED
        for index in range(len(factors) if masks.shape[1] else 0):
            allowed = 0
            for k in range(factors[index].outputs):
                allowed += masks[run, factors[index].first_output + k]
            if not allowed:
                faults[i] = EMPTY_MASK
        for j in range(observations.shape[1]):
            if not math.isfinite(observations[i, j]):
                faults[i] = BAD_OBSERVATION
        if faults[i]:
            troubled = True
            for index in range(len(factors)):
                actions[i, index] = 0.0
        to_environment(factors, actions[i], commands[i])
    return troubled
