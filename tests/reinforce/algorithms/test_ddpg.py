"""DDPG is held to Stable-Baselines3, and to values worked on paper."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from algorithm_support import DIALS, assert_moved_alike, collect, copy_into, layers_of
from probe_envs import AnySpace, env_id
from running import population, train
from stable_baselines3 import DDPG
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from reinforce.arrays import join
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from reinforce.learning.replay import Replay, Transitions
from reinforce.state import SEED, Layout

SMALL = {"algorithm": "ddpg", "algorithm.warmup": 20, "algorithm.critic_hidden": [16], "policy.hidden": [16]}
VARIED = {"env.id": DIALS, "env.kwargs": {"varied": True}, "env.max_steps": 5}


@pytest.mark.parametrize(
    ("optimizer", "hidden", "tau"), [("sgd", [64, 64], 0.3), ("adam", [64, 64], 0.3), ("sgd", [], 1)]
)
def test_gradient_steps_equal_stable_baselines(optimizer, hidden, tau):
    lr = np.array([0.1 if optimizer == "sgd" else 0.003])
    trainer, state = population(
        {"algorithm": "ddpg", "optimizer": optimizer, "policy.hidden": hidden, "gamma": 0.9, "algorithm.tau": tau}
        | VARIED,
        [0],
    )
    ddpg, before, rows = trainer.algorithm, join([state]), []
    for state["played.episodes"][0] in range(12):
        rows.append([column.copy() for column in Transitions.of(collect(trainer, state, 1))])
    steps = Transitions(*map(np.concatenate, zip(*rows, strict=True)))
    offsets = np.array([0, len(steps.rewards)])
    assert 0 < (steps.continues == 0).sum() < 12

    model = DDPG(
        "MlpPolicy",
        gym.make(DIALS),
        learning_rate=lr.item(),
        buffer_size=1,
        gamma=0.9,
        tau=tau,
        policy_kwargs={
            "net_arch": {"pi": hidden, "qf": [64, 64]},
            "optimizer_class": {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer],
        },
        device="cpu",
    )
    networks = {
        "policy": (model.actor, ddpg.policy.network),
        "critic": (model.critic, ddpg.critic),
        "target.policy": (model.actor_target, ddpg.policy.network),
        "target.critic": (model.critic_target, ddpg.critic),
    }
    for name, (theirs, ours) in networks.items():
        copy_into(layers_of(theirs), ours, state[name][0])
    columns = steps.observations, steps.actions, steps.next_observations, 1 - steps.continues, steps.rewards
    model.replay_buffer.sample = lambda *_, **__: ReplayBufferSamples(*map(torch.tensor, columns))
    model.set_logger(Logger(None, []))

    for _ in range(3):  # after the first, the targets lag
        losses, observations = ddpg.losses(state, steps, offsets), torch.tensor(steps.observations)
        actor_loss = -model.critic.q1_forward(observations, model.actor(observations)).mean().item()
        model.train(1)
        ddpg.learn(state, steps, offsets, lr, lr)
        assert losses["critic_loss"][0] == pytest.approx(model.logger.name_to_value["train/critic_loss"], rel=1e-4)
        assert losses["loss"][0] == pytest.approx(actor_loss, rel=1e-4)
    for name, (theirs, ours) in networks.items():
        assert_moved_alike(layers_of(theirs), ours, before[name][0], state[name][0])


@pytest.mark.parametrize(("length", "value"), [(0, 10), (1, 1)], ids=["cut", "ended"])
def test_a_time_limit_is_not_an_ending(length, value):
    endless = {"env.id": DIALS, "env.kwargs": {"length": length}, "env.max_steps": 5, "gamma": 0.9, "steps": 1500}
    trainer, state = population(SMALL | endless | {"algorithm.tau": 0.2, "algorithm.critic_lr": 0.02}, [0])
    assert -trainer.outcome(trainer.advance(state))["curve.loss"][0, -1] == pytest.approx(value, rel=0.02)


def test_a_step_leads_to_the_next_of_its_own_episode():
    trainer, state = population(SMALL | VARIED, range(12))
    episodes = collect(trainer, state, 1)
    steps = Transitions.of(episodes)
    assert 0 < episodes.terminated.sum() < 12
    for episode, rows in enumerate(np.split(np.arange(len(steps.rewards)), episodes.episode_steps[1:-1])):
        following = [*episodes.observations[rows[1:]], episodes.final_observations[episode]]
        np.testing.assert_array_equal(steps.next_observations[rows], following)
        assert steps.continues[rows, 0].tolist() == [1] * (len(rows) - 1) + [not episodes.terminated[episode]]


def test_replay_draws_evenly_from_each_runs_latest_steps():
    replay = Replay(capacity=5, observation_size=2, action_size=1)
    state = Layout(replay.fields).new(2) | {SEED: np.array([0, 1])}
    for numbers, offsets in (([0, 1, 2, 3, 50], [0, 4, 5]), ([4, 5, 6, 51], [0, 3, 4])):
        rows = np.float32(numbers)[:, None] * np.float32([1, 2, 3, 4, 5, 6, 7])
        replay.add(state, Transitions(*np.hsplit(rows, [2, 3, 4, 5])), np.array(offsets))
    first, second = (np.hstack(replay.sample(state, np.array([0, 5000, 7000]))) for _ in range(2))
    numbers, counts = np.unique(first[:, 0], return_counts=True)
    assert numbers.tolist() == [2, 3, 4, 5, 6, 50, 51] and (first[:5000, 0] < 50).all()
    np.testing.assert_allclose(counts, 1000, atol=120)
    np.testing.assert_array_equal(first, first[:, :1] * np.arange(1, 8))
    assert (first != second).any()


@pytest.mark.parametrize(("warmup", "ratio", "updates"), [(0, 1, 100), (22, 1, 78), (20, 0.1, 8), (100, 1, 0)])
def test_gradient_steps_follow_the_steps_after_the_warmup(warmup, ratio, updates):
    schedule = {"algorithm.warmup": warmup, "algorithm.updates_per_step": ratio, "steps": 100}
    trainer, state = population(SMALL | {"env.id": DIALS, "env.max_steps": 5} | schedule, [0])
    state = trainer.advance(state)
    assert state["optimizer.policy.updates"] == state["optimizer.critic.updates"] == updates


@pytest.mark.parametrize("space", ["scalar_box", "matrix_box", "half_box", "bytes"])
def test_any_bounded_box(space):
    trainer, state = population(
        SMALL | {"env.id": env_id(AnySpace), "env.kwargs": {"actions": space}, "steps": 60}, [0]
    )
    state = trainer.advance(state)  # the environment asserts that it contains each action
    assert state["progress"] == 1 and np.isfinite(state["policy"]).all()


@pytest.mark.parametrize(
    ("flat", "reason"),
    [
        ({"env.id": "CartPole-v1"}, "needs real actions"),
        ({"env.id": env_id(AnySpace), "env.kwargs": {"actions": "nested"}}, "needs real actions"),
        ({"env.id": env_id(AnySpace), "env.kwargs": {"actions": "open_box"}}, "bounds"),
        ({"env.id": "reinforce/KuhnPoker-v0"}, "two seats"),
        ({"env.id": env_id(AnySpace), "env.kwargs": {"actions": "bytes"}, "algorithm.replay_size": 10**8}, "GiB"),
    ],
)
def test_what_cannot_work_is_refused(flat, reason):
    with pytest.raises(InputError, match=reason):
        population({"algorithm": "ddpg"} | flat, [0])


def test_the_preset_reaches_the_published_return():
    results = train("algorithm=ddpg", "env=pendulum", "steps=20000", "seeds=3", "sweep.evaluation_episodes=500")
    assert results.runs["score"].median() >= -165


def test_plain_dpg_is_linear_and_has_no_lagging_targets():
    settings = Settings.of(train("algorithm=dpg", f"env={DIALS}", "env.max_steps=5", "steps=10").records[0].settings)
    trainer, state = population(settings.flat | VARIED | {"steps": 2500, "lr": 0.01, "gamma": 0.5}, [0])
    state = trainer.advance(state)
    assert all((state[name] == state[f"target.{name}"]).all() for name in ("policy", "critic"))
    ((matrix, _),) = trainer.policy.network.matrices(state["policy"][0])
    np.testing.assert_allclose(matrix, 1.3 * np.eye(2), atol=0.3)  # tanh(1.3 s) is the nearest to the best action, s
