"""Who races and wins, on which seeds, and what is trained again, in small sweeps whose scores are written out."""

import shutil

import numpy as np
import pytest
from scripted import FAILS, Script, both_directions, ledger_of, plan_of, run_script, trial, wobble

from sweeps.evaluators.interface import Outcome, Proposal
from sweeps.search import clock
from sweeps.search.adding_seeds import joined
from sweeps.search.stages import choose, first_proposals
from sweeps.store.wave import EARLY, LATE, MIDWAY, SPANS, Entry, Wave

QUICK = ("gamma=0.9", "sweep.confirm_seeds=2", "sweep.explain_runs=0")
FOUR = (*QUICK, "lr=0.1,0.2,0.3,0.4", "sweep.seeds=2")
NESTED = (*FOUR, "sweep.finalists=2", "sweep.race_seeds=2")


def rising(stage, settings, index):
    return 100 * settings["lr"] + wobble(index) / 100


def lucky(stage, settings, index):
    """The two highest rates lead the search, and fall far behind on new seeds."""
    return rising(stage, settings, index) - 500 * (stage != "search" and settings["lr"] > 0.25)


def entrants(store):
    waves = [wave for wave in store.waves(0) if wave.stage != "search"]
    return {wave.stage: [(entry.params["lr"], entry.seeds) for entry in wave.entries] for wave in waves}


def chosen(script, *words, store=None, **options):
    ledger = ledger_of(plan_of(*words), Script(script, **options), store)
    return choose(ledger, ledger.plan.arms[0]), ledger


@both_directions
def test_a_race_of_given_size_is_won_by_a_finalist(sign):
    result, ledger = chosen(lucky, *NESTED, sign=sign)
    assert entrants(ledger.store) == {
        "race1": [(0.3, 2), (0.4, 2)],
        "race2": [(0.3, 6), (0.4, 6)],
        "confirm": [(0.4, 2)],
    }
    assert result.last_trial == result.confirmation and result.unselected == result.search
    seeds = [seed for each in result.trials for seed in each.seeds]
    assert len(set(seeds)) == len(seeds) == 26


@both_directions
def test_in_an_open_race_others_overtake_finalists_that_were_lucky(sign):
    def script(stage, settings, index):
        return rising(stage, settings, index) - 500 * (stage != "search" and settings["lr"] > 0.35)

    _, ledger = chosen(script, *QUICK, "lr=0.1,0.2,0.3,0.4,0.5", "sweep.seeds=1", "sweep.runs=9", sign=sign)
    rounds = entrants(ledger.store)
    assert rounds["race1"] == [(0.4, 1), (0.5, 1)] and rounds["confirm"][0][0] < 0.35
    assert len(rounds["race2"]) == 2 and max(rounds["race2"])[0] < 0.35


def test_a_setting_whose_runs_all_failed_does_not_race():
    _, ledger = chosen(lambda *run: FAILS if run[1]["lr"] == 0.4 else rising(*run), *FOUR, "sweep.finalists=4")
    assert [rate for rate, _ in entrants(ledger.store)["race1"]] == [0.1, 0.2, 0.3]


def test_resuming_trains_only_what_is_missing():
    first, ledger = chosen(rising, *NESTED)
    ledger.store.trial_path("race1-00002").unlink()
    again, ledger = chosen(rising, *NESTED, store=ledger.store)
    assert [proposal.key for proposal in ledger.evaluator.trained] == ["race1-00002"]
    assert [(each.key, each.scores) for each in again.trials] == [(each.key, each.scores) for each in first.trials]


def test_trials_that_are_stored_without_their_waves_stay_chosen():
    _, ledger = chosen(rising, *NESTED)
    shutil.rmtree(ledger.store.folder / "waves")
    result, ledger = chosen(rising, *NESTED, store=ledger.store, sign=-1)
    assert result.winner.params["lr"] == 0.4 and not ledger.evaluator.trained


