"""The compiled networks and distributions against torch's autograd."""

import numpy as np
import pytest
import scipy.stats
import torch
from engine_support import assert_close, collect, sequential
from probe_envs import SPACES, AnySpace, Masked, env_id
from running import population
from torch import distributions

from reinforce.compiled.streams import Purpose
from reinforce.envs.spaces import BERNOULLI, CATEGORICAL
from reinforce.policies.network import Mlp
from reinforce.policies.normalization import AdvantageNormalizer, ObservationNormalizer
from reinforce.rollouts.acting import act
from reinforce.state import Layout

OFFSETS = np.array([0, 1, 1, 8, 75])  # one row, none, less than a tile, and more than two


@pytest.mark.parametrize("activation", ["relu", "tanh", "leaky_relu"])
@pytest.mark.parametrize(
    "sizes", [(1, 1), (5, 19), (4, 64, 2), (3, 17, 9), (33, 1, 8), (7, 33, 15, 40, 3), (2, 50, 256, 1)], ids=str
)
@pytest.mark.parametrize("copies", [1, 3])
def test_networks_match_autograd(sizes, activation, copies):
    network, random = Mlp(sizes, activation, reserved=3, copies=copies), np.random.default_rng(0)
    weights = network.init(np.arange(4), Purpose.POLICY)
    inputs, errors = (3 * random.standard_normal((75, copies * n), np.float32) for n in (sizes[0], sizes[-1]))
    outputs, input_gradient = network.forward(weights, inputs, OFFSETS), np.empty((75 * copies, sizes[0]), np.float32)
    gradient = network.backward(weights, inputs, OFFSETS, errors, input_gradient)
    for run in (0, 2, 3):
        rows, module = slice(*OFFSETS[run : run + 2]), sequential(network, weights[run], activation)
        x = torch.tensor(inputs[rows], dtype=torch.float64, requires_grad=True)
        expected = module(x.reshape(len(x), copies, -1)).flatten(1)
        expected.backward(torch.tensor(errors[rows]))
        assert_close({"outputs": outputs[rows], "inputs": input_gradient.reshape(75, -1)[rows]}, [expected, x.grad])
        assert_close(network.unpack(gradient[run]), [parameter.grad for parameter in module.parameters()])
        padding = gradient[run].copy()
        network.pack({name: 0 * array for name, array in network.unpack(padding).items()}, padding)
        assert not padding.any()


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("sizes", [(4, 40, 256, 2), (3, 70, 96, 33)], ids=str)
def test_a_rows_outputs_have_the_same_bits_among_any_other_rows(sizes, activation):
    network = Mlp(sizes, activation)
    weights = network.init(np.arange(1), Purpose.POLICY)
    inputs = np.random.default_rng(0).standard_normal((15, sizes[0]), np.float32)  # a block of each height
    alone = [network.forward(weights, row[None], np.array([0, 1]))[0] for row in inputs]
    np.testing.assert_array_equal(network.forward(weights, inputs, np.array([0, 15])), alone)


def test_a_diverged_run_leaves_nothing_behind_for_the_next():
    network, offsets = Mlp((3, 17, 40, 2)), np.array([0, 9, 18])
    weights = network.init(np.arange(2), Purpose.POLICY)
    inputs, errors = np.ones((18, 3), np.float32), np.ones((18, 2), np.float32)
    expected = network.backward(weights, inputs, offsets, errors)[1].copy()
    weights[0] = np.nan
    np.testing.assert_array_equal(network.backward(weights, inputs, offsets, errors)[1], expected)


def test_initial_weights_are_those_of_nn_linear_or_orthogonal():
    network = Mlp((100, 200, 2))
    for ours, theirs in zip(
        network.matrices(network.init(np.arange(1), Purpose.POLICY)[0])[0],
        torch.nn.Linear(100, 200).parameters(),
        strict=True,
    ):
        assert scipy.stats.ks_2samp(ours.ravel(), theirs.detach().ravel()).pvalue > 1e-6
    network = Mlp((5, 9, 2), init="orthogonal", head_gain=0.01)
    (hidden, _), (head, _) = network.matrices(network.init(np.arange(1), Purpose.POLICY)[0])
    np.testing.assert_allclose(hidden.T @ hidden, 2 * np.eye(5), atol=1e-5)
    np.testing.assert_allclose(head @ head.T, 1e-4 * np.eye(2), atol=1e-9)


def in_torch(factors, outputs, log_stds):
    for factor in factors:
        own = outputs[:, factor["first_output"] :][:, : factor["outputs"]]
        if factor["kind"] == CATEGORICAL:
            yield distributions.Categorical(logits=own)
        elif factor["kind"] == BERNOULLI:
            yield distributions.Bernoulli(logits=own[:, 0])
        else:
            yield distributions.Normal(own[:, 0], log_stds[factor["log_std_at"]].exp())


ACTIONS = {name: {"env.id": env_id(AnySpace), "env.kwargs": {"actions": name}} for name in SPACES} | {
    "masked": {"env.id": env_id(Masked)},
    "masked_dials": {"env.id": env_id(Masked), "env.kwargs": {"dials": True}},
    "saturated": {"policy.bias": [45, -45]},
}


