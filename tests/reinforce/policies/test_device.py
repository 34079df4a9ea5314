"""Training on a torch device. `cpu:0` takes every step that `cuda` does, with tensors that are copies of the state."""

import numpy as np
import pytest
import torch
from algorithm_support import DIALS
from running import population

from reinforce.arrays import select
from reinforce.errors import InputError
from reinforce.policies.device import Device

PPO = {"algorithm": "ppo", "algorithm.steps_per_update": 16, "algorithm.minibatch": 8, "algorithm.epochs": 2}
REAL = {"env.id": DIALS, "env.kwargs": {"varied": True}}
MODULE = {"policy": "module", "policy.module": "probe_modules.Gated"}
CNN = {"env.id": "picture_envs:Spot", "policy": "cnn", "policy.hidden": [8]}
CASES = {
    "module": MODULE | REAL | {"baseline": "value"},
    "module, sgd": MODULE | {"optimizer": "sgd", "lr": 1e-4},
    "module, ddpg": MODULE | REAL | {"algorithm": "ddpg", "algorithm.warmup": 0, "algorithm.tau": 0.5},
    "cnn": CNN | PPO | {"env.kwargs": {"order": "chw", "real": True}, "clip_norm": 0.1},
    "gru": PPO | REAL | {"policy": "gru", "policy.memory": 5, "loss": "own_losses:through_the_distribution"},
}


def outcome(flat):
    trainer, state = population({"episodes": 6, "policy.activation": "tanh"} | flat, [0, 1])
    return trainer.outcome(trainer.advance(trainer.advance(state, until=0.5)))


@pytest.mark.parametrize("case", CASES)
def test_a_device_trains_as_the_kernels_do(case):
    on_device, expected = outcome(CASES[case] | {"device": "cpu:0"}), outcome(CASES[case])
    assert on_device.keys() == expected.keys()
    for name in (name for name, array in expected.items() if array.dtype.kind == "f"):
        np.testing.assert_allclose(on_device[name], expected[name], rtol=2e-3, atol=1e-4, err_msg=name)


def test_a_run_on_a_device_trains_to_the_same_bits_alone_and_with_pauses():
    flat = CASES["cnn"] | {"device": "cpu:0", "episodes": 6}
    trainer, state = population(flat, [3, 7])
    among = select(trainer.advance(trainer.advance(state, seconds=0)), slice(1, 2))
    for name, array in trainer.advance(select(state, slice(1, 2))).items():
        np.testing.assert_array_equal(among[name], array, err_msg=name)


def test_weights_and_moments_do_not_go_to_the_device_for_each_step(monkeypatch):
    def uploads_and_steps(episodes):
        trainer, state = population(CASES["cnn"] | {"device": "cpu:0", "episodes": episodes}, [0])
        shapes, uploads, to_device = {state["policy"].shape, state["value"].shape}, [], torch.tensor

        def counting(data, **options):
            uploads.append(getattr(data, "shape", None) in shapes)
            return to_device(data, **options)

        with monkeypatch.context() as patch:
            patch.setattr(torch, "tensor", counting)
            steps = trainer.advance(state)["optimizer.policy.updates"]
        return sum(uploads), steps

    (few, few_steps), (many, many_steps) = uploads_and_steps(2), uploads_and_steps(20)
    assert (few_steps, many_steps) == (4, 40) and 0 < few == many


@pytest.mark.parametrize("case", CASES)
def test_no_operation_mixes_the_device_with_the_host(case, monkeypatch):
    """Like a GPU's, tensors on `meta` refuse NumPy and CPU operands. They hold no numbers, so ones come back."""
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: torch.ones(tensor.shape) if tensor.is_meta else tensor)
    monkeypatch.setattr(torch, "allclose", lambda *tensors, **tolerances: True)
    trainer, state = population(CASES[case] | {"device": "meta", "episodes": 2}, [0])
    end = trainer.advance(state)
    assert end["progress"] == 1 and (end["optimizer.policy.first_moment"] == 1).all()


def test_only_what_is_written_back_reaches_the_state():
    device, array = Device("cpu:0"), np.zeros((1, 3), np.float32)
    with device.holding():
        device.held(array).add_(1)
        device.write_back(array, columns=1)
        assert array.tolist() == [[1, 0, 0]]
    assert array.tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("flat", [MODULE, CNN, {"policy": "gru"}])
@pytest.mark.parametrize("name", ["cuda:99", "abacus"])
def test_a_device_that_is_not_there_is_refused(flat, name):
    with pytest.raises(InputError, match=f"device={name} cannot be used"):
        population(flat | {"device": name}, [0])
