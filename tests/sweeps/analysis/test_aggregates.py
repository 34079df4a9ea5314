"""The figures of Agarwal et al., against their own library and SciPy's bootstrap."""

import numpy as np
import pytest
from rliable import metrics
from scipy import stats

from sweeps.analysis import aggregates
from sweeps.analysis.intervals import estimate_of_episodes, sum_of_means
from sweeps.store.estimate import Estimate


def scores(runs, environments, seed=0):
    """As rliable takes them. They are skewed, and rounded so that some tie."""
    random = np.random.default_rng(seed)
    return (random.gamma(2, 0.3, (runs, environments)) + np.linspace(0, 0.5, environments)).round(1)


def scipys_interval(strata, statistic):
    level = aggregates.confidence_level([len(each) for each in strata])
    found = stats.bootstrap(
        strata, statistic, n_resamples=3000, confidence_level=level, method="percentile", vectorized=False, rng=1
    )
    return list(found.confidence_interval)


@pytest.mark.parametrize("shape", [(10, 3), (7, 5), (3, 1), (1, 2), (40, 2)])
def test_the_figures_are_rliables(shape):
    x, y = scores(*shape), scores(shape[0] + 2, shape[1], seed=1)
    assert aggregates.interquartile_mean(x.T).mean == pytest.approx(metrics.aggregate_iqm(x))
    improvement = aggregates.probability_of_improvement(x.T, y.T)
    assert improvement.mean == pytest.approx(metrics.probability_of_improvement(x, y))
    thresholds = np.array([0.2, 0.5, 1.0, 9])
    shares = [found.mean for found in aggregates.performance_profile(x.T, thresholds)]
    assert shares == pytest.approx([(x > threshold).mean() for threshold in thresholds])


def test_the_intervals_are_those_of_scipys_bootstrap():
    x, y = scores(12, 3), scores(9, 3, seed=1)
    iqm = scipys_interval(list(x.T), lambda *strata: metrics.aggregate_iqm(np.transpose(strata)))
    assert aggregates.interquartile_mean(x.T).interval == pytest.approx(iqm, abs=0.02)
    share = scipys_interval(list(x.T), lambda *strata: np.mean(np.array(strata) > 0.8))
    assert aggregates.performance_profile(x.T, np.array([0.8]))[0].interval == pytest.approx(share, abs=0.03)

    def improvement(*strata):
        return np.mean([(1 + np.sign(a[:, None] - b).mean()) / 2 for a, b in zip(strata[:3], strata[3:], strict=True)])

    chance = scipys_interval([*x.T, *y.T], improvement)
    assert aggregates.probability_of_improvement(x.T, y.T).interval == pytest.approx(chance, abs=0.02)


def test_the_level_of_one_stratum_gives_students_t():
    quantile = stats.norm.ppf((1 + aggregates.confidence_level([5])) / 2)
    assert quantile * (4 / 5) ** 0.5 == pytest.approx(2.776, abs=1e-3)


def test_the_level_of_several_strata_follows_the_smallest_and_their_degrees_of_freedom():
    quantile = stats.norm.ppf((1 + aggregates.confidence_level([2, 9])) / 2)
    assert quantile * (1 / 2) ** 0.5 == pytest.approx(2.262, abs=1e-3)


def test_the_bootstrap_of_a_share_is_binomial():
    (share,) = aggregates.performance_profile([1.0 * (np.arange(40) < 20)], np.array([0.0]))
    assert share.interval == pytest.approx(stats.binom.ppf([0.02, 0.98], 40, 0.5) / 40, abs=0.026)
    assert aggregates.interquartile_mean([np.array([1.0, 3])]).interval == [1, 3]
    assert aggregates.interquartile_mean([np.array([1.0, 3]), np.array([2.0])]).interval is None


def test_an_environment_with_more_runs_weighs_no_more():
    few, many = np.array([0.0, 1, 2, 3]), np.array([10.0, 11, 12, 13])
    assert aggregates.interquartile_mean([few, many.repeat(5)]).mean == pytest.approx(np.mean([2, 3, 10, 11]))


def test_runs_that_all_agree_give_no_interval():
    assert aggregates.probability_of_improvement([np.array([5.0, 6])], [np.array([1.0, 2])]) == Estimate(1, None)


def test_a_sum_of_means_has_welchs_interval():
    a, b = np.array([1.0, 2, 3, 4, 5]), np.array([10.0, 14, 18])  # without skew
    welch = stats.ttest_ind(a, -b, equal_var=False).confidence_interval()
    assert sum_of_means([a, b]).interval == pytest.approx(list(welch))


@pytest.mark.parametrize("shared", [0, 1], ids=["own episodes", "the same episodes"])
def test_a_tryouts_interval_covers_new_policies_and_new_episodes(shared):
    random = np.random.default_rng(shared)

    def interval():
        tried = random.normal(0, 0.3, (10, 1)) + shared * random.normal(size=20) + random.normal(0, 0.5, (10, 20))
        return estimate_of_episodes(tried).interval

    assert 0.93 < np.mean([low < 0 < high for low, high in (interval() for _ in range(1000))]) < 0.99
