"""Intervals, differences and Holm's procedure, against SciPy and cases worked by hand."""

import numpy as np
import pytest
from scipy import stats
from scripted import wobble

from sweeps.analysis.comparisons import compare
from sweeps.analysis.figures import counted, figure, setting, with_interval
from sweeps.analysis.intervals import (
    difference,
    difference_on_shared_seeds,
    estimate,
    estimate_of_episodes,
    estimate_of_runs,
    half_width_without_skew,
    spanning,
)
from sweeps.store.estimate import Estimate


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


def students(test, error_rate=0.05):
    return pytest.approx(list(test.confidence_interval(1 - error_rate)))


def skew_term(skewness_of_the_mean, error, degrees_of_freedom, error_rate=0.05):
    """Four times Cornish and Fisher's (2q² + 1) / 6."""
    square = stats.norm.isf(error_rate / 2) * stats.t.isf(0.025, degrees_of_freedom)
    return 4 * (2 * square + 1) / 6 * skewness_of_the_mean * error


@pytest.mark.parametrize("error_rate", [0.05, 0.001])
def test_skew_lengthens_only_its_own_side(error_rate):
    scores = np.array([1.0, 2, 2, 3, 4, 11])
    low, high = stats.ttest_1samp(scores, 0).confidence_interval(1 - error_rate)
    high += skew_term(stats.skew(scores) / 6**0.5, stats.sem(scores), 5, error_rate)
    assert estimate(scores, error_rate).interval == pytest.approx([low, high])
    assert estimate(-scores, error_rate).interval == pytest.approx([-high, -low])
    assert difference(scores, [0, 0], error_rate).interval == pytest.approx([low, high])
    assert half_width_without_skew(estimate(scores, error_rate)) == pytest.approx(scores.mean() - low)


def test_two_seeds_are_the_fewest_for_an_interval():
    assert estimate([1, 3]).interval == students(stats.ttest_1samp([1, 3], 0))
    assert difference([1, 3], [4, 8]).interval == students(stats.ttest_ind([1, 3], [4, 8], equal_var=False))
    assert difference_on_shared_seeds([5, 11], [4, 8], 0.05, 0).interval == students(stats.ttest_1samp([1, 3], 0))
    assert difference([1], [4, 8]) == Estimate(-5, None)
    assert difference_on_shared_seeds([1], [4, 8], 0.05, 0) == Estimate(-3, None)
    assert difference([1, 1], [4, 4]) == Estimate(-3, [-3, -3])


@pytest.mark.parametrize("side", [1, -1])
def test_the_allowance_for_skew_ends_at_the_farthest_score_beyond_these(side):
    def end(*known):
        found = estimate_of_runs(side * np.array([0, 0, 0, 10]), [False] * 4, side * np.array(known))
        return max(side * np.array(found.interval))

    assert end(-5, 12) == 12 and 20 < end() == end(10) == end(100)
    assert end(10.1) == pytest.approx(2.5 + 2.5 * stats.t.isf(0.025, 3))  # never inside Student's


def test_the_copied_scores_of_failed_runs_do_not_narrow_an_interval():
    half_width = stats.t.isf(0.025, 2) * stats.sem([1, 3, 5])
    found = estimate_of_runs([1] * 6 + [3, 5], [True] * 5 + [False] * 3)
    assert found.mean == 1.75 and found.interval == pytest.approx([1.75 - half_width, 1.75 + half_width])
    far_apart = [-100, -100, -100, 9, 10, 11]
    assert estimate_of_runs(far_apart, [True] * 3 + [False] * 3) == estimate(far_apart)
    assert estimate_of_runs([0, 0, 6], [True, True, False]) == Estimate(2, None)


