"""Environments with the habits of hand-written ones train rightly, or get one message with the fix."""

import sys
from types import ModuleType

import gymnasium as gym
import habit_envs
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from running import NO_VIEWS, train

import sweeps
from reinforce.errors import InputError, ReinforceError
from reinforce.export import loader

QUICK = ("episodes=200", "lr=0.03", "policy.hidden=[16]")


def lines(results):
    return dict(results.verdict.lines)


@pytest.mark.parametrize(
    ("style", "source"),
    [
        ("info", "info['action_mask']"),
        ("method", "action_masks()"),
        ("observation", "observation['action_mask']"),
        ("tianshou", "observation['mask']"),
    ],
)
def test_a_mask_is_heeded_and_named_wherever_it_is_offered(style, source):
    job = ("env=habit_envs:Shelves", f"env.kwargs.style={style}", "episodes=10")
    masked, unmasked = train(*job), train(*job, "env.masks=false")
    assert set(masked.episodes["return"]) == {5} and masked.evaluate(10)["score"] == 5
    assert source in lines(masked)["Action masks"]
    assert unmasked.episodes["return"].mean() < 0 and "Action masks" not in lines(unmasked)


def test_a_mask_in_the_observation_survives_flattening_and_serves_the_saved_policy():
    job = ("env=habit_envs:Shelves", "env.kwargs.style=observation", "episodes=10")
    assert train(*job, "env.wrappers=[gymnasium.wrappers.FlattenObservation]").best["score"] == 5
    results, only_3 = train(*job), dict.fromkeys(("observation", "action_mask"), np.int8([0, 0, 0, 1, 0]))
    assert results.policy().act(only_3) == loader.load(results.folder / "model/policy.npz").predict([only_3])[0] == 3


@pytest.mark.parametrize(
    ("name", "pay"), [("MaskProperty", 0), ("MaskMethod", 0), ("MasksInInfo", 0), ("flattened_shelves", 5)]
)
def test_less_common_forms_of_a_mask_are_heeded(name, pay):
    assert set(train(f"env=habit_envs:{name}", "episodes=20").episodes["return"]) == {pay}


@pytest.mark.parametrize(
    ("name", "said"),
    [("AdditiveMask", "below 0"), ("LateMaskAttribute", "__init__"), ("ShortObservation", "returned 1 numbers")],
)
def test_what_would_be_misread_is_refused(name, said):
    with pytest.raises(ReinforceError, match=said):
        train(f"env=habit_envs:{name}", "episodes=2")


def test_the_bounds_of_observations_may_differ_among_instances():
    assert not train("env=habit_envs:OwnBounds", "episodes=2", "seeds=3").verdict.failures


def test_a_seat_that_never_changes_is_no_game():
    results = train("env=habit_envs:Seat", *QUICK)
    assert results.best["score"] > 0.9 and "Self-play" not in lines(results)
    assert "Self-play" in lines(train("env=poker", "env.compiled=false", "episodes=2"))


def test_unrelated_methods_are_left_alone(caplog):
    results = train("env=habit_envs:Unrelated", "env.wrappers=[gymnasium.wrappers.TimeAwareObservation]", *QUICK)
    assert results.best["score"] > 0.9 and results.policy().tables() == [] and "describe" not in caplog.text


def test_an_episode_that_ends_by_itself_is_not_cut():
    assert train("env=habit_envs:Year", "episodes=1").episodes["length"].tolist() == [17_520]


