"""Each claim of the verdict, on a formula whose answer is known."""

import math

import pytest
from formula import peak, sweep_formula
from scripted import both_directions

LEVELS = {"reinforce": 10, "ppo": 50, "ddpg": 30}
ALGORITHMS = ("env=pendulum", "algorithm=reinforce,ppo,ddpg", "steps=1000", "sweep.trials=12")


def level(settings):
    return LEVELS[settings["algorithm"]]


@both_directions
def test_the_algorithms_are_ranked_by_their_true_gaps(sign):
    verdict = sweep_formula(level, *ALGORITHMS, noise=1, sign=sign).verdict
    assert verdict.best.params["algorithm"] == "ppo" and "algorithm=ppo" in verdict.headline
    assert verdict.best_run.key == verdict.best.key
    gaps = {arm.best.params["algorithm"]: arm.versus_best for arm in verdict.arms}
    assert gaps["ppo"] is None and "Overturned" not in dict(verdict.lines)
    assert (gaps["reinforce"].mean, gaps["ddpg"].mean) == pytest.approx((sign * -40, sign * -20), abs=1)
    assert [heading for heading, _ in verdict.lines if heading[0].isdigit()] == ["1. ppo", "2. ddpg", "3. reinforce"]
    assert all(text.startswith("For ") for heading, text in verdict.lines if heading == "No effect shown")


LINEAR = ("gamma=0.9", "lr=0.01", "entropy=interval(0,1)", "clip_norm=interval(0,1)", "lr_decay=interval(0,1)")


def linear(settings):
    return 3 * settings["entropy"] + settings["clip_norm"]


@both_directions
def test_ablations_cover_their_true_differences_and_tell_the_three_answers_apart(sign):
    swept = sweep_formula(linear, *LINEAR, "sweep.runs=60", "sweep.explain_runs=150", noise=0.1, sign=sign)
    findings, lines = swept.verdict.leader, dict(swept.verdict.lines)
    for ablation in findings.ablations:
        assert ablation.params == findings.best.params | {ablation.key: ablation.value}
        low, high = ablation.gap.interval
        assert low <= sign * (linear(ablation.params) - linear(findings.best.params)) <= high
    assert lines["What mattered"].startswith("entropy=0.0 loses ") and "clip_norm=0.0 loses" in lines["What mattered"]
    assert "lr_decay by less than 0." in lines["No effect shown"] and "Not measured" not in lines
    assert 135 <= sum(len(trial.seeds) for trial in swept.store.trials() if trial.explains) <= 150

    lines = dict(
        sweep_formula(linear, *LINEAR, "sweep.runs=60", "sweep.explain_runs=14", sign=sign, noise=0.1).verdict.lines
    )
    assert lines["What mattered"].startswith("entropy") and lines["Not measured"].startswith("clip_norm and lr_decay")


def test_the_cost_that_it_names_measures_everything():
    words = ("entropy=interval(0,1)", "sweep.runs=30")
    unmeasured = sweep_formula(peak, *words, "sweep.explain_runs=0").verdict.leader
    assert not unmeasured.measured and not unmeasured.bounds and len(unmeasured.unmeasured) == 4
    assert not sweep_formula(peak, *words, f"sweep.explain_runs={unmeasured.runs_to_explain}").verdict.leader.unmeasured


def test_pure_noise_leads_to_no_claim_even_at_one_seed_a_trial():
    words = ("lr=0.01", "sweep.trials=8", "sweep.seeds=1", "sweep.finalists=0", "sweep.explain_runs=120")
    found = [sweep_formula(lambda _: 0, *words, f"seed={seed}").verdict.leader for seed in range(10)]
    assert sum(any(each.gap.excludes_zero for each in findings.measured) for findings in found) <= 1
    assert all(len(findings.gamma_profile) >= 6 for findings in found)


@both_directions
def test_the_gamma_profile_tunes_the_rate_at_each_gamma_on_other_seeds_than_it_reports(sign):
    def at_best_rate(gamma):
        return 100 - 8 * math.log((1 - gamma) / 0.1) ** 2

    def truth(settings):
        best_rate = 0.001 / (1 - settings["gamma"]) ** 0.7
        return at_best_rate(settings["gamma"]) - 10 * math.log(settings["lr"] / best_rate, 3) ** 2

    swept = sweep_formula(truth, noise=2, sign=sign)
    profile, (low, high) = swept.verdict.leader.gamma_profile, swept.verdict.leader.tied_gamma
    assert (profile[0].gamma, profile[-1].gamma) == (0.01, 0.99) and 0.7 < low <= high < 0.97
    assert [sign * point.score for point in profile] == pytest.approx([at_best_rate(p.gamma) for p in profile], abs=5)
    fresh, chose = set(), set()
    for trial in swept.store.trials():
        (fresh if trial.stage in ("confirm", "explain") else chose).update(trial.seeds)
    assert not fresh & chose


@both_directions
def test_a_better_setting_that_turns_up_is_named(sign):
    words = ("gamma=0.9", "lr=0.01", "entropy=interval(0,1)", "sweep.trials=1", "sweep.explain_runs=40")
    verdict = sweep_formula(lambda settings: 10 * settings["entropy"], *words, noise=0.1, sign=sign).verdict
    assert "entropy=1.0 beats the winner by" in dict(verdict.lines)["Better setting"]
    assert "better setting" in verdict.headline and not verdict.leader.bounds


def test_a_range_of_whole_numbers_is_widened_as_one():
    words = ("trainer=own_trainers:hill", "params.x=int(interval(1,3))", "sweep.trials=12")
    bounds = sweep_formula(lambda settings: settings["params"]["x"], *words, noise=0.1).verdict.leader.bounds
    assert bounds["params.x"].command.endswith("'params.x=int(interval(1,5))'")
