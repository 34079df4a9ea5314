"""What the trials so far say of each setting."""

import numpy as np
import pytest
from scipy import stats
from scripted import both_directions, trial

from sweeps.config.space import Interval
from sweeps.search.disasters import expected_losses
from sweeps.search.selection import Evidence
from sweeps.search.surrogate import Sample, Surrogate, Warp
from sweeps.store.trial import Failure

SPACE = {"x": Interval(0, 0.04)}  # for the trials 0 to 4
WIDE = {"x": Interval(0, 0.4)}


def error_of_the_surrogate(late_noise):
    """As a share of the raw scores' error, among the better half of the settings."""
    random = np.random.default_rng(0)
    points = random.random((80, 2))
    truth = 100 * np.exp(-4 * ((points - 0.6) ** 2).sum(axis=1))
    scores = truth[:, None] + random.normal(0, [late_noise, 30], (80, 2))
    samples = [Sample(point, row, 1, True) for point, row in zip(points.tolist(), scores, strict=True)]
    good = truth > np.median(truth)
    return np.abs(Surrogate(samples, [0, 0]).mean(points) - truth)[good].mean() / np.abs(scores[:, 1] - truth).mean()


def test_the_surrogate_is_nearer_the_truth_than_the_raw_scores_and_a_steady_curve_helps():
    assert error_of_the_surrogate(late_noise=2) < error_of_the_surrogate(late_noise=1000) < 0.6


@both_directions
def test_learning_faster_breaks_a_tie_at_the_cap(sign):
    scores, speeds = [200, 200, 200, 190], [150, 120, 170, 185]
    trials = [trial(n, [sign * scores[n]] * 2, mean_return=speeds[n]) for n in range(4)]
    assert Evidence(SPACE, trials, sign).best(range(4), 4) == [2, 0, 1, 3]
    early = [[sign * 150], [], [sign * 170], [sign * 185]]  # a user's trainer has no mean return
    trials = [trial(n, [sign * scores[n]] * 2, mean_return=None, early_returns=early[n]) for n in range(4)]
    assert Evidence(SPACE, trials, sign).best(range(4), 4) == [2, 0, 1, 3]


def test_a_shared_top_score_is_a_tie_only_with_several_seeds():
    def best(seeds, fastest):
        scores = [[9] * seeds, [-9, 3], [4, 12], [9] * seeds, [3, 13]]
        trials = [trial(n, own, mean_return=1.0 * (n == fastest)) for n, own in enumerate(scores)]
        return Evidence(SPACE, trials, 1).best([0, 3], 1)[0]

    assert best(1, fastest=0) == best(1, fastest=3) and (best(2, fastest=0), best(2, fastest=3)) == (0, 3)


@both_directions
def test_a_lost_run_counts_as_worse_than_any_that_finished(sign):
    def scores(*values):
        return [sign * value for value in values]

    half_lost = trial(4, scores(-12, -41), state="diverged", diverged=[0])
    all_lost = trial(2, scores(-12, -12), state="diverged", diverged=[0, 1])
    no_score = trial(1, [], seeds=[0], state="failed", failures=[Failure(0, "", "")])
    evidence = Evidence(SPACE, [trial(0, scores(-40, -41)), no_score, all_lost, half_lost], sign)
    assert evidence.best(evidence.contenders, 3) == [0, 4]
    assert Evidence(SPACE, [no_score, all_lost], sign).contenders == [2]
    level = Evidence(SPACE, [all_lost, trial(4, scores(-41, -41))], sign)
    assert level.estimate(2) < level.estimate(4)


def rough(truth, noise=0.0, **fields):
    return [trial(n, [score - noise, score + noise], **fields) for n, score in enumerate(truth)]


@both_directions
def test_exact_scores_decide_however_rough_they_are_and_noisy_ones_are_smoothed(sign):
    truth = np.random.default_rng(0).random(40)
    exact, noisy = (Evidence(WIDE, rough(sign * truth, noise), sign) for noise in (0.02, 0.2))
    assert list(map(exact.estimate, range(40))) == pytest.approx(truth)
    assert np.ptp(list(map(noisy.estimate, range(40)))) < 0.6 * np.ptp(truth)