@pytest.mark.parametrize("per_factor", [False, True])
@pytest.mark.parametrize("name", ACTIONS)
def test_distributions_match_autograd(name, per_factor):
    trainer, state = population(ACTIONS[name] | {"episodes_per_update": 3}, [0, 1])
    policy, played, random = trainer.policy, collect(trainer, state, 3), np.random.default_rng(0)
    credit = random.standard_normal((len(played.actions), len(policy.factors) if per_factor else 1), np.float32)
    bonus, steps = np.array([0.0, 0.7]), played.run_steps
    ours = policy.gradient(state, played.observations, played.outputs, played.actions, steps, credit, bonus)
    log_probabilities = policy.log_probability(state, played.outputs, played.actions, steps)
    for run in range(2):
        rows, module = slice(*steps[run : run + 2]), sequential(policy.network, state["policy"][run])
        log_stds = torch.tensor(policy.export(state)["policy.log_spread"][run], dtype=torch.float64, requires_grad=True)
        outputs = module(torch.tensor(played.observations[rows]).double())
        factors = list(
            in_torch(policy.factors, outputs.masked_fill(torch.tensor(played.outputs[rows]).isinf(), -1e4), log_stds)
        )
        actions = torch.tensor(played.actions[rows]).double().T
        log_pi = torch.stack([factor.log_prob(action) for factor, action in zip(factors, actions, strict=True)], dim=1)
        entropy = sum(factor.entropy().sum() for factor in factors)
        loss = -(torch.tensor(credit[rows]) * log_pi).sum() - bonus[run] * entropy
        (loss + 0 * log_stds.sum()).backward()

        figures = {"loss": ours.loss[run], "entropy": ours.entropy[run], "log π": log_probabilities[rows]}
        assert_close(figures, [loss, entropy, log_pi.sum(dim=1)])
        assert_close(policy.network.unpack(ours.gradient[run]), [parameter.grad for parameter in module.parameters()])
        np.testing.assert_allclose(ours.gradient[run, : len(log_stds)], log_stds.grad, atol=1e-4)


def test_actions_are_drawn_from_their_distribution_and_independently():
    trainer, state = population({"env.id": env_id(AnySpace)}, [0])
    factors, draws = trainer.policy.factors, 20_000
    outputs = np.tile(np.random.default_rng(0).standard_normal(trainer.task.outputs, np.float32), (draws, 1))
    actions, no_masks = np.empty((draws, len(factors)), np.float32), np.empty((1, 0), np.int8)
    scratch = np.empty(actions.shape), np.empty_like(outputs[0]), np.empty(draws, np.int8)
    runs, streams = np.zeros(draws, np.int64), np.ones((1, 1), np.uint64)
    act(factors, state["policy"], runs, outputs, outputs, no_masks, False, streams, actions, *scratch)
    expected = in_torch(factors, torch.tensor(outputs[:1]).double(), torch.tensor(state["policy"][0]))
    for drawn, factor in zip(actions.T, expected, strict=True):
        if isinstance(factor, distributions.Normal):
            test = scipy.stats.kstest(drawn, scipy.stats.norm(factor.loc.item(), factor.scale.item()).cdf)
        else:
            chances = factor.log_prob(factor.enumerate_support()).exp().ravel().numpy()
            test = scipy.stats.chisquare(np.bincount(drawn.astype(int)), chances * draws)
        assert test.pvalue > 1e-4
    np.testing.assert_allclose(np.corrcoef(actions.T), np.eye(len(factors)), atol=0.03)


@pytest.mark.parametrize("copies", [1, 2])
def test_observations_are_standardised_by_all_that_a_run_has_seen(copies):
    normalizer, random = ObservationNormalizer(6, copies), np.random.default_rng(0)
    state, seen = (
        Layout(normalizer.fields).new(4),
        random.normal(100 + np.arange(6), 1 + np.arange(6), (3, 75, 6)).astype(np.float32),
    )
    for batch in seen:
        normalizer.update(state, batch, OFFSETS)
    own = seen[:, 8:].reshape(-1, 6 // copies).astype(float)
    expected = (seen[0, 8:] - np.tile(own.mean(axis=0), copies)) / np.tile(own.std(axis=0), copies)
    np.testing.assert_allclose(normalizer.apply(state, seen[0], OFFSETS)[8:], expected, atol=1e-5)
    assert (state["observation.scale"][1] == 1).all()
    assert (normalizer.apply(state, 0 * seen[0], OFFSETS)[8:] == -5).all()


def test_advantages_are_scaled_by_earlier_updates_with_a_floor():
    normalizer, offsets = AdvantageNormalizer(), np.array([0, 2])
    state = Layout(normalizer.fields).new(1)
    scales = [normalizer.scale(state, np.array([[size], [-size]]), offsets).item() for size in (2.0, 3.0, 1000.0)]
    assert scales == pytest.approx([2, 2, 200])
