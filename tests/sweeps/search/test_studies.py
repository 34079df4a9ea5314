"""Studies of a formula, whose answers are known."""

import math

import numpy as np
import pytest
from formula import peak, sweep_formula
from scripted import both_directions

from reinforce.errors import InputError

TWO = ("env=cartpole,pendulum", "gamma=0.9", "sweep.explain_runs=0")


def two_peaks(settings):
    """Of 100 each, at lr = 0.001 on CartPole and 0.009 on Pendulum. Their mean is 90 at best, at 0.003."""
    top = 0.001 if settings["env.id"] == "CartPole-v1" else 0.009
    return 100 - 10 * math.log(settings["lr"] / top, 3) ** 2


def references(cartpole, pendulum):
    return f"sweep.reference_scores={{cartpole:{cartpole},pendulum:{pendulum}}}"


@both_directions
def test_one_setting_serves_all_environments(sign):
    study = sweep_formula(two_peaks, *TWO, "sweep.runs=60", references(100 * sign, 100 * sign), noise=1, sign=sign)
    best, (method,) = study.verdict.best, study.verdict.study.methods
    assert 0.0022 < best.params["lr"] < 0.004 and best.score == pytest.approx(0.9, abs=0.015)
    for own, env_id in zip(method.by_env.values(), ("CartPole-v1", "Pendulum-v1"), strict=True):
        assert sign * own.score.mean == pytest.approx(two_peaks({"env.id": env_id} | best.params), abs=1)
    assert (
        method.mean.mean == best.score == pytest.approx(sign * sum(e.score.mean for e in method.by_env.values()) / 200)
    )
    for run, own in zip(study.verdict.best_runs, method.by_env.values(), strict=True):
        assert sign * run.score == max(sign * score for score in own.scores)
    choosing = [trial for trial in study.store.trials() if trial.stage != "confirm"]
    assert 54 <= sum(len(trial.seeds) for trial in choosing) <= 60
    assert all([part.seeds for part in study.store.parts(trial)] == [trial.seeds] * 2 for trial in choosing)


@pytest.mark.parametrize("is_given", [True, False], ids=["given reference", "frozen reference"])
def test_scaling_one_environment_leaves_the_choice_alone(is_given):
    def study(factor):
        given = [references(100, 100 * factor)] * is_given
        return sweep_formula(two_peaks, *TWO, "sweep.runs=40", *given, units={"Pendulum-v1": factor})

    plain, scaled = study(1), study(1000)
    assert [trial.params for trial in scaled.search] == [trial.params for trial in plain.search]
    assert scaled.verdict.best.params == plain.verdict.best.params
    assert scaled.verdict.best.score == pytest.approx(plain.verdict.best.score)
    before, after = (each.verdict.study.methods[0].by_env["pendulum"].score.mean for each in (plain, scaled))
    assert after == pytest.approx(1000 * before)


def test_a_frozen_reference_is_the_best_of_all_methods_first_waves():
    def truth(settings):
        return two_peaks(settings) + 50 * (settings["baseline"] == "mean")

    study = sweep_formula(truth, *TWO, "baseline=none,mean", "sweep.compare=baseline", "sweep.runs=60", noise=0)
    first = [study.store.trial(f"search-{e.number:05d}-1") for arm in (0, 1) for e in study.store.waves(arm)[0].entries]
    scale = study.verdict.study.scales["pendulum"]
    assert scale.source == "first wave" and scale.reference > 140
    assert scale.reference == pytest.approx(max(part.score for part in first), abs=0.06)
    assert f"pendulum:{scale.reference}" in study.verdict.best.command


def test_noise_is_not_taken_for_a_reference():
    study = sweep_formula(lambda _: 0, *TWO, "sweep.runs=20", noise=0.01).verdict
    assert {(scale.source, scale.reference) for scale in study.study.scales.values()} == {("arbitrary", 0.25)}
    assert "arbitrary" in dict(study.lines)["Normalised"]


