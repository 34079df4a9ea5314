"""The user's own nn.Module as the policy."""

import numpy as np
import pytest
import torch
from engine_support import trained
from running import population, train

from reinforce.errors import InputError, UserCodeError


def module(name, **flat):
    return {"policy": "module", "policy.module": f"probe_modules.{name}", "episodes": 5} | flat


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1"])
def test_it_trains_as_the_compiled_network_of_the_same_shape(env_id):
    flat = {"env.id": env_id, "env.max_steps": 30, "env.compiled": False, "episodes": 5, "baseline": "value"}
    (built_in, state), (own, own_state) = population(flat, [0, 1]), population(module("plain") | flat, [0, 1])
    own_state |= own.policy.restore(built_in.policy.export(state))
    expected, got = built_in.policy.export(built_in.advance(state)), own.policy.export(own.advance(own_state))
    for name in expected:
        np.testing.assert_allclose(got[name], expected[name], atol=1e-4, err_msg=name)


def test_only_used_parameters_learn_and_torchs_generator_is_left_alone():
    generator = torch.get_rng_state()
    trainer, state = population(module("Gated"), [0, 1])
    before, after = trainer.policy.export(state), trainer.policy.export(trainer.advance(state))
    unchanged = {name for name in before if "network" in name and np.array_equal(before[name], after[name])}
    assert unchanged == {"policy.network.gain", "policy.network.unused"}
    assert not np.array_equal(*before["policy.network.body.weight"])
    assert torch.equal(generator, torch.get_rng_state())


def test_it_is_saved_and_evaluated():
    results = train("policy=module", "policy.module=probe_modules.plain", "episodes=100", "env.max_steps=50")
    assert results.evaluate(10, greedy=True)["score"] > 40  # a random policy scores 22


@pytest.mark.parametrize(
    ("flat", "complaint"),
    [
        (module("missing"), "cannot be imported"),
        (module("too_wide"), r"it gave \[2, 3\]"),
        (module("wrong_inputs"), "shapes cannot be multiplied"),
        (module("empty"), "parameters to learn"),
        (module("Noisy"), "two outputs for one input"),
        (module("plain") | {"policy.kwargs": {"depth": 2}}, "must accept"),
        (module("plain", device="abacus"), "device=abacus cannot be used"),
    ],
)
def test_an_unfit_module_is_refused(flat, complaint):
    with pytest.raises(InputError, match=complaint):
        population(flat, [0])


def test_a_failure_in_training_names_the_seed():
    with pytest.raises(UserCodeError, match="the module broke") as caught:
        trained(module("Fragile"), seeds=[41])
    assert caught.value.seed == 41
