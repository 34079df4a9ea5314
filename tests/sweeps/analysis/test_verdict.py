"""Each claim of the verdict, on a formula whose answer is known."""

import math

import pytest
from formula import peak, sweep_formula

both_directions = pytest.mark.parametrize("sign", [1, -1], ids=["maximise", "minimise"])
LEVELS = {"reinforce": 10, "ppo": 50, "ddpg": 30}
ALGORITHMS = ("env=pendulum", "algorithm=reinforce,ppo,ddpg", "steps=1000", "sweep.trials=12")


def level(settings):
    return LEVELS[settings["algorithm"]]


@both_directions
def test_the_best_algorithm_is_named_best(sign):
    verdict = sweep_formula(level, *ALGORITHMS, sign=sign).verdict
    assert verdict.best.params["algorithm"] == "ppo" and "algorithm=ppo" in verdict.headline
    assert verdict.best_run.key == verdict.best.key


@both_directions
def test_each_other_algorithm_is_behind_by_its_true_gap(sign):
    """The noise follows the seed alone, so pairing by seed cancels it."""
    verdict = sweep_formula(level, *ALGORITHMS, sign=sign).verdict
    gaps = {arm.best.params["algorithm"]: arm.versus_best for arm in verdict.arms}
    assert gaps["ppo"] is None and "Overturned" not in dict(verdict.lines)
    assert gaps["reinforce"].interval == pytest.approx([sign * -40] * 2)
    assert gaps["ddpg"].interval == pytest.approx([sign * -20] * 2)


@both_directions
def test_a_race_that_luck_decided_is_overturned_on_fresh_seeds(sign):
    noisy = ("env=pendulum", "algorithm=reinforce,ppo", "steps=1000", "sweep.trials=2", "sweep.seeds=1")
    verdicts = [sweep_formula(level, *noisy, f"seed={seed}", noise=1000, sign=sign).verdict for seed in range(8)]
    said = {(verdict.best.params["algorithm"], "Overturned" in dict(verdict.lines)) for verdict in verdicts}
    assert said == {("ppo", False), ("reinforce", True)}


def test_importances_are_the_shares_of_the_variance():
    """For independent uniform inputs, the shares of 3x + y are 0.9 and 0.1."""
    space = ("gamma=0.9", "lr=0.01", "entropy=interval(0,1)", "clip_norm=interval(0,1)", "lr_decay=interval(0,1)")
    verdict = sweep_formula(lambda s: 3 * s["entropy"] + s["clip_norm"], *space, noise=0.05).verdict
    effects = verdict.leader.effects
    assert [effect.importance for effect in effects.values()] == pytest.approx([0.9, 0.1, 0], abs=0.05)
    assert [effect.mattered for effect in effects.values()] == [True, True, False]
    assert dict(verdict.lines)["What mattered"].startswith("entropy")


@both_directions
def test_the_gamma_curve_follows_the_truth_at_the_best_rate(sign):
    def at_best_rate(gamma):
        return 100 - 8 * math.log((1 - gamma) / 0.1) ** 2

    curve = sweep_formula(
        lambda s: peak(s) - 100 + at_best_rate(s["gamma"]), noise=1, sign=sign
    ).verdict.leader.gamma_curve
    assert curve.tied[0] <= 0.9 <= curve.tied[1] and curve.tied[0] > 0.7 and curve.tied[1] < 0.97
    assert curve.score == pytest.approx([sign * at_best_rate(gamma) for gamma in curve.gamma], abs=8)


def test_a_list_is_widened_on_the_scale_that_its_key_declares():
    lists = ("gamma=0.9", "lr=0.0001,0.0003,0.001", "entropy=0.1,0.2,0.3")
    bounds = sweep_formula(lambda s: peak(s) + 100 * s["entropy"], *lists, noise=0.1).verdict.leader.bounds
    assert bounds["lr"].command.endswith("'lr=tag(log,interval(0.0001,0.01))'")
    assert bounds["entropy"].command.endswith("'entropy=interval(0.1,0.5)'")
