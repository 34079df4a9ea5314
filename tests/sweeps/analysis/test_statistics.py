import numpy as np
import pytest
from scipy import stats

from sweeps.analysis.intervals import difference, estimate
from sweeps.analysis.permutation import effect_p_values, stratified_p_value


def test_intervals_match_scipy():
    a, b = np.random.default_rng(0).normal(size=12), np.random.default_rng(1).normal(1, 3, size=7)
    assert estimate(a).interval == pytest.approx(tuple(stats.ttest_1samp(a, 0).confidence_interval()))
    assert difference(a, b).interval == pytest.approx(
        tuple(stats.ttest_ind(a, b, equal_var=False).confidence_interval())
    )
    assert estimate([3.0]).interval is None


def test_the_test_of_effects_keeps_its_level_and_has_power():
    random, p_values = np.random.default_rng(0), []
    for _ in range(200):
        points = random.random((32, 2))
        scores = np.exp(-20 * (points[:, 1] - 0.5) ** 2) + 0.2 * random.standard_t(2, 32)
        p_values.append(effect_p_values(points, scores, [True, True]))
    false_claims, true_claims = (np.array(p_values) <= 0.05).mean(axis=0)
    assert 0.01 < false_claims < 0.10 and true_claims > 0.8


def test_equal_scores_show_no_effect():
    assert effect_p_values(np.random.default_rng(0).random((8, 2)), np.full(8, 200.0), [True, False]) == [1, 1]


def test_the_test_on_a_grids_seeds_keeps_its_level_beside_another_keys_large_effect():
    random, values, strata = np.random.default_rng(0), np.tile([0.25, 0.75], 12), np.repeat([0, 1, 2], 8)
    noises = [10 * strata + random.exponential(1 + strata) for _ in range(100)]
    assert np.mean([stratified_p_value(values, strata, noise, True) <= 0.05 for noise in noises]) <= 0.10
    assert stratified_p_value(values, strata, noises[0] + 12 * values, True) < 0.01