def test_the_trials_of_one_setting_pool_their_seeds_under_the_first_number():
    trials = rough(np.random.default_rng(0).random(40))
    again = trial(50, [trials[7].score + 0.003], trials[7].params, "race1")
    evidence = Evidence(WIDE, [*trials, again], 1)
    assert evidence.contenders == list(range(40)) and evidence.estimate(7) == pytest.approx(trials[7].score + 0.001)


@both_directions
def test_a_steady_late_return_tells_a_lucky_score_from_a_good_one(sign):
    random = np.random.default_rng(0)
    truth = np.sin(np.arange(40) / 2)
    scores = truth + random.normal(0, 1, 40)

    def error(known):
        late = [[sign * value] if n < known else [None] for n, value in enumerate(truth)]
        evidence = Evidence(WIDE, [trial(n, [sign * scores[n]], late_returns=late[n]) for n in range(40)], sign)
        return np.abs(np.array(list(map(evidence.estimate, range(40)))) - truth).mean()

    assert error(38) < 0.9 * error(0) and error(35) == error(0)


@both_directions
def test_a_stopped_trial_cannot_win_and_counts_like_those_that_started_alike(sign):
    finished = [trial(n, [sign * n], early_returns=[sign * n / 2]) for n in range(20)]

    def with_stopped(start):
        stopped = [
            trial(n, [], seeds=[0, 1, 2], state="pruned", early_returns=[sign * start] * 3) for n in range(30, 40)
        ]
        evidence = Evidence(WIDE, finished + stopped, sign)
        assert evidence.contenders == list(range(20))
        return evidence.surrogate.mean(np.array([[0.87]]))[0]

    assert [with_stopped(4), with_stopped(8)] == pytest.approx([8, 16], abs=1)


def test_a_setting_with_more_seeds_is_believed_more():
    def estimate(seeds):
        trials = [trial(n, [(-1) ** n] * (seeds if n == 10 else 1)) for n in range(20)]
        return Evidence(WIDE, trials, 1).surrogate.mean(np.array([[0.25]]))[0]

    assert estimate(1) < 0.3 < 0.6 < estimate(100) < 1


def test_the_warp_is_linear_among_the_good_scores_and_compresses_the_tails():
    means = np.r_[-1e6, np.arange(1.0, 100), 1e6]
    warp = Warp(means, np.ones(101, bool))  # its floor is 40, and its ceiling 90 + 3 * 50
    assert warp.back(warp(np.array([40.0, 77, 240]))) == pytest.approx([40, 77, 240])
    assert warp.back(warp(np.array([20.0, 440]))) == pytest.approx([40 - 20 * np.log(2), 240 + 200 * np.log(2)])
    assert (warp(means).mean(), warp(means).std(), warp.disaster_below) == pytest.approx((0, 1, 40 - 2000))
    first_wave = Warp(means, np.arange(101) <= 50)
    assert first_wave.back(first_wave(np.array([20.0]))) == pytest.approx([20])
    assert not Warp(np.full(3, 5.0), np.zeros(3, bool))(np.array([5.0])).any()


def test_the_surrogates_draws_have_its_error_in_the_units_of_the_scores():
    def surrogate(unit):
        return Surrogate([Sample([x / 20], np.array([unit * (x % 3)]), 1, True) for x in range(10)], [0])

    points = np.array([[0.2], [1.0]])
    errors, drawn = surrogate(50).error(points), surrogate(50).errors_drawn(points, 4000, np.random.default_rng(0))
    assert errors == pytest.approx(50 * surrogate(1).error(points)) and errors[0] < errors[1]
    assert drawn.std(axis=0) == pytest.approx(errors, rel=0.05)


