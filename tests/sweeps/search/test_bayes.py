"""The default search, on formulas whose answers are known."""

import math
from pathlib import Path

import numpy as np
import pytest
from formula import peak, sweep_formula

CHOOSING = ("sweep.confirm_seeds=0",)
SIX_KEYS = ["trainer=own_trainers:hill", *(f"params.x{key}=interval(0,1)" for key in range(6))]


def bowl(settings):
    """1 at 0.3 in every key."""
    return math.exp(-sum((value - 0.3) ** 2 for value in settings["params"].values()))


def cost(swept):
    return sum(trial.cost for trial in swept.store.trials())


@pytest.mark.parametrize("runs", [1, 2, 5, 40])
@pytest.mark.parametrize("sampler", ["bayes", "tpe", "random"])
def test_the_runs_are_spent_and_never_exceeded(sampler, runs):
    assert (
        0.9 * runs - 2 <= cost(sweep_formula(peak, f"sweep={sampler}", f"sweep.runs={runs}", *CHOOSING)) <= runs + 1e-9
    )


def test_it_ends_far_nearer_the_top_than_random_search():
    def regret(sampler):
        words = [*SIX_KEYS, f"sweep={sampler}", "sweep.runs=70", "sweep.seeds=1", *CHOOSING]
        winners = [sweep_formula(bowl, *words, f"seed={seed}", noise=0.05).verdict.best for seed in range(3)]
        return np.mean([1 - bowl(winner.settings) for winner in winners])

    assert regret("bayes") < regret("random") / 2


def test_two_keys_need_few_settings_and_cover_both_ends_of_gamma():
    search = sweep_formula(peak, *CHOOSING).search
    assert len(search) <= 90 and {0.01, 0.99} <= {trial.params["gamma"] for trial in search}
    assert len({str(trial.params) for trial in search}) == len(search)


def test_the_users_own_values_are_tried_exactly():
    Path("mine.yaml").write_text("gamma: 0.912345\nlr: 0.00123456\nbaseline: {name: mean}\n")
    words = ("mine.yaml", "baseline=none,mean,value", "sweep.runs=12", *CHOOSING)
    tried = [trial.params for trial in sweep_formula(peak, *words).search]
    assert {"gamma": 0.912345, "lr": 0.00123456, "baseline": "mean"} in tried
    assert 0.0777 in [trial.params["lr"] for trial in sweep_formula(peak, *words, "sweep.start.lr=0.0777").search]


def test_runs_stop_early_where_the_start_tells_the_end():
    words = (*SIX_KEYS, "sweep.runs=80", *CHOOSING)
    search = sweep_formula(bowl, *words, noise=0.02, sign=-1).search
    stopped = [bowl(trial.settings) for trial in search if trial.state == "pruned"]
    assert stopped and max(stopped) < max(bowl(trial.settings) for trial in search) - 0.05
    assert {trial.share for trial in search} == {0.3, 1.0}
    unpruned = sweep_formula(bowl, *words, "sweep.prune=false", noise=0.02, sign=-1).search
    assert {trial.state for trial in unpruned} == {"complete"}


def test_a_slow_learner_that_would_win_survives():
    """Over most of the space the start tells the end. In the best fifth, nothing shows until late."""

    def truth(settings):
        x = settings["params"]["x0"]
        return (2 - x if x < 0.2 else x) + 0.2 * bowl(settings)

    def rise(settings, share):
        return share if settings["params"]["x0"] >= 0.2 or share > 0.8 else 0.0

    swept = sweep_formula(truth, *SIX_KEYS, "sweep.runs=60", *CHOOSING, noise=0.02, rise=rise)
    assert swept.verdict.best.params["params.x0"] < 0.2
    assert not [trial for trial in swept.search if trial.state == "pruned" and trial.params["params.x0"] < 0.2]


def test_all_or_nothing_seeds_lead_to_a_setting_that_often_succeeds():
    def chance(settings):
        return 0.5 * math.exp(-(math.log10(settings["lr"] / 0.003) ** 2) * 2)

    def outcome(settings, random):
        return random.random() < chance(settings)

    winners = [sweep_formula(outcome, *CHOOSING, f"seed={seed}", noise=None).verdict.best for seed in range(4)]
    assert np.mean([chance(winner.settings) for winner in winners]) > 0.4


def test_rare_disasters_count_at_their_size_and_bend_nothing_else():
    """Without a baseline most seeds do best, but one in four is ruined."""

    def outcome(settings, random):
        ruin = -1e6 if random.random() < 0.25 else 10
        return peak(settings) + random.normal(0, 2) + (ruin if settings["baseline"] == "none" else 0)

    best = sweep_formula(outcome, "baseline=none,mean", *CHOOSING, noise=None).verdict.best
    assert best.params["baseline"] == "mean" and peak(best.settings) > 97


def test_a_safe_top_beside_a_cliff_still_wins():
    def outcome(settings, random):
        return -1e6 if settings["lr"] > 0.004 else peak(settings) + random.normal(0, 1)

    assert peak(sweep_formula(outcome, *CHOOSING, noise=None).verdict.best.settings) > 99


def test_whole_categorical_and_conditional_keys():
    def truth(settings):
        bonus = 10 - 5 * math.log10(settings["baseline.lr"] / 0.01) ** 2 if settings["baseline"] == "value" else 0
        return bonus - abs(settings["episodes_per_update"] - 6)

    space = ["baseline=none,mean,value", "baseline.lr=tag(log,interval(1e-4,1))", "episodes_per_update=interval(1,9)"]
    swept = sweep_formula(truth, "gamma=0.9", "lr=0.01", *space, "sweep.runs=120", *CHOOSING, noise=0.3)
    assert truth(swept.verdict.best.settings) > 9.3
    assert all(("baseline.lr" in trial.params) == (trial.params["baseline"] == "value") for trial in swept.search)
    assert len({str(trial.params) for trial in swept.search}) == len(swept.search)


@pytest.mark.parametrize("budget", ["sweep.trials=12", "sweep.runs=40", "sweep=tpe", "sweep=random"])
def test_three_whole_numbers_are_three_settings(budget):
    words = ("trainer=own_trainers:hill", "params.width=int(interval(1,3))", budget, *CHOOSING)
    swept = sweep_formula(lambda settings: settings["params"]["width"], *words, noise=0.1)
    assert [trial.params["params.width"] for trial in swept.search] == [1, 2, 3]


def test_lists_that_the_runs_cannot_cover_are_sampled():
    lists = [f"params.x{key}=0.1,0.3,0.5,0.7,0.9" for key in range(4)]
    swept = sweep_formula(bowl, "trainer=own_trainers:hill", *lists, "sweep.runs=60", *CHOOSING, noise=0.02)
    assert cost(swept) <= 60 and bowl(swept.verdict.best.settings) > 0.9
