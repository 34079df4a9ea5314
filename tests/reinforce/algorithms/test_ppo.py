"""PPO is held to Stable-Baselines3, and to values worked on paper."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from algorithm_support import assert_moved_alike, collect, copy_into, layers_of
from probe_envs import SPACES, AnySpace, Bandit, Masked, Steady, env_id
from running import population, train
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from reinforce.arrays import join, select
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from reinforce.learning.minibatches import epochs
from reinforce.learning.returns import generalized_advantages
from reinforce.rollouts.episodes import Episodes
from reinforce.training.trainer import Run, Trainer

SMALL = {"algorithm": "ppo", "algorithm.steps_per_update": 60, "algorithm.critic_hidden": [16], "policy.hidden": [16]}


def test_advantages_bootstrap_at_a_time_limit_and_cross_no_end():
    episodes = Episodes(*[None] * len(Episodes._fields))._replace(
        rewards=np.array([1.0, 2, 1, 2, 3]),
        terminated=np.array([True, False, False]),
        episode_steps=np.array([0, 2, 4, 5]),
        run_episodes=np.array([0, 2, 2, 3]),
        run_steps=np.array([0, 4, 4, 5]),
    )
    values, final_values = np.array([[4.0], [6], [4], [6], [1]]), np.full((3, 1), 10.0)
    advantages = generalized_advantages(values, final_values, episodes, np.array([0.5, 0, 0.1]), np.array([0.5, 0, 1]))
    # δ is 1 + 3 - 4 and 2 + 0 - 6; then 1 + 3 - 4 and 2 + 5 - 6; and in the last run 3 + 1 - 1.
    np.testing.assert_allclose(advantages[:, 0], [-1, -4, 0.25, 1, 3])


def fill(model, episodes, center, std):
    """The peer's buffer, from its own networks. As it does when it collects, a cut adds the last state's value."""

    def value(observations):
        return center + std * model.policy.predict_values(torch.tensor(observations))[:, 0]

    buffer, actions = model.rollout_buffer, torch.tensor(episodes.actions)
    buffer.observations[:, 0], buffer.actions[:, 0] = episodes.observations, episodes.actions
    buffer.rewards[:, 0], buffer.values[:, 0] = episodes.rewards, value(episodes.observations)
    buffer.rewards[episodes.episode_steps[1:] - 1, 0] += (
        model.gamma * value(episodes.final_observations).numpy() * ~episodes.terminated
    )
    actions = actions[:, 0].long() if isinstance(model.action_space, gym.spaces.Discrete) else actions
    buffer.log_probs[:, 0] = model.policy.evaluate_actions(torch.tensor(episodes.observations), actions)[1]
    buffer.episode_starts[episodes.episode_steps[:-1], 0], buffer.full = 1, True
    buffer.compute_returns_and_advantage(torch.zeros(1), np.ones(1, bool))
    return buffer


@pytest.mark.parametrize(
    ("env", "normalized", "target_kl"),
    [("CartPole-v1", True, 0), ("Pendulum-v1", True, 0), ("Acrobot-v1", False, 0), ("CartPole-v1", True, 0.0025)],
)
def test_an_update_equals_stable_baselines(env, normalized, target_kl):
    lr, center, std = 0.2, 2.0, 3.0
    trainer, state = population(
        {"algorithm": "ppo", "env.id": env, "env.max_steps": 20, "optimizer": "sgd", "lr": lr, "gamma": 0.9}
        | {"policy.hidden": [64, 64], "policy.activation": "tanh", "entropy": 0.05, "normalize_advantages": normalized}
        | {"algorithm.epochs": 4, "algorithm.minibatch": 1000, "algorithm.clip": 0.03, "algorithm.gae_lambda": 0.8}
        | {"algorithm.critic_lr": lr, "algorithm.target_kl": target_kl},
        [0],
    )
    state["value.returns"][:], state["value.returns.weight"][:] = (center, center**2 + std**2), 1
    ppo, before, episodes = trainer.algorithm, join([state]), collect(trainer, state, 200)
    assert env != "CartPole-v1" or 0 < episodes.terminated.mean() < 1

    steps = len(episodes.rewards)
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=lr,
        n_steps=steps,
        batch_size=steps,
        n_epochs=4,
        gamma=0.9,
        gae_lambda=0.8,
        clip_range=0.03,
        normalize_advantage=normalized,
        ent_coef=0.05,
        max_grad_norm=1e9,
        target_kl=target_kl or None,
        policy_kwargs={"optimizer_class": torch.optim.SGD, "log_std_init": np.log(0.5).item()},
        device="cpu",
    )
    actor = layers_of(model.policy.mlp_extractor.policy_net, model.policy.action_net)
    critic = layers_of(model.policy.mlp_extractor.value_net, model.policy.value_net)
    copy_into(actor, ppo.policy.network, state["policy"][0])
    copy_into(critic, ppo.critic.network, state["value"][0])
    with torch.no_grad():
        buffer = fill(model, episodes, center, std)
    value_loss = np.square(buffer.returns - buffer.values).mean()
    # Our critic learns standardised returns, so the peer's is given the same.
    mean = 0.95 * center + 0.05 * buffer.returns.mean()
    square = 0.95 * (center**2 + std**2) + 0.05 * np.square(buffer.returns).mean()
    buffer.returns = (buffer.returns - mean) / (square - mean**2) ** 0.5
    model.set_logger(Logger(None, []))
    model.train()

    metrics, logged = ppo.update(state, episodes), model.logger.name_to_value
    assert state["optimizer.policy.updates"] == state["optimizer.value.updates"] == (3 if target_kl else 4)
    assert_moved_alike(actor, ppo.policy.network, before["policy"][0], state["policy"][0])
    assert_moved_alike(critic, ppo.critic.network, before["value"][0], state["value"][0])
    if env == "Pendulum-v1":
        assert np.exp(state["policy"][0, 0]) == pytest.approx(logged["train/std"], rel=1e-5)
    assert metrics["loss"][0] == pytest.approx(logged["train/policy_gradient_loss"], rel=1e-3)
    assert metrics["critic_loss"][0] == pytest.approx(value_loss, rel=1e-4)
    assert metrics["entropy"][0] == pytest.approx(-logged["train/entropy_loss"], rel=1e-4)
    assert 0.05 < metrics["clip_fraction"][0] == pytest.approx(logged["train/clip_fraction"], abs=0.002)


@pytest.mark.parametrize("options", [{}, {"policy": "gru", "policy.memory": 5}])
def test_each_run_stops_at_its_own_target_kl(options):
    flat = SMALL | options | {"steps": 200, "lr": 0.01, "algorithm.minibatch": 16}
    runs = [Run(Settings.of(flat | {"algorithm.target_kl": target}), 3) for target in (0.001, 0, 0.02, 1e6)]
    trainer = Trainer(runs[0].settings)
    together = trainer.advance(trainer.start(runs))
    tight, never, loose, _ = together["optimizer.policy.updates"]
    assert 0 < tight < loose < never
    np.testing.assert_array_equal(together["policy"][1], together["policy"][3])
    for index, run in enumerate(runs):
        np.testing.assert_equal(select(together, slice(index, index + 1)), trainer.advance(trainer.start([run])))


@pytest.mark.parametrize(
    "options",
    [
        {"env.id": "Pendulum-v1", "env.max_steps": 45, "policy.activation": "tanh", "policy.hidden": [20, 40]},
        {"env.id": env_id(AnySpace), "policy": "linear", "optimizer": "sgd"},
        {"env.id": env_id(Masked), "env.kwargs": {"dials": True}},
    ],
    ids=["real", "mixed", "masked"],
)
def test_the_compiled_epochs_equal_the_general_ones(options):
    flat = SMALL | options | {"steps": 200, "lr": 0.01, "entropy": 0.02, "clip_norm": 0.3, "algorithm.clip": 0.05}
    variations = (
        {"algorithm.minibatch": 70},
        {"algorithm.minibatch": 1, "algorithm.epochs": 1},
        {"algorithm.target_kl": 1e-4},
    )
    runs = [Run(Settings.of(flat | variation), seed) for seed, variation in enumerate(variations)]
    compiled, general = Trainer(runs[0].settings), Trainer(runs[0].settings)
    assert compiled.algorithm.compiled_epochs
    general.algorithm.compiled_epochs = None
    found, expected = (trainer.advance(trainer.start(runs)) for trainer in (compiled, general))
    for name in (name for name, array in expected.items() if np.issubdtype(array.dtype, np.number)):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("length", "value"), [(0, 10), (1, 1)], ids=["cut", "ended"])
def test_a_time_limit_is_not_an_ending(length, value):
    endless = {"env.id": env_id(Steady), "env.kwargs": {"length": length}, "env.max_steps": 5}
    trainer, state = population(SMALL | endless | {"gamma": 0.9, "steps": 4000, "algorithm.critic_lr": 0.01}, [0])
    observations = np.random.default_rng(0).uniform(-1, 1, (20, 2)).astype(np.float32)
    values = trainer.algorithm.critic.predict(trainer.advance(state), observations, np.array([0, 20]))
    np.testing.assert_allclose(values, value, rtol=0.02)


def test_each_epoch_deals_every_step_once_in_even_minibatches():
    offsets = np.array([0, 33, 33, 40, 140])
    state = {"seed": np.arange(4), "played.episodes": np.zeros(4, int)}
    state |= {"algorithm.epochs": np.array([2.0, 2, 3, 1]), "algorithm.minibatch": np.array([16.0, 16, 16, 25])}
    minibatches = (each for epoch in epochs(state, offsets) for each in epoch.minibatches(stopped=np.zeros(4, bool)))
    dealt = zip(*(np.split(rows, bounds[1:-1]) for rows, bounds in minibatches), strict=True)
    by_run = [[rows for rows in run if len(rows)] for run in dealt]
    assert [list(map(len, run)) for run in by_run] == [[16, 17] * 2, [], [7] * 3, [25] * 4]
    for run, passes in ((0, 2), (2, 3), (3, 1)):
        orders = np.concatenate(by_run[run]).reshape(passes, -1)
        assert (np.sort(orders) == np.arange(*offsets[run : run + 2])).all()
        assert len({tuple(order) for order in (*orders, np.sort(orders[0]))}) == passes + 1


@pytest.mark.parametrize("options", [{"policy": "scorer"}, {"env.kwargs": {"dials": True}}])
def test_masks_hold_when_steps_are_scored_again(options):
    once = {"algorithm.epochs": 1, "algorithm.minibatch": 1000, "normalize_observations": True}
    trainer, state = population(SMALL | once | options | {"env.id": env_id(Masked), "steps": 300}, [0, 1])
    outcome = trainer.outcome(trainer.advance(state))
    assert not outcome["diverged"].any()
    assert np.nanmax(outcome["curve.approximate_kl"]) < 1e-10  # the one step is made by the policy that acted


@pytest.mark.parametrize("space", SPACES)
def test_any_action_space(space):
    trainer, state = population(
        SMALL | {"env.id": env_id(AnySpace), "env.kwargs": {"actions": space}, "steps": 150}, [0]
    )
    state = trainer.advance(state)  # the environment asserts that it contains each action
    assert state["progress"] == 1 and np.isfinite(state["policy"]).all()


def test_a_bandit_is_learned():
    bandit = {"env.id": env_id(Bandit), "steps": 900, "normalize_advantages": True, "lr": 0.01}
    trainer, state = population(SMALL | bandit, [0, 1])
    assert trainer.outcome(trainer.advance(state))["score.final"].min() > 1.9


@pytest.mark.parametrize(("env", "least"), [("cartpole500", 500), ("pendulum", -185)])
def test_the_preset_reaches_the_published_return(env, least):
    judged = ("sweep.objective=evaluation", "sweep.evaluation_episodes=500")
    assert train("algorithm=ppo", f"env={env}", "steps=100000", "seeds=3", *judged).runs["score"].median() >= least


def test_a_game_of_two_seats_is_refused():
    with pytest.raises(InputError, match="two seats"):
        population({"algorithm": "ppo", "env.id": "reinforce/KuhnPoker-v0"}, [0])
