"""policy=cnn, against plain torch."""

import numpy as np
import pytest
import torch
from engine_support import ACTIVATIONS, assert_close, collect
from gymnasium import spaces
from running import population

from reinforce.arrays import select
from reinforce.config.settings import Settings
from reinforce.envs.inspection import inspect
from reinforce.errors import InputError
from reinforce.policies import cnn
from reinforce.policies.pictures import Picture
from reinforce.training.random_policy import random_returns
from reinforce.training.trainer import Run, Trainer

SPOT = {"env.id": "picture_envs:Spot", "policy": "cnn", "policy.hidden": [16], "episodes": 6}
PPO = {"algorithm": "ppo", "algorithm.steps_per_update": 24, "algorithm.minibatch": 10, "algorithm.epochs": 2}


def in_plain_torch(named, pictures, strides, activation):
    """The outputs for [rows, channels, height, width], and the parameters."""
    parameters = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in named.values()]
    layers, activate = list(zip(parameters[::2], parameters[1::2], strict=True)), ACTIVATIONS[activation]()
    x = torch.tensor(pictures, dtype=torch.float64)
    for layer, stride in zip(layers, strides, strict=False):
        x = activate(torch.conv2d(x, *layer, stride))
    x = x.permute(0, 2, 3, 1).flatten(1)
    for layer in layers[len(strides) : -1]:
        x = activate(torch.nn.functional.linear(x, *layer))
    return torch.nn.functional.linear(x, *layers[-1]), parameters


@pytest.mark.parametrize("small_memory", [False, True])
@pytest.mark.parametrize(
    ("space", "to_torchs_order", "convolutions", "activation"),
    [
        (spaces.Box(0, 1, (10, 10, 4), bool), "nhwc->nchw", [(16, 3, 1)], "relu"),
        (spaces.MultiBinary((2, 9, 12)), "nchw->nchw", [(37, 4, 2), (5, 2, 1)], "tanh"),
        (spaces.Box(0, 255, (3, 17, 14), np.uint8), "nchw->nchw", [(5, 4, 3), (33, 3, 1), (2, 1, 1)], "tanh"),
        (spaces.Box(-1, 1, (13, 12, 1)), "nhwc->nchw", [(32, 4, 2), (7, 3, 2)], "leaky_relu"),
    ],
)
def test_outputs_and_gradients_are_autograds(
    space, to_torchs_order, convolutions, activation, small_memory, monkeypatch
):
    if small_memory:  # several tiles a run, and values that must be computed again
        monkeypatch.setattr(cnn, "_MOST_TILE_ROWS", 4)
        monkeypatch.setattr(cnn, "_BLOCK_NUMBERS", 2000)
        monkeypatch.setattr(cnn, "_KEPT_NUMBERS", 12_000)
    network = cnn.Cnn(space, Picture.of(space, "auto", convolutions), [9, 3], activation, "uniform", reserved=2)
    weights, offsets = network.init(np.arange(3), 1), np.array([0, 9, 9, 15])
    space.seed(0)
    observations = np.array([space.sample() for _ in range(15)])
    rows, errors = observations.reshape(15, -1), np.random.default_rng(0).normal(size=(15, 3)).astype(np.float32)
    pictures = np.einsum(to_torchs_order, observations) / (255 if space.dtype == np.uint8 else 1)

    outputs = network.forward(weights, rows, offsets)
    gradient = network.backward(weights, rows, offsets, errors).copy()
    for run in (0, 2):
        own = slice(*offsets[run : run + 2])
        strides = [stride for _, _, stride in convolutions]
        expected, parameters = in_plain_torch(network.unpack(weights[run]), pictures[own], strides, activation)
        np.testing.assert_allclose(outputs[own], expected.detach(), atol=1e-5)
        assert_close(
            network.unpack(gradient[run]), torch.autograd.grad(expected, parameters, torch.tensor(errors[own]))
        )
    np.testing.assert_array_equal(network.backward(weights, rows, offsets, errors), gradient)  # with nothing kept
    acted = network.actor(weights)(rows[[3, 12]], np.array([0, 2]), np.zeros((3, 0)))
    np.testing.assert_allclose(acted, outputs[[3, 12]], atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "channels", "size"),
    [
        ((210, 160, 3), "auto", (210, 160, 3)),
        ((4, 84, 80), "auto", (84, 80, 4)),
        ((10, 10, 10), "auto", (10, 10, 10)),
        ((84, 80), "auto", (84, 80, 1)),
        ((4, 96, 90, 3), "auto", (96, 90, 12)),
        ((4, 3, 96, 90), "auto", (96, 90, 12)),
        ((8, 8, 111), "auto", (8, 8, 111)),
        ((17, 9, 9), "auto", (9, 9, 17)),
        ((6, 7, 12), "last", (6, 7, 12)),
        ((17, 8, 9), "first", (8, 9, 17)),
    ],
)
def test_the_channels_are_found(shape, channels, size):
    assert Picture.of(spaces.Box(0, 1, shape), channels, None).size == size


@pytest.mark.parametrize("algorithm", [{"baseline": "value"}, PPO])
def test_either_order_of_channels_trains_to_the_same_bits_alone_and_among_others(algorithm):
    last, first = (Settings.of(SPOT | algorithm | {"env.kwargs": {"order": order}}) for order in ("hwc", "chw"))
    trainer = Trainer(last)
    alone = trainer.advance(trainer.start([Run(last, 7)]))
    trainer = Trainer(first)
    among = trainer.advance(trainer.advance(trainer.start([Run(first, 1), Run(first, 7)]), until=0.5))
    for name, array in select(among, slice(1, 2)).items():
        np.testing.assert_array_equal(array, alone[name], err_msg=name)


@pytest.mark.parametrize(("dtype", "kept_as"), [("uint8", np.uint8), ("bool", np.uint8), ("float32", np.float32)])
def test_bytes_stay_bytes(dtype, kept_as):
    trainer, state = population(SPOT | {"env.kwargs": {"dtype": dtype}, "normalize_observations": True}, [0])
    observations = collect(trainer, state, 1).observations
    assert observations.dtype == trainer.policy.normalizer.apply(state, observations, np.array([0, 8])).dtype == kept_as


def test_the_random_policy_plays_pictures_as_it_does_for_an_mlp():
    with_cnn, with_mlp = (Settings.of(SPOT | {"policy": policy}) for policy in ("cnn", "mlp"))
    returns = [np.concatenate(list(random_returns(inspect(each.env), each))) for each in (with_cnn, with_mlp)]
    assert returns[0].tolist() == returns[1].tolist() and returns[0].std() > 0


@pytest.mark.parametrize(
    ("flat", "message"),
    [
        ({"env.id": "CartPole-v1"}, "needs pictures"),
        ({"policy.convolutions": [[8, 3, 2], [8, 3, 1]]}, "a kernel of 3 does not fit the 2 by 3"),
        ({"policy.convolutions": [8, 3, 2]}, r"\[channels,kernel,stride\]"),
        ({"policy.init": "zeros", "policy.hidden": []}, "without a gradient"),
    ],
)
def test_what_cannot_work_is_refused(flat, message):
    with pytest.raises(InputError, match=message):
        Trainer(Settings.of(SPOT | flat))
