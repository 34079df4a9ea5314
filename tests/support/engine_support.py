"""Short ways to drive the engine from a test."""

import numpy as np
import torch
from running import population

from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quotas
from reinforce.training.evaluation import new_instances

ACTIVATIONS = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh, "leaky_relu": torch.nn.LeakyReLU}


def play(trainer, state, quotas):
    with new_instances(trainer.task, state["seed"].tolist()) as instances:
        return trainer.rollout.collect(state, quotas, instances)


def collect(trainer, state, episodes):
    """A copy of the next episodes of every run."""
    runs = len(state["seed"])
    played = play(trainer, state, Quotas(np.full(runs, episodes), np.full(runs, 10**9)))
    return Episodes(*(column.copy() for column in played))


def trained(flat, seeds=(0,)):
    """The final state, and the returns and lengths of the first run's episodes."""
    trainer, state = population(flat, seeds)
    log = []
    state = trainer.advance(state, log=log)
    returns, lengths = (np.concatenate([update[part][: update.counts[0]] for update in log]) for part in (1, 2))
    return state, returns, lengths


def sequential(network, weights, activation="relu"):
    """The same network in plain torch, in double precision."""
    layers = []
    for inputs, outputs in zip(network.sizes, network.sizes[1:], strict=False):
        layers += [torch.nn.Linear(inputs, outputs), ACTIVATIONS[activation]()]
    module = torch.nn.Sequential(*layers[:-1]).double()
    module.load_state_dict({name: torch.tensor(array) for name, array in network.unpack(weights).items()})
    return module


def assert_close(named, tensors, tolerance=1e-4):
    """`named` is from `Network.unpack`; `tensors` are in the same order."""
    for (name, array), tensor in zip(named.items(), tensors, strict=True):
        expected = tensor.detach().numpy()
        np.testing.assert_allclose(array, expected, atol=tolerance * max(np.abs(expected).max(), 0.1), err_msg=name)
