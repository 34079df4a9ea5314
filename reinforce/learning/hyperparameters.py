"""The batchable settings that several algorithms read from a state, and their schedule."""

import numpy as np

from reinforce.state import PROGRESS, Field, State, hyperparameter

GAMMA = hyperparameter("gamma")
LR = hyperparameter("lr")
LR_DECAY = hyperparameter("lr_decay")
CRITIC_LR = hyperparameter("algorithm.critic_lr")
ENTROPY = hyperparameter("entropy")
ENTROPY_DECAY = hyperparameter("entropy_decay")
CLIP_NORM = hyperparameter("clip_norm")
MINIBATCH = hyperparameter("algorithm.minibatch")


def decayed(state: State, start: Field, decay: Field = LR_DECAY) -> np.ndarray:
    """Each run's value of a setting that falls linearly, to lose the share `decay` by the end of the budget."""
    value: np.ndarray = state[start] * (1.0 - state[decay] * state[PROGRESS])
    return value
