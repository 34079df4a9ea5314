"""REINFORCE's update against exact expectations and against plain torch."""

import itertools

import numpy as np
import pytest
import torch
from engine_support import assert_close, collect, sequential
from probe_envs import Bandit, Steady, Tiny, env_id
from running import population, train

from reinforce.arrays import join, select
from reinforce.learning.fit import fit_metrics
from reinforce.rollouts.episodes import Episodes

BASELINES = ("none", "mean", "leave_one_out", "value")
TABLE = {"env.id": env_id(Tiny), "policy": "linear", "optimizer": "sgd"}


def trajectories(state=0, time=0):
    """Every list of (state, action, reward) in Tiny, with the probability that the environment contributes."""
    for action in range(2):
        step = (state, action, Tiny.REWARDS[state][action])
        for following, chance in Tiny.NEXT[state][action].items():
            ends = following is None or time + 1 == Tiny.HORIZON
            for rest, later in [([], 1.0)] if ends else trajectories(following, time + 1):
                yield [step, *rest], chance * later


def exact_objective(policy, estimator, gamma):
    """By dynamic programming, with no log-derivative: a number whose gradient is the estimator's expectation."""

    def action_values(state, time):
        return torch.stack(
            [
                torch.tensor(Tiny.REWARDS[state][action], dtype=torch.float64)
                + sum(gamma * chance * value(following, time + 1) for following, chance in chances.items())
                for action, chances in enumerate(Tiny.NEXT[state])
            ]
        )

    def value(state, time):
        return 0.0 if state is None or time == Tiny.HORIZON else policy[state] @ action_values(state, time)

    def undiscounted_visits(state, time):
        """Σ_t E[Σ_a π(a | s_t) Q(s_t, a)], where only that π is differentiated."""
        if state is None or time == Tiny.HORIZON:
            return 0.0
        return policy[state] @ action_values(state, time).detach() + sum(
            policy[state, action].detach() * chance * undiscounted_visits(following, time + 1)
            for action, chances in enumerate(Tiny.NEXT[state])
            for following, chance in chances.items()
        )

    return undiscounted_visits(0, 0) if estimator == "to_go" else value(0, 0)


def packed(trainer, state, batches):
    """Each batch of trajectories as the episodes of one run."""
    episodes = [episode for batch in batches for episode in batch]
    states, actions, rewards = np.array([step for episode in episodes for step in episode]).T
    episode_steps, run_episodes = (np.cumsum([0, *map(len, parts)]) for parts in (episodes, batches))
    observations, run_steps = np.eye(2, dtype=np.float32)[states.astype(int)], episode_steps[run_episodes]
    return Episodes(
        observations,
        trainer.policy.outputs(state, observations, run_steps),
        actions[:, None].astype(np.float32),
        rewards.copy(),
        np.empty((len(rewards), 0)),
        np.zeros(len(rewards), np.int8),
        np.ones(len(episodes), bool),
        np.zeros((len(episodes), 2), np.float32),
        episode_steps,
        run_episodes,
        run_steps,
    )


def every_update(flat, size):
    """After some training: the policy in torch, and the probability and SGD step at rate 1 of every possible batch."""
    trainer, state = population(TABLE | {"episodes": 12, "episodes_per_update": size} | flat, [1])
    state = trainer.advance(state, until=0.5)  # so that the baseline has learned something
    table = sequential(trainer.policy.network, state["policy"][0])
    policy = table(torch.eye(2).double()).softmax(dim=1)
    listed = [(steps, chance * np.prod([policy[s, a].item() for s, a, _ in steps])) for steps, chance in trajectories()]
    batches, chances = zip(*(zip(*batch, strict=True) for batch in itertools.product(listed, repeat=size)), strict=True)
    copies = join([select(state, np.zeros(len(batches), int))]) | {"lr": np.ones(len(batches))}
    trainer.algorithm.update(copies, packed(trainer, copies, batches))
    return trainer.policy.network, table, policy, np.prod(chances, axis=1), copies["policy"] - state["policy"]


@pytest.mark.parametrize("gamma", [1.0, 0.5])
@pytest.mark.parametrize("baseline", BASELINES)
@pytest.mark.parametrize("estimator", ["trajectory", "to_go", "discounted"])
def test_the_expected_update_is_the_exact_gradient(estimator, baseline, gamma):
    flat = {"estimator": estimator, "baseline": baseline, "gamma": gamma}
    network, table, policy, chances, steps = every_update(flat, size=2)
    assert chances.sum() == pytest.approx(1)
    exact = torch.autograd.grad(exact_objective(policy, estimator, gamma), list(table.parameters()))
    assert_close(network.unpack(chances @ steps), exact, 1e-5)


def variance(chances, steps):
    return chances @ ((steps - chances @ steps) ** 2).sum(axis=1)


@pytest.mark.parametrize("baseline", BASELINES[1:])
def test_a_baseline_lowers_the_exact_variance(baseline):
    frozen = {"lr": 1e-12, "episodes": 120}
    plain, lowered = (variance(*every_update(frozen | {"baseline": b}, 3)[3:]) for b in ("none", baseline))
    assert lowered < 0.7 * plain


