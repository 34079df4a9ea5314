import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch
from engine_support import assert_close, collect, sequential
from running import population, train

from reinforce.arrays import join, select
from reinforce.envs.problems.search_bandit import SearchBanditEnv
from reinforce.errors import InputError


class Knobs(gym.Env):
    """Two steps of two choices. The first sets the next state, so it can affect every term; the second only two."""

    observation_space = gym.spaces.Discrete(3)
    action_space = gym.spaces.MultiDiscrete([2, 2])

    def __init__(self, influence):
        self.influence = influence

    @staticmethod
    def terms(state, first, second):
        return np.array([(1 + 2 * state) * first + 3 * state, 5 - 2 * second, 4 * first * second], float)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        terms, ended = self.terms(self.state, *action), self.state > 0
        self.state = 1 + action[0]
        return self.state, terms.sum(), ended, False, {"reward_terms": terms}


gym.register("Knobs-v0", Knobs, max_episode_steps=2)
TRUE_INFLUENCE = [[1, 1, 1], [0, 1, 1]]
CHOICES = list(itertools.product(range(2), repeat=2))


def dials(influence, **flat):
    table = {"env.id": "Knobs-v0", "env.kwargs": {"influence": influence}, "policy": "linear", "optimizer": "sgd"}
    return population(table | {"baseline": "factored", "episodes": 20, "lr": 0.01} | flat, [1])


def updates(influence, **flat):
    """Each trajectory's probability and SGD step at rate 1, after some training; and the exact gradient."""
    trainer, state = dials(influence, **flat)
    state = trainer.advance(state, until=0.5)
    table = sequential(trainer.policy.network, state["policy"][0])
    policy = table(torch.eye(3).double()).reshape(3, 2, 2).softmax(dim=2)
    copies = join([select(state, np.zeros(16, int))]) | {"lr": np.ones(16)}
    episodes, chances, value = collect(trainer, copies, 1), [], 0
    for run, actions in enumerate(itertools.product(CHOICES, repeat=2)):
        rows, states = slice(2 * run, 2 * run + 2), [0, 1 + actions[0][0]]
        episodes.observations[rows], episodes.actions[rows] = np.eye(3)[states], actions
        episodes.terms[rows] = [Knobs.terms(s, *action) for s, action in zip(states, actions, strict=True)]
        chance = torch.stack([policy[s, 0, a] * policy[s, 1, b] for s, (a, b) in zip(states, actions, strict=True)])
        value = value + chance.prod() * (episodes.terms[rows].sum(axis=1) @ [1, flat["gamma"]])
        chances.append(chance.prod().item())
    episodes.outputs[:] = trainer.policy.outputs(copies, episodes.observations, episodes.run_steps)
    trainer.algorithm.update(copies, episodes)
    exact = torch.autograd.grad(value, list(table.parameters()))
    return trainer.policy.network, np.array(chances), copies["policy"] - state["policy"], exact


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize(
    ("estimator", "gamma"), [("to_go", 1.0), *itertools.product(["trajectory", "discounted"], [1.0, 0.5])]
)
def test_the_expected_update_is_the_exact_gradient(estimator, gamma, centered):
    flat = {"estimator": estimator, "gamma": gamma, "baseline.centered": centered}
    network, chances, steps, exact = updates(TRUE_INFLUENCE, **flat)
    assert_close(network.unpack(chances @ steps), exact, 1e-5)


@pytest.mark.parametrize("influence", [[[1, 1, 1], [0, 1, 0]], [[1, 0, 1], [0, 1, 1]]], ids=["direct", "through state"])
def test_leaving_out_a_real_influence_biases_it(influence):
    network, chances, steps, exact = updates(influence, gamma=1.0)
    with pytest.raises(AssertionError):
        assert_close(network.unpack(chances @ steps), exact, 1e-3)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize(("centered", "plain"), [(False, "none"), (True, "mean")])
def test_a_matrix_of_ones_is_plain_reinforce(centered, plain, normalized):
    def weights(influence, **flat):
        trainer, state = dials(influence, gamma=0.5, normalize_advantages=normalized, **flat)
        return trainer.advance(state)["policy"]

    expected, factored = weights([], baseline=plain), {"baseline.centered": centered}
    np.testing.assert_array_equal(weights([[1, 1, 1]] * 2, **factored), expected)
    assert not np.allclose(weights(TRUE_INFLUENCE, **factored), expected)


def test_the_bandit_costs_the_distance_term_by_term():
    env = SearchBanditEnv(dimensions=3)
    env.reset(seed=0)
    _, reward, terminated, _, info = env.step(env.center + np.array([1, -2, 0.5]))
    assert terminated and reward == pytest.approx(-3.5)
    assert info["reward_terms"] == pytest.approx([-1, -2, -0.5])


def test_a_policy_on_the_centre_earns_the_mean_of_a_folded_normal():
    bias = {"policy.bias": SearchBanditEnv().center.tolist(), "policy.spread": 1, "policy.init": "zeros"}
    trainer, state = population(
        {"env.id": "reinforce/SearchBandit-v0", "policy": "linear", "episodes_per_update": 200} | bias, [0]
    )
    assert collect(trainer, state, 200).returns().mean() == pytest.approx(-1000 * (2 / np.pi) ** 0.5, abs=5)


def test_compiled_terms_must_match_the_matrix(monkeypatch):
    monkeypatch.setattr("scipy.sparse.eye_array", lambda size: np.eye(size, size - 1))
    with pytest.raises(InputError, match="3 columns for 4 reward terms"):
        train("experiment=factored", "env.kwargs.dimensions=4")


@pytest.mark.parametrize("compiled", [True, False])
def test_the_factored_baseline_ends_far_closer_than_the_mean_at_any_rate(compiled):
    small = "experiment=factored", "env.kwargs.dimensions=300", "episodes=500", "seeds=1"
    factored = train(*small, "lr=0.06", f"env.compiled={compiled}").best["score"]
    plain = train(*small, "baseline=mean", "lr=0.001,0.003,0.01,0.03,0.1").trials["score"].min()
    assert factored < plain / 10
