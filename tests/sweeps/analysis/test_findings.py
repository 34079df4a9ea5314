"""From the runs of the winner and its variants to differences, effects, tied gammas and bounds."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scripted import ablation, around, both_directions, plan_of, profile_point, trial, winner

from sweeps.analysis.bounds import bounds_to_widen
from sweeps.analysis.findings import Finder, effects, tied_gammas
from sweeps.analysis.measurements import Measurements, largest_swing
from sweeps.analysis.surface import gamma_rate_map
from sweeps.store.estimate import Estimate
from sweeps.store.trial import Failure
from sweeps.store.verdict import Broken, Effect
from sweeps.store.wave import Entry, Wave

WINNER = {"gamma": 0.9, "lr": 0.01}
NOISE = np.array([1.0, -1] * 3)
OWN = 100 + np.array([0.0, 0, 1, 1, 2, 2])


def measured(variants, sign=1, choosing=(), arms=1, error_share=1.0, own=OWN):
    """`variants` maps (key, value) to scores, or to the fields of a trial. Those of gamma are the profile."""
    found = Measurements(plan_of().arms[0].space, WINNER, sign, choosing, arms)
    found.add(trial(0, own, WINNER, "confirm"))
    entries = [Entry(99, WINNER, 0, 0)]
    for (key, value), fields in variants.items():
        fields = fields if isinstance(fields, dict) else {"scores": fields}
        found.add(trial(len(entries), params=WINNER | {key: value}, stage="explain", **fields))
        entries.append(Entry(len(entries), WINNER | {key: value}, 0, 6, key, is_profile=key == "gamma"))
    found.look(Wave("explain", entries, "", error_share=error_share))
    return found


def paired(a, b, error_rate):
    return pytest.approx(list(stats.ttest_rel(a, b).confidence_interval(1 - error_rate)))


ALL_FAILED = {"scores": [], "seeds": [0, 1], "failures": [Failure(0, "", ""), Failure(1, "", "")]}


def test_the_error_rate_is_shared_among_arms_variants_and_looks():
    scores = OWN - 50 + NOISE
    found = measured({("lr", 0.1): scores, ("lr", 0.001): OWN, ("gamma", 0.5): OWN}, arms=2, error_share=0.1)
    first = found.rows[0]
    assert found.difference(first).interval == paired(scores, OWN, 0.05 * 0.1 / 6)

    found.add(trial(5, scores, first.params, "explain", seeds=list(range(6, 12))))
    found.add(trial(6, OWN, WINNER, "explain", seeds=list(range(6, 12))))
    found.look(Wave("explain", [first], "", error_share=0.7))
    assert found.difference(first).interval == paired([*scores] * 2, [*OWN] * 2, 0.05 * 0.7 / 6)
    assert found.runs(first.params).seeds == range(12) and found.seeds(first.params) == 12
    assert [each.number for each in found.explaining_trials] == [6, 1, 5, 2, 3]


@both_directions
def test_a_lost_run_counts_as_no_better_than_the_worst_that_finished(sign):
    diverged = {"scores": sign * np.array([500.0, 20, 130, 140]), "diverged": [0, 1]}
    found = measured({("lr", 0.1): diverged, ("lr", 0.001): ALL_FAILED}, sign, own=sign * OWN)
    assert [list(sign * found.runs(row.params).scores) for row in found.rows] == [[100, 20, 130, 140], [100, 100]]
    assert list(map(found.is_broken, found.rows)) == [False, True]

    nothing_finished = Measurements({}, WINNER, sign, [trial(0, [sign * 3, sign * 8])])
    nothing_finished.add(trial(0, params=WINNER, **ALL_FAILED))
    assert list(sign * nothing_finished.runs(WINNER).scores) == [3, 3]


@pytest.mark.parametrize(("rate", "is_alike"), [(0.01, True), (0.08, True), (0.0001, False)])
def test_only_the_winner_and_settings_near_a_variant_tell_what_its_seeds_may_have_missed(rate, is_alike):
    found = measured({("lr", 0.1): OWN + NOISE}, choosing=[trial(0, [0, 1000], WINNER | {"lr": rate})])
    assert (found.difference(found.rows[0]).interval[1] > 300) == is_alike


def test_a_swing_lies_between_the_seeds_of_one_trial():
    assert largest_swing([trial(0, [5, 1, 3]), trial(1, [50, 52]), trial(2, [])]) == 4 and largest_swing([]) == 0


def test_further_seeds_go_to_the_questions_that_are_open():
    own = 100 + np.arange(6.0)
    unclear, worse = own + 0.5 + 3 * NOISE, own - 50 + NOISE
    variants = {("gamma", 0.5): worse, ("gamma", 0.7): unclear, ("lr", 0.1): unclear, ("lr", 0.001): own}
    near = pytest.approx(0.5 / (stats.t.isf(0.05 / 4 / 2, 5) * stats.sem(3 * NOISE)))
    assert measured(variants, own=own).nearness() == [None, near, near, None]
    assert measured(variants | {("lr", 0.001): worse}, own=own).nearness() == [None, near, None, None]
    assert measured({("lr", 0.1): ALL_FAILED}).nearness() == [None]


def finder(found, known=(0, 200)):
    return Finder(plan_of(), plan_of().arms[0], found, list(known), 1)


def test_variants_are_sorted_into_the_profile_the_ablations_and_the_broken():
    half_lost = {"scores": OWN - 20, "diverged": [0, 1]}
    variants = {("gamma", 0.99): OWN - 50, ("gamma", 0.5): OWN - 10, ("gamma", 0.1): ALL_FAILED}
    found = finder(measured(variants | {("lr", 0.1): half_lost, ("lr", 0.001): ALL_FAILED}))
    profile = found.gamma_profile(winner(params=WINNER, score=77.0, seeds=4))
    assert [(p.gamma, p.score, p.gap.mean, p.seeds) for p in profile] == [
        (0.5, 91, -10, 6),
        (0.9, 77, 0, 4),
        (0.99, 51, -50, 6),
    ]
    assert profile[1].gap == Estimate(0, [0, 0]) and profile[1].command.endswith("seed=0 seeds=4")
    assert found.gamma_profile(winner(params=WINNER, score=None, seeds=0))[1].score == 101
    (only,) = found.ablations()
    assert (only.key, only.value, only.score, only.failed) == ("lr", 0.1, 81, 2)
    assert only.score_interval == paired(OWN, [20] * 6, 0.05)
    assert found.broken() == [Broken("gamma", 0.1, 2, True), Broken("lr", 0.001, 2, False)]
    assert finder(measured({("lr", 0.1): OWN})).gamma_profile(winner()) == []


def test_a_difference_is_vague_if_its_interval_reaches_half_the_range_of_all_scores():
    found = measured({("lr", 0.1): OWN - 1 + 4 * NOISE})
    reach = 1 + stats.t.isf(0.025, 5) * stats.sem(4 * NOISE)
    assert [finder(found, [95, 95 + k * reach]).ablations()[0].is_vague for k in (1.95, 2.05)] == [True, False]
    assert not finder(measured({("lr", 0.1): OWN - 500 + NOISE})).ablations()[0].is_vague


def test_a_keys_importance_is_its_share_of_the_largest_claims():
    ablations = [ablation("a", 0, around(-0.3, 0.1)), ablation("a", 1, around(-0.2, 0.1))]
    ablations += [ablation("b", 0, around(0.1, 0.05)), ablation("c", 0, around(-5, 6))]
    found = effects("abcde", ablations, [Broken("d", 0, 6, False), Broken("e", 0, 6, True)])
    assert [vars(found[key]) for key in "ab"] == [
        pytest.approx(vars(Effect(True, 0.75, 0.4))),
        pytest.approx(vars(Effect(True, 0.25, 0.15))),
    ]
    assert [found[key] for key in "cde"] == [Effect(False, 0, 11), Effect(True, 0, None), Effect(False, 0, None)]


@pytest.mark.parametrize(
    ("profile", "tied"), [("=====", [0.1, 0.5]), ("=x==?", [0.3, 0.4]), ("xx=xx", [0.3, 0.3]), ("?==?=", [0.2, 0.3])]
)
def test_tied_gammas_end_before_the_first_that_differs_or_is_vague(profile, tied):
    points = [
        profile_point(place / 10, around(-5 if mark == "x" else 0), is_vague=mark == "?")
        for place, mark in enumerate(profile, 1)
    ]
    assert tied_gammas(points, 0.3) == tied


def result_with(plan, params, surface=lambda points: 0 * points[:, 0], scores=()):
    """An arm whose surrogate is this function of the unit cube, give or take 1."""
    surrogate = SimpleNamespace(mean=surface, error=lambda points: np.ones(len(points)))
    search = [trial(number, [score]) for number, score in enumerate(scores)]
    evidence = SimpleNamespace(surrogate=surrogate)
    return SimpleNamespace(arm=plan.arms[0], winner=trial(0, [], params), evidence=evidence, search=search)


OWN_KEYS = ["interval(2,4)", "tag(log,interval(0.1,10))", "int(interval(1,3))", "int(tag(log,interval(1,100)))"]
OWN_KEYS += ["int(tag(log,interval(5,50)))", "1,2,3,4", "1,2", "a,b,c"]
OWN_TRAINER = ("trainer=own_trainers:hill", *(f"params.x{n}={values}" for n, values in enumerate(OWN_KEYS)))
BUILT_IN = ("gamma=interval(0.5,0.9)", "lr=0.0001,0.0003,0.001", "entropy=interval(0,0.2)", "lr_decay=interval(0.2,1)")
BUILT_IN += ("episodes_per_update=interval(3,9)",)


def advice(key, value, gaps=(-5,), sign=1, **surrogate):
    plan = plan_of(*(OWN_TRAINER if key.startswith("params.") else BUILT_IN))
    ablations = [ablation(key, 0, around(sign * gap)) for gap in gaps]
    bound = bounds_to_widen(plan, result_with(plan, {key: value}, **surrogate), ablations, sign).get(key)
    if bound:
        words = [word.strip("'") for word in bound.command.split()]
        (wider,) = [word.partition("=")[2] for word in words if word.startswith(f"{key}=")]
        assert all(f"{other}=" in bound.command for other in plan.arms[0].space)
        return f"{bound.side} {wider}"


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("params.x0", 3.93, "upper interval(2,6)"),
        ("params.x0", 3.91, None),
        ("params.x0", 2.09, None),
        ("params.x0", 2.07, "lower interval(0,4)"),
        ("params.x1", 10, "upper tag(log,interval(0.1,100))"),
        ("params.x1", 0.1, "lower tag(log,interval(0.01,10))"),
        ("params.x2", 3, "upper int(interval(1,5))"),
        ("params.x3", 1, None),
        ("params.x4", 5, "lower tag(log,int(interval(1,50)))"),
        ("params.x5", 4, "upper int(interval(1,7))"),
        ("params.x5", 3, None),
        ("params.x6", 2, None),
        ("params.x7", "c", None),
        ("gamma", 0.9, "upper interval(0.5,1)"),
        ("gamma", 0.5, "lower interval(0.1,0.9)"),
        ("lr", 0.001, "upper tag(log,interval(0.0001,0.01))"),
        ("entropy", 0.0, None),
        ("lr_decay", 1.0, None),
        ("lr_decay", 0.2, "lower interval(0,1)"),
        ("episodes_per_update", 3, "lower interval(1,9)"),
    ],
)
def test_a_range_is_widened_where_the_winner_ends_it_and_the_key_allows_more(key, value, expected):
    assert advice(key, value) == expected


@both_directions
def test_a_bound_needs_a_worse_value_further_in_and_no_better_one(sign):
    said = [bool(advice("params.x0", 4, gaps, sign)) for gaps in ([-5, 0], [0], [], [-5, 5])]
    assert said == [True, False, False, False]


@pytest.mark.parametrize(("value", "towards"), [(3.96, 1), (2.04, -1)])
def test_a_peak_just_inside_a_bound_withholds_the_advice(value, towards):
    def advised(fall):
        return advice("params.x0", value, surface=lambda points: 7 - towards * fall * points[:, 0] / 0.02)

    assert advised(-3) and advised(0.9) and not advised(1.1)


@both_directions
def test_the_map_has_a_row_for_each_rate_and_stays_within_the_scores(sign):
    plan = plan_of("gamma=0.5,0.9", "lr=0.001,0.01,0.1")

    def drawn(scores):
        gamma, lr = (list(plan.arms[0].space).index(key) for key in ("gamma", "lr"))
        return gamma_rate_map(result_with(plan, WINNER, lambda p: 4 * p[:, gamma] + 12 * p[:, lr], scores), sign)

    found = drawn([sign * 4, sign * 12] * 6)
    assert (found.gamma, found.lr) == ([0.5, 0.9], [0.001, 0.01, 0.1])
    assert sign * np.array(found.score) == pytest.approx(np.array([[4, 5], [7, 9], [11, 12]]))
    assert drawn([1] * 12) is None and drawn(range(11)) is None