def test_of_very_many_settings_the_surrogate_keeps_the_best_and_those_that_raced(monkeypatch):
    monkeypatch.setattr("sweeps.search.surrogate._MOST_POINTS", 20)
    monkeypatch.setattr("sweeps.search.surrogate._MOST_POINTS_TO_FIT", 20)
    means, runs = np.random.default_rng(0).random(100), np.full(100, 1000)
    raced, *best = np.argsort(means)[[55, -1, -2, -3, -4]]
    runs[raced] += 1
    surrogate = Surrogate([Sample([n / 100], means[n : n + 1], runs[n], True) for n in range(100)], [0])
    errors = surrogate.error(np.arange(100)[:, None] / 100)
    assert {raced, *best} <= set(np.argsort(errors)[:20])


def test_only_the_choice_with_disasters_is_charged_for_them():
    scores = [np.zeros(60), np.r_[np.zeros(40), np.full(20, -1100.0)], np.zeros(60), np.zeros(60)]
    losses = expected_losses(np.array([[0.125], [0.375], [0.625], [0.875]]), [4], scores, disaster_below=-100)
    assert np.flatnonzero(losses).tolist() == [1]


def losses_beside_a_safe_setting(*others):
    """Each is (place, runs, disasters). A disaster lies 1,000 below the bar."""
    settings = [(0.0, 100, 0), *others]
    scores = [np.r_[np.full(bad, -1100.0), np.zeros(runs - bad)] for _, runs, bad in settings]
    return list(expected_losses(np.array([[place] for place, *_ in settings]), [0], scores, -100))


@pytest.mark.parametrize("disasters", [6, 7])
def test_disasters_are_charged_once_fishers_test_shows_them(disasters):
    is_shown = stats.fisher_exact([[disasters, 100 - disasters], [0, 100]], "greater").pvalue < 0.01
    assert is_shown == (disasters == 7)
    assert losses_beside_a_safe_setting((1.0, 100, disasters)) == [0, 10 * disasters * is_shown]


def test_a_setting_that_luck_spared_is_charged_for_its_neighbours_unless_it_has_forty_clean_runs():
    assert losses_beside_a_safe_setting((0.9, 61, 20), (1.0, 39, 0)) == [0, 200, 200]
    assert losses_beside_a_safe_setting((0.9, 60, 20), (1.0, 40, 0)) == [0, 200, 0]
    assert losses_beside_a_safe_setting((0.9, 61, 61), (1.0, 39, 0)) == [0, 0, 0]  # a cliff


def test_the_evidence_ranks_a_setting_by_its_mean_with_disasters():
    safe = [trial(n, 10 + n / 10 + np.array([-1.0, 1] * 25)) for n in range(0, 20)]
    risky = trial(40, [-1e5] * 20 + [1e5 / 4 + 20] * 80)
    evidence = Evidence(WIDE, [*safe, risky], 1)
    assert evidence.estimate(40) < evidence.estimate(0)


def test_the_safest_setting_is_that_with_the_lowest_rate_of_disasters():
    scores = [np.r_[np.full(bad, -1100.0), np.zeros(runs - bad)] for runs, bad in [(1000, 2), (100, 10)]]
    assert list(expected_losses(np.array([[0.0], [1.0]]), [0], scores, -100)) == [0, 100]


def test_a_lost_run_lies_a_tenth_of_the_range_below_the_worst():
    truth = np.random.default_rng(0).random(40)
    lost = trial(40, [9, 9], state="diverged")
    assert Evidence(WIDE, [*rough(truth), lost], 1).estimate(40) == pytest.approx(truth.min() - np.ptp(truth) / 10)


def test_the_first_wave_sets_the_level_of_a_typical_setting():
    evidence = Evidence(WIDE, rough(range(41)), 1, unselected=range(11))
    assert evidence.surrogate.disaster_below == pytest.approx(4 - 10 * (40 - 4))


@pytest.mark.parametrize(("scores", "best"), [([9, 8, 4, 0, 9], 0), ([9, 0, 4, 8, 9], 4)])
def test_at_the_cap_and_equally_fast_the_setting_with_better_neighbours_wins(scores, best):
    trials = [trial(n, [9, 9] if score == 9 else [score - 9, score + 9]) for n, score in enumerate(scores)]
    assert Evidence(SPACE, trials, 1).best([0, 4], 1) == [best]