def test_a_wave_keeps_the_params_of_what_has_been_trained_under_its_keys():
    ledger = ledger_of(plan_of(*FOUR), Script(rising), recovered={"search-00001": {"lr": 0.2}})
    ledger.store.save_trial(trial(0, [1], {"lr": 0.1}), {})
    wave = ledger.save_wave(ledger.plan.arms[0], Wave("search", [Entry(n, {"lr": 0.4}, 0, 1) for n in range(3)], ""))
    assert [entry.params["lr"] for entry in wave.entries] == [0.1, 0.2, 0.4] and ledger.store.waves(0) == [wave]


def test_an_extension_searches_and_races_again_on_new_seeds_and_confirms_on_as_many_as_before():
    words = ("gamma=0.9", "sweep.explain_runs=0")
    first, ledger = chosen(rising, *words, "sweep.runs=30", can_prune=False)
    second, ledger = chosen(rising, *words, "sweep.runs=60", store=ledger.store, can_prune=False)
    assert list(entrants(ledger.store)) == ["race1", "race2", "confirm", "race3", "race4"]
    seeds = [seed for each in second.search + second.race for seed in each.seeds]
    assert 55 <= len(set(seeds)) == len(seeds) <= 60 and len(second.search) > len(first.search)
    for number in {each.number for each in second.race}:  # a trial's third round goes on where its first ended
        own = [seed for t in second.race if t.number == number and t.stage in ("race1", "race3") for seed in t.seeds]
        assert own == list(ledger.plan.seeds("race1", number, len(own)))
    assert len(first.confirmation.seeds) == len(second.confirmation.seeds) == 12


@pytest.mark.parametrize(("sampler", "unselected"), [("bayes", 4), ("tpe", 4), ("random", 8)])
def test_only_settings_that_no_score_chose_count_as_unselected(sampler, unselected):
    words = (*QUICK, f"sweep={sampler}", "sweep.trials=8", "sweep.first_wave=4", "sweep.wave=2", "sweep.finalists=0")
    result, ledger = chosen(rising, *words)
    assert len(result.search) == 8 and result.unselected == result.search[:unselected]
    assert [proposal.number for proposal in first_proposals(ledger)] == [0, 1, 2, 3]


def test_each_wave_is_pruned_at_the_median_of_those_before_it():
    words = (*QUICK, "sweep=random", "sweep.trials=8", "sweep.first_wave=4", "sweep.wave=2", "sweep.prune=true")
    result, ledger = chosen(rising, *words, "sweep.finalists=0")
    midway = [each.midway_return for each in result.search]
    bars = [wave.pruner and wave.pruner.bar for wave in ledger.store.waves(0)]
    assert bars == [None, np.median(midway[:4]), np.median(midway[:6]), None] and len(result.unselected) == 4
    _, ledger = chosen(rising, *words, "sweep.finalists=0", can_prune=False)
    assert not any(wave.pruner for wave in ledger.store.waves(0))


@pytest.fixture
def now(monkeypatch):
    """Sets the time, in seconds."""
    seconds = [1000.0]
    monkeypatch.setattr(clock.time, "monotonic", lambda: seconds[0])
    return seconds


def test_the_clock_goes_on_from_the_last_stored_wave_at_the_recent_pace(now):
    assert clock.Clock([]).seconds_used == clock.OVERHEAD_SECONDS
    timed = clock.Clock([Wave("search", [], "", seconds_used=used) for used in (5, 20)])
    now[0] += 30
    timed.measure(10, training_seconds=5)  # the rest was compiling
    assert (timed.seconds_used, timed.runs_until(60), timed.runs_until(40)) == (50, 20, 0)
    now[0] += 8
    timed.measure(16, training_seconds=1)
    assert timed.runs_until(68) == pytest.approx(10 * (4 + 16) / (2 + 8))
    timed.forget_the_pace()
    assert timed.runs_until(68) == 0


