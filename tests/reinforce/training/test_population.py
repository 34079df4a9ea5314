"""Runs train together, and yet each is its own."""

import numpy as np
import pytest
from engine_support import collect, play, trained
from hypothesis import given, settings
from hypothesis import strategies as st
from probe_envs import AnySpace, Masked, Overflowing, env_id
from running import population

from reinforce.arrays import join, select
from reinforce.config.settings import OWN_TRAINER_KEYS, SETTINGS, Settings
from reinforce.learning.returns import discounted_sums
from reinforce.rollouts.quota import Quotas
from reinforce.training.trainer import Run, Trainer

EVERYTHING = {"baseline": "value", "normalize_advantages": True, "normalize_observations": True, "lr_decay": 0.5}
SMALL_PPO = {
    "algorithm": "ppo",
    "algorithm.steps_per_update": 30,
    "algorithm.minibatch": 13,
    "algorithm.epochs": 2,
    "algorithm.sequence": 4,
    "steps": 150,
}
STRUCTURES = {
    "compiled": {"episodes": 12},
    "compiled, all options": EVERYTHING | {"env.id": "Pendulum-v1", "env.max_steps": 37, "policy.hidden": [9, 20]},
    "compiled, in steps": {"baseline": "leave_one_out", "episodes_per_update": 3, "steps": 400},
    "gymnasium": EVERYTHING | {"env.compiled": False, "episodes_per_update": 2, "steps": 300},
    "nested": {"env.id": env_id(AnySpace), "baseline": "mean", "estimator": "discounted"},
    "scorer": EVERYTHING | {"env.id": env_id(Masked), "policy": "scorer", "estimator": "trajectory"},
    "module": {"policy": "module", "policy.module": "probe_modules.Gated", "episodes": 4},
    "module, odd widths": {"policy": "module", "policy.module": "probe_modules.Gated", "policy.kwargs": {"width": 33}},
    "gru": EVERYTHING | {"policy": "gru", "policy.memory": 40, "episodes_per_update": 2},
    "gru, ppo, masks": SMALL_PPO | {"env.id": env_id(Masked), "policy": "gru", "policy.memory": 5},
    "module with a memory": SMALL_PPO | {"policy": "module", "policy.module": "probe_modules.Lstm"},
}


def settings_of(flat):
    return Settings.of(flat if "steps" in flat else {"episodes": 8} | flat)


def assert_equal(state, expected):
    assert state.keys() == expected.keys()
    for name in state:
        np.testing.assert_array_equal(state[name], expected[name], err_msg=name)


@pytest.mark.parametrize("name", STRUCTURES)
def test_a_seed_trains_the_same_alone_among_others_and_with_pauses(name):
    flat = STRUCTURES[name]
    own, trainer = Run(settings_of(flat), 7), Trainer(settings_of(flat))
    alone = trainer.advance(trainer.start([own]))
    assert alone["progress"] == 1

    shorter = settings_of(flat | {"gamma": 0.5, "lr": 0.05} | ({"steps": 50} if "steps" in flat else {"episodes": 2}))
    start = trainer.start([Run(shorter, 1), own, Run(own.settings, 2)])
    assert_equal(select(trainer.advance(start), slice(1, 2)), alone)

    paused = trainer.advance(trainer.advance(start, seconds=0), until=0.5)
    assert 0.5 <= paused["progress"][1] < 1
    regrouped = join([trainer.start([Run(shorter, 3)] * 2), select(paused, slice(1, 2))])
    assert_equal(select(Trainer(own.settings).advance(regrouped), slice(2, 3)), alone)


@pytest.mark.parametrize(
    "flat", [{}, {"env.compiled": False}, {"env.id": env_id(Overflowing)}, STRUCTURES["module"], {"policy": "gru"}]
)
@pytest.mark.parametrize("baseline", ["none", "value"])
def test_divergence_stays_in_its_run(flat, baseline):
    flat = flat | {"optimizer": "sgd", "baseline": baseline, "lr": 1e-4}
    sound, trainer = Run(settings_of(flat), 0), Trainer(settings_of(flat))
    together = trainer.advance(trainer.start([Run(settings_of(flat | {"lr": 1e30}), 1), sound]))
    assert together["diverged"].tolist() == [True, False]
    assert_equal(select(together, slice(1, 2)), trainer.advance(trainer.start([sound])))


def test_a_runaway_action_is_the_policys_fault():
    state, _, _ = trained({"env.id": env_id(Overflowing), "policy.bias": [1e25]})
    assert state["diverged"].all()


@pytest.mark.parametrize("compiled", [True, False])
def test_budgets_end_with_the_episode_that_crosses_them(compiled):
    flat = {"env.compiled": compiled, "episodes_per_update": 4}
    assert len(trained(flat | {"episodes": 10})[1]) == 10
    lengths = trained(flat | {"steps": 333})[2]
    assert lengths[:-1].sum() < 333 <= lengths.sum()


def test_scores_and_counters_follow_from_the_episodes():
    flat = {"episodes": 300, "env.solved_above": 100, "lr": 0.002}
    state, returns, lengths = trained(flat)
    outcome = population(flat, [0])[0].outcome(state)
    assert outcome["score.final"] == pytest.approx(returns[-30:].mean())
    assert outcome["score.mean"] == pytest.approx(returns.mean())
    assert outcome["solved_at"] == np.flatnonzero(returns > 100)[0] + 1
    np.testing.assert_allclose(outcome["curve.return"][0], returns.reshape(100, 3).mean(axis=1), rtol=1e-6)
    np.testing.assert_array_equal(outcome["curve.steps"][0], lengths.cumsum()[2::3])