@pytest.mark.parametrize("form", list(habit_envs.OFF_SPACE)[:10])
def test_an_observation_that_does_not_quite_fit_keeps_what_it_shows(form):
    results = train("env=habit_envs:OffSpace", f"env.kwargs.form={form}", *QUICK, "episodes=400", "lr=0.01")
    assert results.best["score"] > 0.9
    exported = loader.load(results.folder / "model/policy.npz")
    assert exported.predict(habit_envs.OFF_SPACE[form][1]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("OffSpace env.kwargs.form=minus_one", "observation -1, which lies outside Discrete"),
        ("OffSpace env.kwargs.form=too_big", "observation 2, .* from 0 to 1"),
        ("OffSpace env.kwargs.form=half", "observation 0.5, .* whole numbers"),
        ("NoSeed", r"def reset\(self, \*, seed=None, options=None\)"),
        ("BareReset", "return observation, {}"),
        ("FourValues", "4 values from `step`.*terminated, truncated.*Shimmy"),
        ("NoneInfo", "NoneType as the info of `step`"),
        ("NoneAtEnd", "None as an observation"),
        ("NeedsArgument", "env.kwargs.size=VALUE"),
        ("NoGymnasiumEnv", "subclass of gymnasium.Env.*Shimmy"),
    ],
)
def test_a_broken_rule_gets_one_message_with_the_fix(typed, said):
    with pytest.raises(ReinforceError, match=said) as caught:
        train(*f"env=habit_envs:{typed}".split(), "episodes=20")
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize(
    ("env", "said"),
    [("ALE/Pong-v5", "env=ale_py:ALE/Pong-v5"), ("MiniGrid-Empty-5x5-v0", "env=minigrid:Mini"), ("Old-v0", "Shimmy")],
)
def test_an_id_that_is_registered_elsewhere_gets_a_hint(env, said, monkeypatch):
    old_gym = ModuleType("registration")
    old_gym.registry = {"Old-v0": None}
    monkeypatch.setitem(sys.modules, "gym.envs.registration", old_gym)
    with pytest.raises(InputError, match=said):
        train(f"env={env}")


@pytest.mark.parametrize("name", ["Plain", "Item", "CartPole"])
def test_a_class_trains_by_its_module_or_its_file(name):
    by_module = train(f"env=habit_envs:{name}", *QUICK)
    assert 0.9 < by_module.best["score"] <= 1
    assert train(f"env={habit_envs.__file__}:{name}", *QUICK).episodes.equals(by_module.episodes)


@pytest.mark.parametrize(
    "values",
    [
        {"env": habit_envs.make_doubled},
        {"env": lambda: habit_envs.Doubled(habit_envs.Plain())},
        {"env": habit_envs.Plain, "env.wrappers": [habit_envs.Doubled]},
    ],
    ids=["factory", "lambda", "wrapper"],
)
def test_the_api_takes_classes_and_factories(values):
    results = sweeps.train(*QUICK, *NO_VIEWS, **values)
    assert results.best["score"] > 1.8 and results.evaluate(5, greedy=True)["score"] == 2


@pytest.mark.parametrize(
    "impostor",
    [
        {"entry_point": lambda: gym.wrappers.TransformReward(CartPoleEnv(), lambda reward: -reward)},
        {"entry_point": CartPoleEnv, "kwargs": {"sutton_barto_reward": True}},
    ],
    ids=["wrapped", "argument"],
)
def test_another_task_under_a_twins_id_is_trained_itself(impostor, monkeypatch):
    assert "Compiled twin" in lines(train("env=CartPole-v1", "episodes=3"))
    spec = gym.envs.registration.EnvSpec("CartPole-v1", max_episode_steps=500, **impostor)
    monkeypatch.setitem(gym.registry, "CartPole-v1", spec)
    results = train("env=CartPole-v1", "episodes=3")
    assert results.best["score"] < 0 and not results.manifest.compiled


def test_a_replaced_method_rules_out_the_twin(monkeypatch):
    monkeypatch.setattr(CartPoleEnv, "step", lambda self, action: (np.zeros(4), -7.0, True, False, {}))
    assert train("env=CartPole-v1", "episodes=3").best["score"] == -7


def test_memory_follows_the_steps_played_and_not_the_time_limit():
    results = train("env=habit_envs:Pictures", "env.max_steps=10000000", "policy=linear", "episodes=2")
    assert results.evaluate(2)["episodes"] == 2  # a buffer for that limit would take 4 TB


def test_a_compiled_buffer_that_grows_changes_nothing(monkeypatch):
    job = ("experiment=textbook", "episodes=30", "seeds=5", "episodes_per_update=3")
    roomy = train(*job)
    monkeypatch.setattr("reinforce.rollouts.compiled_rollout._FIRST_STRETCH_BYTES", 1)
    assert train(*job).episodes.equals(roomy.episodes)
