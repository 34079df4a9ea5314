"""Calling a module for many runs at once gives what plain torch gives, and the same bits in any company."""

import numpy as np
import probe_modules
import pytest
import torch
from gymnasium import spaces

from reinforce.compiled.streams import Purpose
from reinforce.config.settings import UserModule
from reinforce.errors import RunFailure
from reinforce.policies import batching
from reinforce.policies.module import ModuleNetwork

SPACE = spaces.Box(-2, 2, (4,))


def network_of(name, runs, **kwargs):
    network = ModuleNetwork(UserModule("policy.module", f"probe_modules.{name}", kwargs), SPACE, 3, reserved=1)
    return network, network.init(np.arange(runs), Purpose.POLICY)


def rows(count, width=4):
    return np.random.default_rng(width).normal(size=(count, width)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "at_once"),
    [
        *((name, True) for name in ("plain", "InPlace", "repeated", "Squeezing")),
        *((name, False) for name in ("Branching", "Unruly", "Listed")),
    ],
)
def test_outputs_and_gradients_are_those_of_plain_torch(name, at_once):
    network, weights = network_of(name, 4)
    offsets = np.array([0, 70, 70, 71, 700])
    inputs, errors = rows(700), rows(700, 3)
    outputs, gradient = network.forward(weights, inputs, offsets), network.backward(weights, inputs, offsets, errors)
    acted = network.actor(weights)(inputs[[0, 70, 71]], np.array([0, 2, 3]), np.zeros((4, 0), np.float32))
    assert network.acts_at_once == at_once
    assert np.array_equal(inputs, rows(700))
    np.testing.assert_allclose(acted, outputs[[0, 70, 71]], atol=1e-5)
    for run in (0, 2, 3):
        module, own = getattr(probe_modules, name)(4, 3), slice(*offsets[run : run + 2])
        for key, array in network.unpack(weights[run]).items():
            module.get_parameter(key).data = torch.tensor(array)
        expected = module(torch.tensor(inputs[own])).reshape(-1, 3)
        expected.backward(torch.tensor(errors[own]))
        np.testing.assert_allclose(outputs[own], expected.detach(), atol=1e-5)
        for array, parameter in zip(network.unpack(gradient[run]).values(), module.parameters(), strict=True):
            np.testing.assert_allclose(array, parameter.grad, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "kwargs"), [("plain", {}), ("Gated", {"width": 8}), ("Gated", {"width": 33}), ("Lstm", {"width": 5})]
)
def test_a_run_acts_with_the_same_bits_in_any_company(name, kwargs):
    """torch's sigmoid rounds differently in the last few numbers of a tensor, so these widths matter."""
    network, weights = network_of(name, 70, **kwargs)
    actor, random = network.actor(weights), np.random.default_rng(0)
    for _ in range(5):
        inputs, memory = (random.normal(size=(70, width)).astype(np.float32) for width in (4, network.memory_size))
        expected = actor(inputs, np.arange(70), memory.copy())
        runs = np.arange(70)
        for count in (64, 40, 17, 16, 5, 4, 3, 1):
            runs = np.sort(random.choice(runs, count, replace=False))
            assert np.array_equal(actor(inputs[runs], runs, memory.copy()), expected[runs])
        for run in range(0, 70, 2):
            assert np.array_equal(actor(inputs[[run]], np.array([run]), memory.copy()), expected[[run]])


@pytest.mark.parametrize("spoiled", ["a small block", "a place in any block"])
def test_a_block_that_rounds_differently_is_not_used(spoiled, monkeypatch):
    replay = batching.Recording.replay

    def rounding_differently(block):
        replay(block)
        if block.size == 4 or spoiled == "a place in any block":
            block.outputs[0][-1] = np.nextafter(block.outputs[0][-1], np.float32(9))

    monkeypatch.setattr(batching.Recording, "replay", rounding_differently)
    network, weights = network_of("plain", 16)
    actor, memory = network.actor(weights), np.zeros((16, 0), np.float32)
    assert np.array_equal(actor(rows(4), np.arange(4), memory), actor(rows(16), np.arange(16), memory)[:4])
    assert network.acts_at_once == (spoiled == "a small block")


def test_torchs_cells_act_at_once_unless_the_module_is_large_or_declines():
    assert network_of("Gru", 1)[0].acts_at_once and network_of("Lstm", 1)[0].acts_at_once
    assert not network_of("Gru", 1, batched=False)[0].acts_at_once
    assert not network_of("Gru", 1, units=160)[0].acts_at_once


def test_a_failure_among_others_names_its_run():
    network, weights = network_of("Lookup", 5)
    inputs = rows(5)
    inputs[3, 0] = 5000
    with pytest.raises(RunFailure, match="index out of range") as caught:
        network.actor(weights)(inputs, np.arange(5), np.zeros((5, 0), np.float32))
    assert caught.value.run == 3 and network.acts_at_once