@pytest.mark.parametrize("size", [1, 4])
def test_the_logged_variance_is_that_of_one_episodes_gradient(size):
    exact = variance(*every_update({"lr": 1e-12}, 1)[3:])
    trainer, state = population(TABLE | {"lr": 1e-12, "episodes": 2400, "episodes_per_update": size}, [1])
    assert trainer.outcome(trainer.advance(state))["curve.gradient_variance"].mean() == pytest.approx(exact, rel=0.12)


@pytest.mark.parametrize(("baseline", "explained"), [("value", 1.0), ("mean", 0.0)])
def test_explained_variance_is_1_for_a_perfect_baseline_and_0_for_a_constant(baseline, explained):
    clock = {"env.id": env_id(Steady), "env.wrappers": ["gymnasium.wrappers.TimeAwareObservation"]}
    trainer, state = population(clock | {"baseline": baseline, "episodes": 400, "lr_decay": 1}, [0])
    curve = trainer.outcome(trainer.advance(state))["curve.explained_variance"]
    assert curve[0, -5:] == pytest.approx(explained, abs=0.02)


def test_explained_variance_pools_the_updates_of_a_bin():
    trainer, state = population({"baseline": "mean", "episodes": 1000}, [0])
    random = np.random.default_rng(0)
    targets = random.normal(5, 2, (10, 7, 1)) + np.arange(10)[:, None, None]
    residuals, episodes = random.normal(1, 1.5, targets.shape), collect(trainer, state, 1)
    for update in zip(targets, residuals, strict=True):
        metrics = dict.fromkeys(trainer.algorithm.metrics, np.zeros(1)) | fit_metrics(*update, np.array([0, 7]))
        trainer._history.record(state, episodes, metrics)
    explained = trainer.outcome(state)["curve.explained_variance"][0, 0]
    assert explained == pytest.approx(1 - residuals.var() / targets.var(), rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"entropy": 0.3, "clip_norm": 2.0, "episodes_per_update": 3, "lr_decay": 0.5}])
@pytest.mark.parametrize(("name", "reference"), [("adam", torch.optim.Adam), ("sgd", torch.optim.SGD)])
def test_updates_match_plain_torch(name, reference, options):
    size, updates, lr, gamma = options.get("episodes_per_update", 1), 4, 0.002, 0.9
    trainer, state = population(
        {"optimizer": name, "lr": lr, "gamma": gamma, "episodes": size * updates} | options, [5]
    )
    module = sequential(trainer.policy.network, state["policy"][0])
    optimizer = reference(module.parameters(), lr=lr)
    for update in range(updates):
        episodes = collect(trainer, state, size)
        to_go = [
            sum(gamma**k * reward for k, reward in enumerate(rewards[t:]))
            for rewards in np.split(episodes.rewards, episodes.episode_steps[1:-1])
            for t in range(len(rewards))
        ]
        policy = torch.distributions.Categorical(logits=module(torch.tensor(episodes.observations).double()))
        gain = policy.log_prob(torch.tensor(episodes.actions[:, 0])) @ torch.tensor(to_go)
        optimizer.zero_grad()
        (-(gain + options.get("entropy", 0) * policy.entropy().sum()) / size).backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), options.get("clip_norm", np.inf))
        optimizer.param_groups[0]["lr"] = lr * (1 - options.get("lr_decay", 0) * update / updates)
        optimizer.step()

        state = trainer.advance(state, until=(update + 1) / updates)
        assert_close(trainer.policy.network.unpack(state["policy"][0]), module.parameters(), 2e-5)


@pytest.mark.parametrize("baseline", BASELINES)
def test_a_one_step_bandit_is_learned(baseline):
    flat = {"env.id": env_id(Bandit), "baseline": baseline, "episodes_per_update": 2, "normalize_advantages": True}
    trainer, state = population(flat | {"episodes": 400}, range(5))
    assert trainer.outcome(trainer.advance(state))["score.final"].mean() > 1.9  # random play scores 1.5


# Mean return of the last 30 episodes and its standard error over 200 seeds, from an independent implementation.
@pytest.mark.parametrize(
    ("gamma", "lr", "mean", "error"),
    [
        (0.55, 0.001, 24, 0.4),
        (0.55, 0.00316, 24, 0.8),
        (0.55, 0.01, 23, 1.6),
        (0.89, 0.001, 45, 0.7),
        (0.89, 0.00316, 104, 2.9),
        (0.89, 0.01, 89, 4.3),
        (0.99, 0.001, 84, 2.1),
        (0.99, 0.00316, 171, 1.9),
        (0.99, 0.01, 125, 3.8),
    ],
)
def test_the_textbook_experiment_scores_as_measured_elsewhere(gamma, lr, mean, error):
    score = train("experiment=textbook", f"gamma={gamma}", f"lr={lr}", "seeds=200").best["score"]
    assert abs(score - mean) < 3 * 2**0.5 * error + 0.5  # the half is for the table's rounding
