"""Users' losses: their gradients against the kernels', and each run against itself alone."""

import numpy as np
import pytest
import torch
from algorithm_support import DIALS
from engine_support import collect
from probe_envs import AnySpace, Masked, env_id
from running import TESTS, population

from reinforce.algorithms.losses.batch import Batch
from reinforce.algorithms.losses.experience import Experience, Minibatch
from reinforce.algorithms.losses.views import OneRun
from reinforce.arrays import select
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from reinforce.training.trainer import Run, Trainer

EXAMPLES = f"{TESTS.parent}/examples/losses.py"
SGD = {"optimizer": "sgd", "lr": 0.01, "episodes": 3, "episodes_per_update": 3, "policy.hidden": [8]}
PPO = {"algorithm": "ppo", "algorithm.steps_per_update": 60, "algorithm.minibatch": 20, "algorithm.epochs": 3}
SPACES = {
    "discrete": {},
    "real": {"env.id": DIALS, "env.kwargs": {"varied": True}},
    "mixed": {"env.id": env_id(AnySpace)},
    "masked": {"env.id": env_id(Masked), "policy": "scorer"},
    "two seats": {"env.id": "reinforce/KuhnPoker-v0", "episodes": 9, "episodes_per_update": 9},
}


def with_loss(flat, name, /, **arguments):
    return flat | {"loss": name if ":" in name else f"own_losses:{name}", "loss.kwargs": arguments}


def trained(flat):
    """The change of two runs' weights, which under SGD is their gradient, and their outcome."""
    trainer, start = population(flat, [0, 1])
    end = trainer.advance(start)
    return end["policy"] - start["policy"], trainer.outcome(end)