def test_a_reference_must_beat_the_random_policy():
    with pytest.raises(InputError, match="pendulum=-5 must be better than the random policy's score, 0"):
        sweep_formula(two_peaks, *TWO, references(100, -5))


def test_each_compared_value_is_tuned_on_its_own():
    def truth(settings):
        """The better method is poor at the other's rate."""
        return peak({"lr": settings["lr"] / 10}) + 15 if settings["entropy"] else peak(settings)

    sizes = ("gamma=0.9", "sweep.runs=80", "sweep.explain_runs=0")
    study = sweep_formula(truth, "entropy=0,0.1", "sweep.compare=entropy", *sizes, noise=1)
    plain, better = study.verdict.arms
    assert 0.002 < plain.best.params["lr"] < 0.0045 and 0.02 < better.best.params["lr"] < 0.045
    assert better.leads and study.verdict.best == better.best and plain.versus_best.is_behind(1)
    assert plain.versus_best.interval[0] < -15 < plain.versus_best.interval[1]
    (check,) = study.verdict.cross_checks
    assert check.score.mean == pytest.approx(peak(better.best.params), abs=1)
    (gap,) = study.verdict.study.gaps
    assert (gap.a, gap.b, gap.probability.mean) == ("entropy=0.0", "entropy=0.1", 0)
    assert [method.name for method in study.verdict.study.methods] == ["entropy=0.1", "entropy=0.0"]
    spent = [
        sum(t.cost for t in study.store.trials() if t.stage not in ("confirm", "cross") and t.params["entropy"] == e)
        for e in (0, 0.1)
    ]
    assert 36 <= min(spent) <= max(spent) <= 40


def test_environments_that_are_tuned_apart_each_get_their_best_and_the_whole_budget():
    def truth(settings):
        return two_peaks(settings) + 20 * (settings["baseline"] == "mean")

    words = ("baseline=none,mean", "sweep.compare=[baseline,env]", "sweep.runs=60", references(100, 1e5))
    study = sweep_formula(truth, *TWO, *words, noise=1, units={"Pendulum-v1": 1000})
    cartpole, pendulum = study.verdict.by_environment()
    assert (cartpole.leader.name, pendulum.leader.name) == ("cartpole baseline=mean", "pendulum baseline=mean")
    assert 0.0006 < cartpole.best.params["lr"] < 0.0016 and 0.0055 < pendulum.best.params["lr"] < 0.015
    assert [own.best.score for own in (cartpole, pendulum)] == pytest.approx([120, 120_000], rel=0.02)
    (gap,) = study.verdict.study.gaps
    assert (gap.a, gap.b) == ("baseline=none", "baseline=mean")
    assert gap.difference.interval[0] < -0.2 < gap.difference.interval[1] < 0
    on_pendulum = [
        t.cost for t in study.store.trials() if t.stage not in ("confirm", "cross") and t.params["env"] == "pendulum"
    ]
    assert 54 <= sum(on_pendulum) <= 60


@pytest.mark.parametrize("where", [(), ("env=cartpole,pendulum",)], ids=["one environment", "tuned apart"])
def test_the_luck_of_a_search_is_no_difference_between_methods(where):
    """Two short searches find settings that truly differ, although the compared key does nothing."""
    compared = "sweep.compare=[clip_norm,env]" if where else "sweep.compare=clip_norm"
    words = (*where, "clip_norm=1,2", compared, "gamma=0.9", "sweep.runs=8", "sweep.seeds=1", "sweep.explain_runs=0")

    def truth(settings, random):
        """The seeds of a search are far noisier than those that confirm, so that its luck shows."""
        seed = random.bit_generator.seed_seq.entropy[0]
        return peak(settings) + np.random.default_rng(seed).normal(0, 1 if seed // 10**8 % 10 == 4 else 100)

    verdicts = [sweep_formula(truth, *words, f"seed={seed}", noise=None).verdict for seed in range(5)]
    assert sum(bool(verdict.cross_checks) for verdict in verdicts) >= 3
    assert not any(verdict.study.gaps[0].difference.excludes_zero for verdict in verdicts)
