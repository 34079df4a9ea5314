"""When a trial may be stopped early, and at which bar."""

import numpy as np
import pytest
from scipy import stats
from scripted import both_directions, trial

from sweeps.search.pruning import median_pruner, safe_pruner
from sweeps.store.wave import EARLY, MIDWAY, Pruner


def curves(starts, sign=1, spread=0.25, **fields):
    """The scores rise with the place in the list. Each trial has a run on either side of its start."""
    return [
        trial(n, [sign * n] * 2, early_returns=[sign * (start - spread), sign * (start + spread)], **fields)
        for n, start in enumerate(starts)
    ]


def test_the_median_is_that_of_the_trials_that_ran_to_the_end():
    finished = [trial(n, [0], midway_return=midway, points=10) for n, midway in enumerate([1, 9, 2, None])]
    pruned = trial(4, [], midway_return=-50, state="pruned", points=5)
    assert median_pruner([*finished, pruned], -1) == Pruner(MIDWAY, 2, -1, 10)
    assert median_pruner([pruned], 1) is None


@both_directions
def test_the_safe_bar_is_below_half_of_all_trials_and_every_run_of_the_leaders(sign):
    def bar(count, spread):
        return sign * safe_pruner(curves(range(count), sign, spread), sign, []).bar

    assert bar(12, spread=1) == 5.5
    assert bar(12, spread=7) == 8 - 7  # four leaders at least
    assert bar(40, spread=30) == 34 - 30  # 15%


def test_the_favourites_and_a_fifth_of_the_others_are_spared():
    pruner = safe_pruner(curves(range(12)), 1, range(100, 111))
    assert pruner == Pruner(EARLY, 5.5, 1, 0, [100, 101, 102, 104, 109])


def test_it_takes_twelve_whole_curves():
    eleven = curves(range(11))
    for other in ({"early_returns": [11, None]}, {"early_returns": []}, {"early_returns": [11], "state": "diverged"}):
        assert safe_pruner([*eleven, trial(11, [11], **other)], 1, []) is None


@both_directions
def test_nothing_stops_unless_an_early_lead_goes_with_a_good_score(sign):
    random, decisions = np.random.default_rng(0), []
    for _ in range(40):
        starts = (np.arange(12) + random.normal(0, 5, 12)).round()
        overall, top = (stats.spearmanr(part, range(len(part))).statistic for part in (starts, starts[-4:]))
        decisions.append((overall > 0.5, top >= -1e-12))
        assert bool(safe_pruner(curves(starts, sign), sign, [])) == all(decisions[-1])
    assert len(set(decisions)) == 4
    assert safe_pruner(curves([3] * 12, sign), sign, []) is None
    assert safe_pruner(curves([*range(8), 9, 9, 9, 9], sign), sign, [])  # leaders at a cap


@pytest.mark.parametrize(("longest", "points"), [(12, 10), (13, None)])
def test_a_users_runs_stop_only_if_they_are_about_equally_long(longest, points):
    earlier = [*curves(range(12), points=10), trial(12, [12], early_returns=[12], points=longest)]
    assert getattr(safe_pruner(earlier, 1, []), "points", None) == points