def assert_same_change(flat, expected_flat, curves=("loss", "entropy")):
    (change, outcome), (expected, expected_outcome) = trained(flat), trained(expected_flat)
    assert np.abs(expected).max() > 1e-4
    np.testing.assert_allclose(change, expected, atol=1e-4 * np.abs(expected).max() + 1e-7)
    for name in curves:
        np.testing.assert_allclose(outcome[f"curve.{name}"], expected_outcome[f"curve.{name}"], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("space", SPACES)
def test_the_example_gives_the_gradient_of_reinforce(space):
    flat = SGD | SPACES[space] | {"entropy": 0.1, "gamma": 0.9, "estimator": "discounted", "baseline": "value"}
    assert_same_change(with_loss(flat, f"{EXAMPLES}:reinforce"), flat)
    assert_same_change(with_loss(flat, "through_the_distribution"), flat)
    assert_same_change(with_loss(flat, "alone", loss="through_the_distribution"), flat)


@pytest.mark.parametrize("space", ["discrete", "real", "mixed", "masked"])
def test_the_example_gives_the_steps_of_ppo(space):
    flat = SGD | PPO | SPACES[space] | {"episodes": None, "steps": 60, "entropy": 0.1, "lr": 0.03}
    flat["normalize_advantages"] = True
    curves = ("loss", "clip_fraction", "approximate_kl")
    assert_same_change(with_loss(flat, f"{EXAMPLES}:ppo", clip=0.01), flat | {"algorithm.clip": 0.01}, curves)
    assert np.nanmin(trained(flat | {"algorithm.clip": 0.01})[1]["curve.clip_fraction"]) > 0


@pytest.mark.parametrize("space", ["discrete", "real", "mixed", "masked"])
@pytest.mark.parametrize("loss", ["with_entropy", "with_the_distributions_entropy"])
def test_entropy_has_the_gradient_of_the_built_in_bonus(space, loss):
    flat = SGD | SPACES[space]
    assert_same_change(with_loss(flat, loss, weight=3), flat | {"entropy": 3})


def test_a_fixed_spread_stays_fixed():
    change, _ = trained(with_loss(SGD | SPACES["real"] | {"policy.learn_spread": False}, "through_the_distribution"))
    assert not change[:, :2].any() and change.any()


def played(flat):
    """The second run's batch, its steps among all, and all episodes."""
    trainer, state = population(flat, [0, 1])
    episodes = collect(trainer, state, flat["episodes_per_update"])
    minibatch = Minibatch(
        Experience(trainer.policy, state, episodes, episodes.rewards[:, None]), episodes.outputs, episodes.run_steps
    )
    return Batch(minibatch, OneRun(minibatch, 1), {}), slice(*episodes.run_steps[1:]), episodes


def test_the_batch_holds_one_runs_steps():
    batch, rows, episodes = played(SGD | {"gamma": 0.5})
    lengths = np.diff(episodes.episode_steps)[3:]
    left = np.concatenate([np.arange(length, 0, -1) for length in lengths])
    np.testing.assert_allclose(batch.returns, 2 - 2 * 0.5**left)
    assert batch.episode.tolist() == np.repeat([0, 1, 2], lengths).tolist() and batch.episode_count == 3
    assert batch.time.tolist() == [t for length in lengths for t in range(length)]
    assert batch.episode_returns.tolist() == lengths.tolist()
    np.testing.assert_array_equal(batch.observations, episodes.observations[rows])
    assert isinstance(batch.distribution, torch.distributions.Categorical) and batch.actions.dtype == torch.int64
    torch.testing.assert_close(batch.distribution.log_prob(batch.actions), batch.old_log_prob)


def test_the_second_seat_gains_what_the_first_loses():
    batch, _, _ = played(SGD | SPACES["two seats"])
    first_players = batch.episode_returns[batch.episode]
    assert set(batch.seat.tolist()) == {0, 1}
    torch.testing.assert_close(batch.returns.sign(), torch.where(batch.seat == 0, first_players, -first_players).sign())


def test_a_mixed_action_can_be_sampled_in_the_order_of_its_factors():
    batch, _, _ = played(SGD | SPACES["mixed"])
    sample = batch.distribution.sample()
    assert sample.shape == batch.actions.shape and batch.distribution.log_prob(sample).min() > -100
    assert ((sample % 1 == 0).all(0) == (batch.actions % 1 == 0).all(0)).all()


def test_grpo_gives_each_step_its_episodes_standard_score():
    flat = SGD | {"policy": "linear", "policy.init": "zeros", "lr": 1.0}
    change, _ = trained(with_loss(flat, f"{EXAMPLES}:grpo"))
    batch, _, _ = played(flat)
    totals = np.bincount(batch.episode, batch.rewards)
    scores = ((totals - totals.mean()) / totals.std())[batch.episode]
    slope = scores * (batch.actions.numpy() - 0.5)  # of the second logit, under a uniform policy
    layer = Trainer(Settings.of(flat)).policy.network.unpack(change[1])
    np.testing.assert_allclose(layer["0.weight"][1], slope @ batch.observations.numpy() / len(slope), rtol=1e-3)


@pytest.mark.parametrize("space", ["discrete", "real", "mixed", "masked"])
def test_the_kl_penalty_holds_the_policy_near_the_one_that_acted(space):
    flat = SGD | PPO | SPACES[space] | {"episodes": None, "steps": 60, "algorithm.epochs": 40, "optimizer": "adam"}
    flat |= {"lr": 0.003, "normalize_advantages": True}
    free, held = (trained(with_loss(flat, f"{EXAMPLES}:kl_penalty", beta=beta))[1] for beta in (0, 30))
    assert 0 < np.nanmean(held["curve.kl"]) < np.nanmean(free["curve.kl"]) / 5


@pytest.mark.parametrize("loss", ["reductions", "elementwise"])
@pytest.mark.parametrize("algorithm", [{}, PPO])
def test_one_call_for_all_runs_gives_the_gradient_of_a_call_for_each(loss, algorithm):
    flat = SGD | algorithm | {"episodes": 6}
    packed, apart = with_loss(flat, loss, beta=0.3), with_loss(flat, "alone", loss=loss, beta=0.3)
    assert [Trainer(Settings.of(each)).algorithm.loss.is_packed for each in (packed, apart)] == [True, False]
    assert_same_change(packed, apart, ("loss", "spread", "beta") if loss == "reductions" else ("loss",))


@pytest.mark.parametrize("loss", ["capped_in_place", "capped_if_a_tensor", "capped_if_readable"])
def test_stand_ins_do_not_change_a_loss_on_numbers_that_were_not_tried(loss):
    assert_same_change(with_loss(SGD, loss), with_loss(SGD, "alone", loss=loss))
    assert Trainer(Settings.of(with_loss(SGD, loss))).algorithm.loss.is_packed == (loss == "capped_in_place")


def test_a_loss_whose_gradient_is_only_rarely_other_than_zero_is_accepted():
    assert not trained(with_loss({"episodes": 2}, "on_jackpots"))[0].any()


@pytest.mark.parametrize("name", ["reinforce", "ppo", "kl_penalty", "grpo"])
def test_the_examples_are_called_once_for_all_runs(name):
    assert Trainer(Settings.of(with_loss(SGD, f"{EXAMPLES}:{name}"))).algorithm.loss.is_packed


@pytest.mark.parametrize(
    ("loss", "flat"),
    [
        *((loss, {}) for loss in ("reductions", "elementwise", "by_length", "by_value", "by_type", "noisy")),
        *((loss, PPO) for loss in ("reductions", "noisy")),
        *(("reductions", PPO | SPACES[space]) for space in ("real", "mixed")),
        (f"{EXAMPLES}:kl_penalty", PPO | SPACES["masked"] | {"policy": "mlp", "env.kwargs": {"dials": True}}),
        ("reductions", {"policy": "module", "policy.module": "probe_modules.Gated"}),
    ],
)
def test_a_run_trains_to_the_same_bits_alone_and_among_others(loss, flat):
    flat = {"episodes": 24, "episodes_per_update": 2} | flat
    own = Run(Settings.of(with_loss(flat, loss, beta=0.3)), 7)
    other = Settings.of(with_loss(flat | {"episodes": 15, "algorithm.minibatch": 7}, loss, beta=2))
    assert other.structure == own.settings.structure
    trainer = Trainer(own.settings)
    assert trainer.algorithm.loss.is_packed == (not loss.startswith(("by_", "noisy")))
    alone = trainer.advance(trainer.start([own]))
    assert alone["progress"] == 1 and not alone["diverged"]

    trainer = Trainer(other)
    paused = trainer.advance(trainer.start([Run(other, 1), Run(other, 2), own, Run(other, 3)]), until=0.5)
    among = select(trainer.advance(select(paused, slice(1, 4))), slice(1, 2))
    for name in alone:
        np.testing.assert_array_equal(among[name], alone[name], err_msg=name)


def test_a_run_that_overflows_diverges_alone():
    sound, wild = (Run(Settings.of(with_loss(SGD, "reductions", beta=beta)), 0) for beta in (0.3, 1e60))
    trainer = Trainer(sound.settings)
    together = trainer.advance(trainer.start([wild, sound]))
    assert together["diverged"].tolist() == [True, False]
    np.testing.assert_array_equal(together["policy"][1], trainer.advance(trainer.start([sound]))["policy"][0])


def test_arguments_keep_their_types_and_records_keep_clear_of_other_curves():
    _, outcome = trained(with_loss(SGD, "powers", count=2, name="count"))
    assert np.nanmean(outcome["curve.count"]) == 2 and np.nanmean(outcome["curve.loss_entropy"]) == 7
    assert np.nanmax(outcome["curve.entropy"]) < 0.7


@pytest.mark.parametrize(
    ("flat", "message"),
    [
        (with_loss({}, "unsummed"), r"returned a tensor of shape \[5\], which is no scalar"),
        (with_loss({}, "as_number"), "returned a float"),
        (with_loss({}, "of_old"), "has no gradient"),
        (with_loss({}, "misspelt"), "(?s)own_losses.py.*Did you mean log_prob"),
        (with_loss({}, "recording_steps"), "records steps as a tensor"),
        (with_loss({}, "counting"), "no memory"),
        (with_loss({}, "plain", beta=1), "unexpected keyword argument 'beta'"),
        (with_loss({}, "with_entropy"), "missing a required argument: 'weight'"),
        (with_loss({}, f"{EXAMPLES}:grpo"), "Set episodes_per_update to 2 or more"),
        (with_loss({}, "standard_scores"), "Set episodes_per_update to 2 or more"),
        (with_loss({}, "absent"), "cannot be imported"),
        (with_loss({"baseline": "factored"}, "plain"), "Use another baseline"),
    ],
)
def test_a_loss_that_cannot_train_is_refused_with_the_reason(flat, message):
    with pytest.raises(InputError, match=message):
        Trainer(Settings.of(flat))
