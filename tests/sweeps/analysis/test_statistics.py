import numpy as np
import pytest
from scipy import stats

from sweeps.analysis.figures import figure, with_interval
from sweeps.analysis.intervals import difference, difference_on_shared_seeds, estimate, estimate_of_runs


def test_without_skew_the_intervals_are_scipys():
    a, b = np.random.default_rng(0).normal(size=6), np.random.default_rng(1).normal(0, 3, size=4)
    a, b = np.r_[a, -a] + 5, np.r_[b, -b]
    assert estimate(a).interval == pytest.approx(tuple(stats.ttest_1samp(a, 0).confidence_interval()))
    assert estimate(a, 0.01).interval == pytest.approx(tuple(stats.ttest_1samp(a, 0).confidence_interval(0.99)))
    welch = stats.ttest_ind(a, b, equal_var=False)
    assert difference(a, b).interval == pytest.approx(tuple(welch.confidence_interval()))
    assert estimate([3.0]).interval is None


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("size", [10, 40])
def test_sparse_scores_are_covered_where_students_interval_fails(size, side):
    random = np.random.default_rng(0)
    samples = side * (random.random((1500, size)) < 0.12) * random.exponential(1 / 0.12, (1500, size))
    samples = samples[np.ptp(samples, axis=1) > 0]
    low, high = np.array([estimate(sample).interval for sample in samples]).T
    student = stats.ttest_1samp(samples, side, axis=1).pvalue > 0.05
    assert student.mean() < 0.86 and ((low <= side) & (side <= high)).mean() > 0.9


def test_equal_scores_get_clopper_and_pearsons_bound_or_no_interval():
    exact = stats.binomtest(40, 40).proportion_ci()
    assert estimate_of_runs([1.0] * 40, [False] * 40, known=[0, 1]).interval == pytest.approx([exact.low, 1])
    assert estimate_of_runs([0.0] * 40, [False] * 40, known=[0, 0.002]).interval is None
    assert estimate_of_runs([0.0] * 40, [False] * 40, [1], sign=-1).interval == pytest.approx([0, 1 - exact.low])


def test_equal_differences_are_exact_only_where_chance_cannot_explain_them():
    varied = np.arange(8) / 3
    assert difference_on_shared_seeds(varied, varied, 0.05, swing=5).interval == [0, 0]
    assert not difference_on_shared_seeds([0] * 4, [1] * 4, 0.05, swing=1).excludes_zero
    assert difference_on_shared_seeds([0] * 12, [1] * 12, 0.05, swing=1).excludes_zero
    assert difference_on_shared_seeds([0] * 4, [1] * 4, 0.05, swing=0).interval == [-1, -1]


def test_tiny_and_huge_figures_can_be_read():
    assert with_interval(2.3e-9, [1.9e-9, 2.7e-9]) == "2.30e-09 (95% interval 1.90e-09 to 2.70e-09)"
    assert [figure(0), figure(-1.5e15), figure(1234.56)] == ["0", "-1.500e+15", "1,235"]


def test_a_steady_variant_is_compared_with_all_of_a_noisy_winners_seeds():
    random = np.random.default_rng(0)
    winner, variant = random.normal(160, 40, 40), random.normal(20, 2, 6)
    gap = difference_on_shared_seeds(variant, winner, 0.001, swing=100)
    assert gap.mean == pytest.approx(variant.mean() - winner.mean()) and gap.interval[1] < -60
    assert difference_on_shared_seeds(winner[:6] + variant, winner, 0.001, swing=100).mean == pytest.approx(
        variant.mean()
    )


def test_a_rare_outcome_that_the_seeds_missed_keeps_a_bound_wide():
    a, b = np.random.default_rng(0).normal(0, 0.05, (2, 7))
    assert difference_on_shared_seeds(a, b, 0.05, swing=100).interval[0] < -10
    assert difference_on_shared_seeds(a, b, 0.05, swing=0.2).interval[0] > -0.2


@pytest.mark.parametrize("draw", [lambda random: random.random(46) < 0.3, lambda random: random.exponential(size=46)])
def test_a_few_seeds_that_agree_by_chance_make_no_claim(draw):
    random = np.random.default_rng(0)
    samples = (1.0 * draw(random) for _ in range(3000))
    claims = [difference_on_shared_seeds(own[:6], own[6:], 0.005, swing=1).excludes_zero for own in samples]
    assert np.mean(claims) < 0.007
