"""Users' own environments get what the worked problems have. The examples are those of the manual."""

import re
import shlex
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from running import TESTS, train

from reinforce.envs.dynamics import CompiledEnv
from reinforce.errors import InputError

PAGE = (TESTS.parent / "docs" / "own-problems.md").read_text()


@pytest.fixture
def example(project, monkeypatch):
    """Trains the manual's command for this module."""
    monkeypatch.syspath_prepend(project)
    monkeypatch.setattr("reinforce.training.random_policy._RANDOM_STEPS", 200)
    for code, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", PAGE, re.DOTALL):
        (project / name).write_text(code)
    return lambda module, *more: train(*shlex.split(re.search(rf"reinforce train (env={module}:.*)", PAGE)[1]), *more)


def test_self_play_finds_a_mixed_equilibrium_and_measures_it(example):
    results = example("pennies")
    summary = results.to_json()
    (run,) = summary["runs"]
    assert not summary["compiled"]
    assert run["score"] == run["measures"]["exploitability"] < 0.12  # uniform play has 0.25
    assert run["measures"]["heads"] == pytest.approx(0.4, abs=0.06)
    assert results.curves["exploitability"].notna().all()


@pytest.mark.parametrize("measures", [{"heads": "minimum"}, {"return": "max"}, {"a@b": "max"}])
def test_a_measure_with_a_bad_direction_or_name_is_refused(example, measures, monkeypatch, project):
    monkeypatch.setattr("pennies.Pennies.measures", measures)
    with pytest.raises(InputError, match="has the measure"):
        example("pennies", "sweep.objective=final")
    assert not (project / "outputs").exists()


def test_a_scorer_learns_the_weights_of_features(example):
    results = example("offers")
    worth, price = results.policy().arrays["policy.network.0.weight"].ravel()
    assert not results.to_json()["compiled"]
    assert worth > 3 and price / worth == pytest.approx(-1, abs=0.25)


def test_an_influence_matrix_speeds_up_learning(example):
    factored = example("lamps").best["score"]
    plain = train("env=lamps:Lamps-v0", "policy=linear", "baseline=mean", "lr=0.1", "episodes=200").best["score"]
    assert factored > 47 and plain < 45  # of 50


@pytest.mark.parametrize("influence", [np.eye(3), np.full((100, 50), 0.5), np.ones(100), np.ones((100, 0)), "all"])
def test_a_bad_influence_matrix_is_refused(example, influence, monkeypatch):
    monkeypatch.setattr("lamps.Lamps.influence", influence)
    with pytest.raises(InputError, match="influence"):
        example("lamps")


@pytest.mark.parametrize("compiled", [True, False])
def test_dynamics_written_once_learn_on_both_paths(example, compiled):
    summary = example("ridge", f"env.compiled={compiled}").to_json()
    assert summary["compiled"] == compiled
    assert summary["score"] > 90 > 2 * summary["random_score"]


class Echo(NamedTuple):
    size: int

    def new_state(self):
        return np.zeros(self.size)

    def reset(self, state, stream):
        pass

    def observe(self, state, observation, mask):
        for i in range(self.size):
            observation[i] = state[i]
        return 0

    def step(self, state, action, terms, stream):
        for i in range(self.size):
            state[i] = action[i]
        return 0.0, False


def test_compiled_rules_get_nested_actions_as_numbers_within_bounds():
    pair = gym.spaces.Tuple([gym.spaces.Discrete(3, start=5), gym.spaces.Box(-1, 1, (2,))])
    env = CompiledEnv(Echo(5), gym.spaces.Box(-9, 9, (5,)), gym.spaces.Dict(a=pair, b=gym.spaces.MultiDiscrete([2, 4])))
    env.reset(seed=0)
    assert env.step({"b": np.array([1, 3]), "a": (6, [0.5, 7])})[0].tolist() == [6, 0.5, 1, 1, 3]
    with pytest.raises(ValueError, match="is not in"):
        env.step({"b": np.array([1, 4]), "a": (6, [0, 0])})
