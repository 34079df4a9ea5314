"""Checks what an environment shows, and draws actions for one that Python steps."""

import math

import numpy as np

from reinforce.compiled.jit import inlined, kernel
from reinforce.envs import contract
from reinforce.envs.masks import allows_an_action
from reinforce.policies.distributions import sample, to_environment

# Why a step failed. BAD_OUTPUT means that the policy has diverged; the others are the environment's faults.
BAD_OBSERVATION, BAD_REWARD, EMPTY_MASK, BAD_OUTPUT = range(1, 5)
COMPLAINTS = {
    BAD_OBSERVATION: contract.BAD_OBSERVATION,
    BAD_REWARD: contract.BAD_REWARD,
    EMPTY_MASK: contract.EMPTY_MASK,
}


@inlined
def all_finite(values: np.ndarray) -> bool:
    finite = True
    for i in range(len(values)):
        finite &= math.isfinite(values[i])
    return finite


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
    any_fault = False
    for i, run in enumerate(runs):
        drawn = sample(factors, weights[run], outputs[i], masks[run], greedy, streams[run], actions[i], cumulative)
        faults[i] = 0 if drawn else BAD_OUTPUT
        if not allows_an_action(factors, masks[run]):
            faults[i] = EMPTY_MASK
        if not all_finite(observations[i]):
            faults[i] = BAD_OBSERVATION
        if faults[i]:
            any_fault = True
            for index in range(len(factors)):
                actions[i, index] = 0.0
        to_environment(factors, actions[i], commands[i])
    return any_fault