def test_equal_scores_are_bounded_by_the_known_ones_on_both_sides():
    unseen = stats.binomtest(0, 5).proportion_ci().high
    assert estimate_of_runs([3] * 5, [False] * 5, [1, 7]).interval == pytest.approx([3 - 2 * unseen, 3 + 4 * unseen])
    assert estimate_of_runs([3] * 5, [False] * 5, [1], sign=-1).interval is None
    unseen = stats.binomtest(0, 4).proportion_ci(0.99).high
    gap = difference_on_shared_seeds([5, 5, 9, 9], [4, 4, 8, 8], 0.01, swing=3)
    assert gap.interval == pytest.approx([1 - 4 * unseen, 1 + 2 * unseen])


def test_a_difference_that_is_only_rounding_is_none():
    scores = 1e6 * np.array([1.1, 2.3, 3.7])
    assert difference_on_shared_seeds(scores + 1e-8, scores, 0.05, swing=5) == Estimate(0, [0, 0])
    assert difference_on_shared_seeds(scores + 1e-3, scores, 0.05, swing=5).is_ahead(1)
    assert difference_on_shared_seeds([0, 0], [0, 0], 0.05, swing=0) == Estimate(0, [0, 0])


def test_the_same_number_of_seeds_is_always_paired():
    a, b = [9, 11, 8, 12], [1, -1, 3, -3]
    assert difference_on_shared_seeds(a, b, 0.01, swing=0).interval == students(stats.ttest_rel(a, b), 0.01)


@pytest.mark.parametrize(("size", "is_paired"), [(3.5, True), (3.6, False)])
def test_fewer_seeds_are_paired_where_that_halves_the_variance(size, is_paired):
    """The variance is 4/3 (size - 1)² paired, and 4/3 size² + 4/7 unpaired. The ratio is 2 at a size of 3.56."""
    b = np.array([1.0, -1] * 4)
    a = 50 + size * b[:4]
    test = stats.ttest_rel(a, b[:4]) if is_paired else stats.ttest_ind(a, b, equal_var=False)
    assert difference_on_shared_seeds(a, b, 0.01, swing=0).interval == students(test, 0.01)


def test_a_few_steady_seeds_are_taken_to_vary_like_the_many():
    few, many = np.array([50, 50.1, 50.2]), np.array([1.0, 9, 2, 2, 3, 1, 4, 2, 12])
    mean, error = few.mean() - many.mean(), many.std(ddof=1) * (1 / 3 + 1 / 9) ** 0.5
    third = stats.skew(many) / 9**0.5 * stats.sem(many) ** 3 * (3**2 - 1)  # a mean's third cumulant falls with n²
    half_width, lean = stats.t.isf(0.005, 8) * error, skew_term(third / error**3, error, 8, 0.01)
    found = difference_on_shared_seeds(few, many, 0.01, swing=0)
    assert found.interval == pytest.approx([mean - half_width, mean + half_width + lean])


def test_a_missed_outcome_widens_a_bound_by_its_largest_likely_share_and_leaves_a_claim_alone():
    a, b = np.array([1.0, 3] * 3), np.array([2.0, 1] * 3)
    reach = (102 - 2) * stats.binomtest(0, 6, alternative="less").proportion_ci().high
    assert difference_on_shared_seeds(a, b, 0.05, swing=102).interval == pytest.approx([0.5 - reach, 0.5 + reach])
    assert difference_on_shared_seeds(a + 9, b, 0.05, swing=102).interval == students(stats.ttest_rel(a + 9, b))
    assert difference_on_shared_seeds(a / 9, b / 9, 0.05, swing=0).interval == students(stats.ttest_rel(a / 9, b / 9))


