"""What the tests of PPO and DDPG share."""

import gymnasium as gym
import numpy as np
import torch
from engine_support import play
from probe_envs import Steady

from reinforce.rollouts.quota import Quotas

DIALS = "algorithm_support:Dials-v0"


class Dials(Steady):
    """Has real actions. With `varied` it pays for matching the observation, and lasts from 1 to 9 steps."""

    action_space = gym.spaces.Box(-1, 1, (2,))

    def __init__(self, length=0, varied=False):
        super().__init__(length)
        self.varied = varied

    def observe(self):
        if self.varied and self.time == 0:
            self.length = self.np_random.integers(1, 10)
        self.seen = super().observe()
        return self.seen

    def reward(self, action):
        return -np.square(action - self.seen).sum() if self.varied else 1.0


gym.register("Dials-v0", Dials)


def collect(trainer, state, steps):
    """Some episodes of each run, as an update would get them."""
    runs = len(state["seed"])
    return play(trainer, state, Quotas(np.full(runs, steps), np.full(runs, steps)))


def layers_of(*modules):
    return [layer for module in modules for layer in module.modules() if isinstance(layer, torch.nn.Linear)]


def copy_into(layers, network, weights):
    for layer, (matrix, bias) in zip(layers, network.matrices(weights), strict=True):
        layer.load_state_dict({"weight": torch.tensor(matrix), "bias": torch.tensor(bias)})


def assert_moved_alike(layers, network, before, after):
    """Compares the changes, which under SGD are the gradients."""
    for layer, *ours in zip(layers, network.matrices(before), network.matrices(after), strict=True):
        for theirs, old, new in zip((layer.weight, layer.bias), *ours, strict=True):
            change = theirs.detach().numpy() - old
            assert np.abs(change).max() > 1e-5
            np.testing.assert_allclose(new - old, change, rtol=0, atol=1e-3 * np.abs(change).max() + 2e-7)
