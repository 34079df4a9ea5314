"""What each sampler proposes after given trials."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from scipy import stats
from scripted import both_directions, plan_of, trial

from sweeps.config.space import units
from sweeps.search.bayes import Bayes
from sweeps.search.journal import write_journal
from sweeps.search.sampler import Grid, Uniform, wave_of
from sweeps.search.selection import Evidence
from sweeps.search.tpe import Tpe, _unit_distribution
from sweeps.store.folder import Store

MIXED = ("trainer=own_trainers:hill", "params.x=interval(0,1)", "params.kind=a,b,c")


def arm_and_budget(*words, **sizes):
    plan = plan_of(*words)
    return plan.arms[0], replace(plan.budget(plan.arms[0]), **{"first_wave": 10, "wave": 5} | sizes)


def tried(proposals, score=lambda params: 0):
    return [trial(number, [score(params)], params) for number, params in enumerate(proposals)]


def hill(params):
    return 1 - abs(params["params.x"] - 0.7) + (params["params.kind"] == "b")


def on_the_hill(sign):
    settings = [{"params.x": x / 10, "params.kind": kind} for x in range(1, 11, 2) for kind in "abc"]
    return tried(settings, lambda params: sign * hill(params))


def test_waves_follow_the_first_at_fixed_places():
    assert [wave_of(index, 10, 4) for index in (10, 13, 14)] == [range(10, 14), range(10, 14), range(14, 18)]


def test_a_grid_goes_on_with_what_is_untried():
    arm, budget = arm_and_budget("gamma=0.5,0.9", "lr=0.001,0.01,0.1")
    assert Grid(arm, 0, 1).ask(tried(arm.grid()[1:3]), 3, budget) == [arm.grid()[place] for place in (0, 3, 4)]


@pytest.mark.parametrize("kind", [Uniform, Tpe, lambda *known: Bayes(*known, start={})])
def test_the_first_wave_starts_with_both_ends_of_gamma(kind):
    arm, budget = arm_and_budget()
    wave = kind(arm, 0, 1).ask([], 99, budget)
    assert [params["gamma"] for params in wave[:2]] == [0.99, 0.01] and len({params["lr"] for params in wave}) == 10
    assert wave != kind(arm, 1, 1).ask([], 99, budget)
    if kind is not Uniform:  # a Latin hypercube has one point in each tenth, give or take rounding
        points = np.sort([units(arm.space, params) for params in wave], axis=0)
        assert np.abs(points - np.arange(0.05, 1, 0.1)[:, None]).max() < 0.056


@pytest.mark.parametrize("kind", [Uniform, Tpe])
@pytest.mark.parametrize("done", [0, 10])
def test_a_wave_that_is_asked_for_in_parts_is_the_same(kind, done):
    arm, budget = arm_and_budget(prunes=True)
    sampler = kind(arm, 0, 1)
    before = tried(sampler.ask([], 10, budget), lambda params: params["lr"])[:done]
    whole, start = sampler.ask(before, 99, budget), sampler.ask(before, 2, budget)
    assert len(whole) == (5 if done else 10) and start + sampler.ask(before + tried(start), 99, budget) == whole


def test_random_search_is_uniform():
    arm, budget = arm_and_budget(*MIXED)
    values = [params["params.x"] for params in Uniform(arm, 0, 1).ask([None] * 10, 300, budget)]
    assert len(values) == 300 and stats.kstest(values, "uniform").pvalue > 0.01 and not {0, 1} <= set(values)


@both_directions
@pytest.mark.parametrize("kind", [Tpe, lambda *known: Bayes(*known, start={})], ids=["tpe", "bayes"])
def test_a_later_wave_goes_where_the_scores_are_good(kind, sign):
    arm, budget = arm_and_budget(*MIXED, first_wave=15, wave=9)
    wave = kind(arm, 0, sign).ask(on_the_hill(sign), 99, budget)
    assert len(wave) == 9 and np.median(list(map(hill, wave))) > 1.5  # at random it would be about 0.9


def test_tpe_avoids_settings_whose_runs_were_lost_whatever_they_scored():
    arm, budget = arm_and_budget(*MIXED, first_wave=15, wave=9)
    lost = {"scores": [50.0], "state": "diverged"}
    trials = [replace(each, **lost) if each.params["params.kind"] == "a" else each for each in on_the_hill(1)]
    assert np.median(list(map(hill, Tpe(arm, 0, 1).ask(trials, 99, budget)))) > 1.5


def test_bayes_puts_its_favourites_first_repeats_nothing_and_leaves_no_tiny_wave():
    arm, budget = arm_and_budget(*MIXED, first_wave=15)
    trials, sampler = on_the_hill(1), Bayes(arm, 0, 1, {})
    wave = sampler.ask(trials, 6, budget)
    surrogate = Evidence(arm.space, trials, 1, range(15)).surrogate
    assert np.all(np.diff(surrogate.mean(np.array([units(arm.space, params) for params in wave]))) <= 0)
    assert len({str(params) for params in wave + [each.params for each in trials]}) == 15 + 6
    assert len(sampler.ask(trials, 7, budget)) == 5


def test_bayes_tunes_the_other_keys_at_a_pinned_value():
    arm, _ = arm_and_budget(*MIXED)
    evidence, random = Evidence(arm.space, on_the_hill(1), 1), np.random.default_rng(0)
    found = Bayes(arm, 0, 1, {}).best_with({"params.kind": "c"}, evidence, 3, 0, random)
    assert len(found) == 3 and all(0.9 < hill(params) <= 1 for params in found)


def test_bayes_stops_when_every_setting_has_been_tried():
    arm, budget = arm_and_budget("gamma=0.5,0.9", "lr=0.001,0.01,0.1", first_wave=4)
    trials, sampler = tried(arm.grid(), lambda params: params["lr"]), Bayes(arm, 0, 1, {})
    assert sampler.ask(trials[1:], 99, budget) == arm.grid()[:1] and sampler.ask(trials, 99, budget) == []


@pytest.mark.parametrize(("gamma", "place"), [(0.912345, 2), (0.99, 0), (0.01, 1)])
def test_the_starting_values_are_tried_once_and_displace_neither_end_of_gamma(gamma, place):
    arm, budget = arm_and_budget()
    start = {"gamma": gamma, "lr": 0.00123456}
    sampler = Bayes(arm, 0, 1, start)
    wave = sampler.ask([], 4, budget)
    assert wave[place] == start and [params["gamma"] for params in wave[:2]] == [0.99, 0.01]
    rest = sampler.ask(tried(wave), 99, budget)
    assert len(rest) == 6 and start not in rest
    assert sampler.ask(tried(sampler.ask([], 4, budget)[3:]), 99, budget)[0] == start


@both_directions
def test_optuna_reads_the_search_in_its_own_units(sign):
    arm, _ = arm_and_budget("lr=tag(log,interval(0.001,0.1))", "gamma=interval(0.5,1)", "baseline=none,mean")
    params = {"lr": 0.01, "gamma": 0.9, "baseline": "mean"}
    store = Store("folder")
    write_journal(store, [(arm, [trial(0, [1, 2], params), trial(1, [5], params), trial(2, [], params)])], sign)
    study = optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend("folder/optuna.journal")))
    assert [each.state.name for each in study.trials] == ["COMPLETE", "COMPLETE", "PRUNED"]
    assert (study.best_value, study.best_params) == (5 if sign == 1 else 1.5, params)
    assert [study.best_trial.distributions[key].log for key in ("lr", "gamma")] == [True, False]


def test_a_first_wave_of_two_is_both_ends_of_gamma():
    arm, budget = arm_and_budget(first_wave=2)
    assert [params["gamma"] for params in Uniform(arm, 0, 1).ask([], 2, budget)] == [0.99, 0.01]


def test_tpe_reads_each_trial_once_and_one_whose_runs_were_all_lost_as_the_worst():
    arm, params = plan_of(*MIXED).arms[0], {"params.x": 0.5, "params.kind": "a"}
    distributions = {key: _unit_distribution(dimension) for key, dimension in arm.space.items()}
    trials = [trial(0, [-7], params), trial(1, [], params, state="pruned"), trial(2, [9], params, diverged=[0])]
    read = Tpe(arm, 0, 1)._history([*trials, trial(3, [1, 3], params, diverged=[0])], distributions)
    assert [each.value for each in read] == [-7, None, -7, 2]
    margins = distributions["params.x"]
    assert -margins.low == pytest.approx(margins.high - 1)


def test_among_many_keys_bayes_improves_on_the_best_setting_so_far():
    arm, _ = arm_and_budget("trainer=own_trainers:hill", *(f"params.x{key}=interval(0,1)" for key in range(8)))
    known = np.r_[np.random.default_rng(0).random((40, 8)), np.full((8, 8), 0.36)]
    surrogate = SimpleNamespace(
        mean=lambda points: -np.linalg.norm(points - 0.3, axis=1),
        error=lambda points: np.ones(len(points)),
        errors_drawn=lambda points, count, random: np.zeros((count, len(points))),
    )
    evidence = SimpleNamespace(surrogate=surrogate, points=known)
    (found,) = Bayes(arm, 0, 1, {}).best_with({}, evidence, 1, 0, np.random.default_rng(0))
    assert surrogate.mean(np.array([units(arm.space, found)]))[0] > surrogate.mean(known).max()