def test_shared_episodes_add_their_variance_as_in_a_two_way_analysis():
    policies, episodes = np.array([[-1.0], [0], [1]]), np.array([-3.0, -3, 3, 3])
    residuals = np.outer([1, -2, 1], [1, -1, 1, -1])
    between_episodes, within = 3 * 36 / 3, 24 / 6  # mean squares
    own, shared = stats.t.isf(0.025, 2) / 3**0.5, stats.t.isf(0.025, 3) * ((between_episodes - within) / 12) ** 0.5
    found = estimate_of_episodes(10 + policies + episodes + residuals)
    assert found.interval == pytest.approx([10 - np.hypot(own, shared), 10 + np.hypot(own, shared)])
    assert estimate_of_episodes(policies + residuals).interval == pytest.approx([-own, own])
    assert estimate_of_episodes(policies).interval == pytest.approx([-own, own])
    assert estimate_of_episodes(episodes[None]).interval == students(stats.ttest_1samp(episodes, 0))


def test_a_cross_check_extends_an_interval_only_towards_zero():
    assert spanning(Estimate(0.5, [0.4, 0.6]), Estimate(3, [-1, 9])) == Estimate(0.5, [-1, 0.6])
    assert spanning(Estimate(-5, [-6, -4]), Estimate(-3, [-9, 1])) == Estimate(-5, [-6, 1])
    assert spanning(Estimate(5, [4, 6]), Estimate(8, [7, 9])) == Estimate(5, [4, 6])
    assert spanning(Estimate(-5, [-6, -4]), Estimate(-8, [-9, -7])) == Estimate(-5, [-6, -4])
    assert spanning(Estimate(5, [4, 6]), Estimate(2, None)) == Estimate(5, [2, 6])


@pytest.mark.parametrize(
    ("p_values", "claims"),
    [((0.024, 0.049), [True, True]), ((0.051, 0.024), [False, True]), ((0.026, 0.03), [False, False])],
)
def test_holms_levels_for_three_pairs_are_a_third_a_half_and_the_whole(p_values, claims):
    steps = stats.t.isf(np.array(p_values) / 2, 10) * 0.4**0.5  # the standard error of these sides' differences
    sides = [{10 * side + i: mean + wobble(i) for i in range(6)} for side, mean in enumerate([0, *steps.cumsum()])]
    first, outer, second = compare(sides)
    assert (first.p, second.p) == pytest.approx(p_values) and first.mean == pytest.approx(-steps[0])
    assert outer.differs and [first.differs, second.differs] == claims


def test_a_comparison_takes_the_test_that_suits_its_seeds():
    def pair(a, b, first_seed=0):
        return compare([dict(enumerate(a)), dict(enumerate(b, first_seed))])[0]

    a, b = [1.0, 5, 9, 13], [2.0, 3, 4, 5]
    assert pair(a, b).p == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert pair(a, b, first_seed=9).p == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert [pair([1, 2], other).p for other in ([1, 2], [2, 3], [5])] == [1, 0, None]
    assert pair([1, 2], [1.5, 2.5]).differs and pair([1.5, 2.5], [1, 2]).differs
    skewed = pair([10, 10, 10, 10, 10, -1], [0] * 6)
    assert skewed.p < 0.01 and not skewed.differs


def test_figures_have_the_digits_that_their_interval_supports():
    assert [figure(value) for value in (0.012345, -3.14159, 98765.4)] == ["0.01235", "-3.142", "98,765"]
    assert [figure(3.14159, [2, high]) for high in (2.1, 3.9, 4.1, 30)] == ["3.142", "3.14", "3.1", "3"]
    assert with_interval(0, [-2e-12, 2e-12]) == "0 (95% interval -2.0e-12 to 2.0e-12)"
    assert [counted(1, "seed"), counted(2000, "seed"), setting({})] == ["1 seed", "2,000 seeds", "the one given"]


@pytest.mark.parametrize(("size", "is_welch"), [(0.9, False), (1.1, True)])
def test_the_few_seeds_count_their_own_variance_once_it_is_the_larger(size, is_welch):
    many = np.array([1.0, -1] * 4)
    few = 50 + size * many.std(ddof=1) * np.array([-1, 1, 0])
    welch = students(stats.ttest_ind(few, many, equal_var=False))
    assert (difference_on_shared_seeds(few, many, 0.05, swing=0).interval == welch) == is_welch
