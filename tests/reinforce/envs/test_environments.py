"""Environments as users really write them."""

import gymnasium as gym
import numpy as np
import pytest
from engine_support import collect, trained
from probe_envs import (
    SPACES,
    Aliasing,
    AnySpace,
    CompiledFaulty,
    Counted,
    Faulty,
    Masked,
    RewardForms,
    Steady,
    Worded,
    env_id,
)
from running import population, train

from reinforce.config.settings import Settings
from reinforce.envs.inspection import inspect
from reinforce.errors import InputError, UserCodeError
from reinforce.training.random_policy import random_returns


def probe(kind, **kwargs):
    return {"env.id": env_id(kind), "env.kwargs": kwargs, "episodes": 6}


def exercise(flat):
    """Training, greedy evaluation and random play. The probes assert that each action is legal."""
    trainer, state = population(flat | {"lr": 0.3, "policy.spread": 3, "normalize_observations": True}, [0, 1])
    state = trainer.advance(state)
    assert np.isfinite(state["policy"]).all() and (state["progress"] == 1).all()
    assert np.isfinite(trainer.outcome(state, evaluation_episodes=2)["score.evaluation"]).all()
    return trainer


def random_episodes(trainer):
    """They stop at the first that fails."""
    return len(list(random_returns(trainer.task, Settings.of({"episodes": 10}))))


@pytest.mark.parametrize("name", SPACES)
def test_every_action_lies_in_an_unusual_space(name):
    trainer = exercise(probe(AnySpace, observations=name, actions=name))
    assert random_episodes(trainer) == 10


@pytest.mark.parametrize("flat", [probe(Masked), probe(Masked, dials=True), probe(Masked) | {"policy": "scorer"}])
def test_no_masked_action_is_taken(flat):
    assert random_episodes(exercise(flat)) == 10


def test_a_three_step_episode_is_logged_as_three_steps():
    _, returns, lengths = trained(probe(Steady) | {"episodes_per_update": 4}, seeds=[0, 1])
    assert returns.tolist() == lengths.tolist() == [3] * 6


@pytest.mark.parametrize(("length", "terminated"), [(4, True), (5, True), (6, False)])
def test_a_time_limit_is_no_ending(length, terminated):
    played = collect(*population(probe(Steady, length=length) | {"env.max_steps": 5}, [0]), 1)
    assert (len(played.rewards), played.terminated.item()) == (min(length, 5), terminated)


@pytest.mark.parametrize("compiled", [True, False])
def test_starts_differ_between_episodes_and_repeat_with_the_seed(compiled):
    played = collect(*population({"env.compiled": compiled, "episodes_per_update": 5}, [3, 3, 4]), 5)
    starts = played.observations[played.episode_steps[:-1], 0].reshape(3, 5)
    assert (starts[0] == starts[1]).all()
    assert len(set(starts[1:].ravel())) == 10


def test_arrays_that_an_environment_reuses_change_nothing():
    careful, careless = (trained(probe(Aliasing, reuse=reuse), seeds=[0, 1])[0] for reuse in (False, True))
    np.testing.assert_array_equal(careful["policy"], careless["policy"])


@pytest.mark.parametrize("form", ["int", "bool", "float32", "scalar_array", "array", "list"])
def test_any_one_number_is_a_reward(form):
    plain, other = (trained(probe(RewardForms, form=name))[0]["policy"] for name in ("float", form))
    np.testing.assert_array_equal(plain, other)


@pytest.mark.parametrize(("form", "complaint"), [("pair", "reward of 2 numbers"), ("none", "the reward None")])
def test_other_rewards_are_refused(form, complaint):
    with pytest.raises(InputError, match=complaint):
        trained(probe(RewardForms, form=form))


@pytest.mark.parametrize(
    ("fault", "at", "complaint"),
    [
        ("raises", 0, "the simulator broke"),
        ("raises", 2, "the simulator broke"),
        ("long", 1, "returned 3 numbers"),
        ("reward", 1, "reward that is not finite"),
        ("observation", 0, "observation that is not finite"),
        ("observation", 2, "observation that is not finite"),
        ("observation", 3, "observation that is not finite"),
        ("mask", 1, "allows no action"),
        ("late_mask", 3, "none from `reset`"),
    ],
)
def test_an_environments_fault_is_named_with_the_seed_that_meets_it(fault, at, complaint):
    flat = probe(Faulty, fault=fault, at=at) | {"episodes": 1}
    with pytest.raises(UserCodeError, match=f"(?s)The environment probe_envs:Faulty-v0 .*{complaint}") as caught:
        trained(flat, seeds=range(100, 140))
    with pytest.raises(UserCodeError):
        trained(flat, seeds=[caught.value.seed])


@pytest.mark.parametrize(("fault", "complaint"), [(0, "an observation that"), (1, "a reward that"), (2, "allows no")])
def test_compiled_environments_get_the_same_checks(fault, complaint):
    trainer, state = population(probe(CompiledFaulty, fault=fault) | {"normalize_observations": True}, [9])
    with pytest.raises(UserCodeError, match=complaint) as caught:
        trainer.advance(state)
    assert trainer.compiled and caught.value.seed == 9


def test_an_endless_episode_is_cut_and_the_user_is_told(caplog):
    results = train(f"env={env_id(Steady)}", "env.kwargs.length=0", "episodes=1")
    assert results.episodes["length"].tolist() == [10_000]
    assert "10,000" in caplog.text and "env.max_steps" in caplog.text


def test_environments_are_closed():
    exercise(probe(Counted))
    assert Counted.made > 0 and Counted.unclosed == 0


def test_solved_follows_gymnasium_only_under_its_time_limit():
    thresholds = [inspect(Settings.of({"env.max_steps": limit}).env).solved_above for limit in (None, 100)]
    assert thresholds == [gym.spec("CartPole-v1").reward_threshold, None]


@pytest.mark.parametrize(
    ("flat", "complaint"),
    [
        (probe(Worded), "not an array of fixed size"),
        ({"env.id": "CartPol-v1"}, "Did you mean CartPole-v1"),
        ({"env.id": "no_such_module:Thing-v0"}, "cannot be imported"),
        ({"env.kwargs": {"gravity": 1}}, "refused env.kwargs"),
        ({"env.wrappers": ["gymnasium.wrappers.NormalizeObservation"]}, "normalize_observations=true"),
        ({"env.wrappers": ["gymnasium.wrappers.ClipAction"]}, "refused this environment"),
        ({"policy": "scorer"}, "Use policy=mlp"),
        ({"policy.bias": [1]}, "has 2 outputs"),
    ],
)
def test_what_cannot_train_is_refused_with_the_reason(flat, complaint):
    with pytest.raises(InputError, match=complaint):
        population(flat, [0])
