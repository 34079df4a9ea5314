"""The user's own nn.Module as the policy."""

import numpy as np
import pytest
import torch
from engine_support import collect, trained
from gymnasium import spaces
from probe_envs import SPACES, AnySpace, Masked, env_id
from running import population, train

from reinforce.envs.observations import flattener
from reinforce.errors import ContractError, InputError, UserCodeError
from reinforce.policies.cell import unflatten
from reinforce.training.bookmarks import go_to, make_bookmark
from reinforce.training.evaluation import new_instances

PLAIN = "probe_modules.plain"


def module(name, **flat):
    return {"policy": "module", "policy.module": f"probe_modules.{name}", "episodes": 5} | flat


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_it_trains_as_the_compiled_network_of_the_same_shape(env, compiled):
    flat = {"env.id": env, "env.max_steps": 30, "env.compiled": compiled, "episodes": 5, "baseline": "value"}
    (built_in, state), (own, own_state) = population(flat, [0, 1]), population(module("plain") | flat, [0, 1])
    assert own.compiled == compiled and own.policy.network.acts_at_once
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


def test_what_it_draws_from_numpy_follows_the_seed():
    first, other, again = population(module("RandomFeatures"), [0, 1, 0])[1]["policy"][:, :32]
    assert np.array_equal(first, again) and not np.array_equal(first, other)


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
        (module("Centring"), "rows of a batch affect each other"),
        (module("Noisy"), "two outputs for one input"),
        (module("plain") | {"policy.kwargs": {"depth": 2}}, "must accept"),
        (module("Forgetful"), r"a memory of \[batch, 3\].* it gave \[2, 2\]"),
        (module("plain", baseline="value") | {"baseline.module": "probe_modules.too_wide"}, "baseline.module=.* gave"),
        (module("plain", baseline="value") | {"baseline.kwargs": {"width": 2}}, "baseline.module, which is not set"),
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


def assert_is_batch_of(tensors, space, samples):
    if isinstance(space, spaces.Dict | spaces.Tuple):
        assert type(tensors) is (dict if isinstance(space, spaces.Dict) else tuple)
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            assert_is_batch_of(tensors[key], space[key], [sample[key] for sample in samples])
        return
    is_choice = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    dtype = np.int64 if is_choice else np.float32 if space.dtype.kind == "f" else space.dtype
    np.testing.assert_array_equal(tensors.numpy(), np.array(samples, dtype), strict=True)


@pytest.mark.parametrize("name", SPACES)
def test_rows_turn_back_into_observations_of_their_own_shape_and_type(name):
    space = SPACES[name]
    samples = [space.sample() for _ in range(5)]
    rows = torch.tensor(np.array([flattener(space)(sample) for sample in samples]))
    assert_is_batch_of(unflatten(space, rows), space, samples)


@pytest.mark.parametrize("algorithm", [{"baseline": "value"}, {"algorithm": "ppo", "algorithm.steps_per_update": 8}])
def test_bytes_stay_bytes_for_the_module_and_for_its_critic(algorithm):
    pictures = {"env.id": env_id(AnySpace), "env.kwargs": {"observations": "bytes"}, "normalize_observations": True}
    trainer, state = population(module("Pixels") | pictures | algorithm, [0, 1])
    episodes = collect(trainer, state, 2)
    assert episodes.observations.dtype == episodes.final_observations.dtype == np.uint8
    assert episodes.observations.max() > 200
    after = trainer.advance(state)
    assert after["value"].shape[1] < 64  # the module with one output, and not an MLP
    assert not after["diverged"].any() and not np.array_equal(after["value"], state["value"])


def test_fractions_in_a_space_of_bytes_are_refused():
    flatten = flattener(SPACES["bytes"], np.uint8)
    assert flatten([[0, 1], [2, 255.0]]).tolist() == [0, 1, 2, 255]
    for wrong in (0.5, 256, -1, np.nan):
        with pytest.raises(ContractError, match="holds bytes"):
            flatten(np.full((2, 2), wrong))


def test_real_observations_are_still_standardised_in_their_own_shape():
    trainer, state = population(module("Shaped", normalize_observations=True) | {"env.id": env_id(Masked)}, [0])
    assert trainer.advance(state)["observation.mean"].shape == (1, 15)


@pytest.mark.parametrize(
    ("key", "field", "flat"),
    [
        ("baseline.module", "value", {"baseline": "value"}),
        ("algorithm.critic_module", "value", {"algorithm": "ppo", "algorithm.steps_per_update": 50}),
        ("algorithm.critic_module", "critic", {"algorithm": "ddpg", "algorithm.warmup": 60}),
    ],
)
def test_a_module_learns_as_the_compiled_critic_of_the_same_shape(key, field, flat):
    flat = flat | {"env.id": "Pendulum-v1", "env.max_steps": 20, "episodes": 4, "algorithm.critic_hidden": [64]}
    (built_in, state), (own, own_state) = (population(flat | extra, [0, 1]) for extra in ({}, {key: PLAIN}))
    theirs, ours = (critic_of(trainer.algorithm) for trainer in (built_in, own))
    for name in {field, f"target.{field}"} & state.keys():
        for source, target in zip(state[name], own_state[name], strict=True):
            ours.pack(theirs.unpack(source), target)
    expected, got = built_in.advance(state), own.advance(own_state)
    assert np.abs(expected["policy"] - state["policy"]).max() > 1e-3
    np.testing.assert_allclose(got["policy"], expected["policy"], atol=1e-4)
    for name, array in theirs.unpack(expected[field][1]).items():
        np.testing.assert_allclose(ours.unpack(got[field][1])[name], array, atol=1e-4)


def critic_of(algorithm):
    critic = algorithm.critic if hasattr(algorithm, "critic") else algorithm.baseline._value
    return getattr(critic, "network", critic)


def test_a_run_that_reads_bytes_goes_on_in_a_new_instance():
    trainer, state = population(
        module("Pixels") | {"env.id": env_id(AnySpace), "env.kwargs": {"observations": "bytes"}}, [0]
    )
    with new_instances(trainer.task, [0, 0]) as (own, new):
        trainer.advance(state, instances=[own])
        assert go_to(make_bookmark(own, None), new, 5, None)