def test_each_arm_has_an_equal_part_of_the_time_that_is_left(now):
    ledger = ledger_of(plan_of("entropy=0,0.1", "sweep.compare=entropy", "sweep.minutes=1"), Script(rising))
    assert list(map(ledger.deadline, ledger.plan.arms)) == [3 + 57 / 2, 60]


def test_arms_share_the_minutes_and_a_finished_sweep_ignores_the_clock(now):
    def script(*run):
        now[0] += 1
        return rising(*run)

    words = ("gamma=0.9", "entropy=0,0.1", "sweep.compare=entropy", "sweep.minutes=1", "workers=2")
    swept = run_script(script, *words, seconds=1)
    spent = [sum(len(p.seeds) for p in swept.trained if p.params["entropy"] == value) for value in (0, 0.1)]
    assert spent == pytest.approx([28, 28], abs=4) and len(swept.store.waves(0)[0].entries) == 2
    (swept.store.folder / "verdict.json").touch()
    again = run_script(script, *words, store=swept.store, seconds=1)
    assert again.verdict == swept.verdict and not again.trained


def test_added_seeds_are_the_only_ones_to_train_and_a_failed_run_gets_a_new_stand_in():
    first = run_script(lambda *run: [5, FAILS][run[2]], "seeds=2", kind="train")
    grown = run_script(lambda *run: [2, 9][run[2]], "seeds=4", kind="train", store=first.store)
    stored = grown.store.trial("train-00000")
    assert [proposal.seeds for proposal in grown.trained] == [range(2, 4)] and stored.steps == 2
    assert stored.scores == [5, 2, 2, 9] and stored.failed == [False, True, False, False]
    assert stored.late_returns == pytest.approx([4.5, None, 1.8, 8.1]) and not grown.store.earlier_seeds.exists()
    assert not run_script(None, "seeds=4", kind="train", store=first.store).trained


def test_added_seeds_join_their_curves_on_one_axis():
    one = np.ones(1)
    stored = trial(0, [1], points=2, seconds=3, early_returns=[0.25])
    arrays = dict.fromkeys(("seed", "score.midway", "score.mean", "measure.old"), one) | {"diverged": one < 0}
    arrays |= {"curve.steps": np.array([[1, 3]]), "curve.score": np.array([[10.0, 30]])}
    new = {"seed": 2 * one, "curve.steps": np.array([[1, 2, 3]]), "curve.score": np.array([[5.0, 6, 7]])}
    proposal = Proposal("train", 0, {}, None, range(2))
    added = Outcome(proposal, 2 * one, one > 0, 2 * one, dict.fromkeys(SPANS, 2 * one), 0, 4, 0, new, points=3)
    whole = joined(proposal, stored, arrays, added)
    assert (whole.points, whole.seconds, list(whole.diverged)) == (3, 7, [False, True])
    np.testing.assert_equal(whole.returns, {EARLY: [0.25, 2], MIDWAY: [1, 2], LATE: [np.nan, 2]})
    curves = {"curve.steps": [[1, 2, 3]] * 2, "curve.score": [[10, np.nan, 30], [5, 6, 7]]}
    np.testing.assert_equal(whole.arrays, curves | {"seed": [1, 2], "measure.old": [1, np.nan]})


@pytest.mark.parametrize(("budget", "is_settled"), [("sweep.minutes=1", True), ("sweep.runs=9", False)])
def test_only_a_timed_sweep_is_settled_by_its_verdict(budget, is_settled):
    ledger = ledger_of(plan_of(budget), Script(rising))
    assert not ledger.is_settled
    ledger.store.folder.mkdir(exist_ok=True)
    (ledger.store.folder / "verdict.json").touch()
    assert ledger.is_settled == is_settled


@both_directions
def test_progress_shows_the_top_score_of_the_search(sign):
    ledger = ledger_of(plan_of(*FOUR), Script(rising, sign))
    ledger.train(ledger.plan.arms[0], Wave("search", [Entry(n, {"lr": n / 10}, 0, 2) for n in (1, 3, 2)], ""))
    assert ledger.progress.top_score == f"top trial so far {sign * 30}"
