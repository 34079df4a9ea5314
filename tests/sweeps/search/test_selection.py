import dataclasses

import numpy as np

from sweeps.config.space import Interval
from sweeps.search.disasters import expected_losses
from sweeps.search.selection import Evidence
from sweeps.search.surrogate import Sample, Surrogate
from sweeps.store.trial import Trial

SPACE = {"lr": Interval(0, 1)}


def trial(number, scores, mean_return=0):
    seeds = list(range(len(scores)))
    return Trial("search", number, {"lr": number / 4}, {}, "", "complete", seeds, scores, mean_return, 0, 0, 0, 0, 0)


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


def test_learning_faster_breaks_a_tie_at_the_cap():
    trials = [trial(0, [200] * 2, 150), trial(1, [200] * 2, 120), trial(2, [200] * 2, 170), trial(3, [190] * 2, 185)]
    assert Evidence(SPACE, trials, 1).best(range(4), 4) == [2, 0, 1, 3]
    assert Evidence(SPACE, trials, -1).best(range(4), 1) == [3]


def test_a_diverged_run_counts_as_worse_than_any_that_finished():
    half_lost = dataclasses.replace(trial(4, [-12, -41]), state="diverged", diverged=[0])
    all_lost = dataclasses.replace(trial(2, [-12, -12]), state="diverged", diverged=[0, 1])
    evidence = Evidence(SPACE, [trial(0, [-40, -41]), all_lost, half_lost], 1)
    assert evidence.best(evidence.contenders, 3) == [0, 4]


def test_exact_scores_decide_however_rough_they_are():
    for seed in range(5):
        truth = np.random.default_rng(seed).random(40)
        trials = [dataclasses.replace(trial(n, [score] * 2), params={"lr": n / 40}) for n, score in enumerate(truth)]
        assert Evidence(SPACE, trials, 1).best(range(40), 1) == [truth.argmax()]


def test_only_the_choice_with_disasters_is_charged_for_them():
    scores = [np.zeros(60), np.r_[np.zeros(40), np.full(20, -1100.0)], np.zeros(60), np.zeros(60)]
    losses = expected_losses(np.array([[0.125], [0.375], [0.625], [0.875]]), [4], scores, disaster_below=-100)
    assert np.flatnonzero(losses).tolist() == [1]