@pytest.mark.parametrize("compiled", [True, False])
@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 2**62), st.integers(0, 4), st.integers(0, 60), st.floats(0, 1)), min_size=1, max_size=5
    )
)
def test_packing_keeps_each_runs_own_episodes(compiled, runs):
    seeds, episodes, steps, gammas = map(np.array, zip(*runs, strict=True))
    trainer, state = population({"env.compiled": compiled, "env.max_steps": 18, "episodes_per_update": 4}, seeds)
    alone = [collect(trainer, select(state, slice(run, run + 1)), 4) for run in range(len(runs))]
    packed = play(trainer, state, Quotas(episodes, steps))
    to_go = discounted_sums(packed.rewards[:, None], packed, gammas)[:, 0]
    assert packed.run_steps.tolist() == packed.episode_steps[packed.run_episodes].tolist()
    assert packed.run_steps[-1] == len(packed.rewards)
    for run, own in enumerate(alone):
        count = min(episodes[run], (own.episode_steps[:-1] < steps[run]).sum())
        rows, ends = slice(*packed.run_steps[run : run + 2]), slice(*packed.run_episodes[run : run + 2])
        for name in ("observations", "outputs", "actions", "rewards"):
            np.testing.assert_array_equal(getattr(packed, name)[rows], getattr(own, name)[: own.episode_steps[count]])
        for name in ("terminated", "final_observations"):
            np.testing.assert_array_equal(getattr(packed, name)[ends], getattr(own, name)[:count])
        left = [length - t for length in np.diff(own.episode_steps)[:count] for t in range(length)]
        np.testing.assert_allclose(to_go[rows], [sum(gammas[run] ** k for k in range(n)) for n in left])


BASE = {"env.id": "Pendulum-v1", "env.max_steps": 10, "episodes": 8, "episodes_per_update": 2, "entropy": 0.1}
PICTURES = {"env.id": "picture_envs:Spot", "policy": "cnn"}
CHANGES = {  # key: the changed value, and what it needs in order to apply
    "env.id": ("MountainCarContinuous-v0", {}),
    "env.max_steps": (11, {}),
    "env.kwargs": ({"g": 5}, {}),
    "env.wrappers": ([{"_target_": "gymnasium.wrappers.ClipReward", "min_reward": -1}], {"env.compiled": False}),
    "env.compiled": (False, {}),
    "policy": ("linear", {}),
    "policy.hidden": ([63], {}),
    "policy.memory": (5, {"policy": "gru"}),
    "policy.activation": ("tanh", {}),
    "policy.init": ("orthogonal", {}),
    "policy.bias": ([0.5], {}),
    "policy.spread": (0.2, {}),
    "policy.learn_spread": (False, {}),
    "policy.convolutions": ([[4, 2, 1]], PICTURES),
    "policy.channels": ("first", PICTURES),
    "policy.module": ("probe_modules.plain", STRUCTURES["module"]),
    "policy.kwargs": ({"width": 3}, STRUCTURES["module"]),
    "baseline": ("mean", {}),
    "baseline.momentum": (0.5, {"baseline": "mean"}),
    "baseline.lr": (0.1, {"baseline": "value"}),
    "baseline.hidden": ([8], {"baseline": "value"}),
    "baseline.module": ("probe_modules.Gated", {"baseline": "value"}),
    "baseline.kwargs": ({"width": 3}, {"baseline": "value", "baseline.module": "probe_modules.Gated"}),
    "loss": ("own_losses:by_length", {}),
    "loss.kwargs": ({"beta": 9}, {"loss": "own_losses:by_length"}),
    "optimizer": ("sgd", {}),
    "gamma": (0.5, {}),
    "lr": (0.01, {}),
    "lr_decay": (1, {}),
    "estimator": ("discounted", {}),
    "entropy": (1, {}),
    "entropy_decay": (1, {}),
    "clip_norm": (0.1, {}),
    "normalize_advantages": (True, {}),
    "normalize_observations": (True, {}),
    "episodes": (10, {}),
    "steps": (60, {"episodes": None, "steps": 80}),
    "episodes_per_update": (1, {}),
}


@pytest.mark.parametrize("key", CHANGES)
def test_each_option_changes_the_result(key):
    value, needs = CHANGES[key]
    before, after = (trained(BASE | needs | change)[0]["policy"] for change in ({}, {key: value}))
    assert np.isfinite(after).all()
    assert before.shape != after.shape or not np.allclose(before, after, rtol=0, atol=1e-6)


def test_no_option_of_reinforce_is_left_out():
    elsewhere = {"algorithm", "env.solved_above", "env.masks", "env.together", "baseline.centered", "device"}
    elsewhere |= OWN_TRAINER_KEYS | {"env.test_kwargs", "reference"}  # the last two must not change training
    assert {key for key in SETTINGS.keys if not key.startswith("algorithm.")} - elsewhere == set(CHANGES)


def test_a_state_is_overwritten_only_on_request():
    run = Run(settings_of(EVERYTHING), 3)
    trainer = Trainer(run.settings)
    state = trainer.start([run])
    copied = trainer.advance(state)
    assert_equal(state, trainer.start([run]))
    trainer.advance(state, in_place=True)
    assert_equal(state, copied)
