"""Summing methods up over environments, and arranging finished results as a study."""

import numpy as np
import pytest
from scipy import stats
from scripted import around, both_directions

from reinforce.errors import InputError
from sweeps.analysis.combining import Entry, by_method, cautions, scales_of, with_task_names
from sweeps.analysis.studies import Sample, summarize
from sweeps.store.estimate import Estimate
from sweeps.store.study import Scale

TASK = {"env.max_steps": None, "env.kwargs": {}, "env.wrappers": []}


def sample(scores, first_seed=0):
    return Sample(range(first_seed, first_seed + len(scores)), list(scores), around(float(np.mean(scores))))


def entry(result, env="e", keys=(), settings=(), score=50, **fields):
    known = {"aliases": [env], "tag": None, "lost": 0, "sample": sample([score] * 4), "random": 0.0, "bar": None}
    return Entry(result, env, keys=dict(keys), settings=TASK | dict(settings), **known | {"scale": None} | fields)


@both_directions
def test_environments_weigh_the_same_on_their_scales_and_shared_seeds_are_paired(sign):
    scales = {"e": Scale(0, sign * 10, "given"), "f": Scale(sign * 100, sign * 1100, "given")}
    normalised = {"a": np.array([[1.0, 2, 3, 4], [2, 2, 4, 4]]), "b": np.array([[5.0, 5, 9, 9], [6, 7, 8, 9]])}
    methods = {
        name: {"e": sample(sign * 10 * e), "f": sample(sign * (100 + 1000 * f))} for name, (e, f) in normalised.items()
    }
    study = summarize(methods, scales, sign, [("a", "b")], 0.01)
    a, b = (scores.mean(axis=0) for scores in normalised.values())
    (gap,), (best, other) = study.gaps, study.methods
    assert (best.name, other.name, gap.probability.mean) == ("b", "a", 0)
    assert gap.difference.interval == pytest.approx(list(stats.ttest_rel(a, b).confidence_interval(0.99)))
    assert other.mean.interval == pytest.approx(list(stats.ttest_1samp(a, 0).confidence_interval()))
    assert other.iqm.mean == pytest.approx(stats.trim_mean(normalised["a"], 0.25, axis=None))
    assert other.by_env["e"].score.mean == sign * 25


@both_directions
def test_on_one_environment_scores_keep_their_units_and_other_seeds_are_not_paired(sign):
    a, b = sign * np.array([1.0, 2, 3, 4]), sign * np.array([3.5, 6.5, 9.5])
    study = summarize({"a": {"e": sample(a)}, "b": {"e": sample(b, 100)}}, {}, sign, [("a", "b")], 0.05)
    assert [(method.name, method.mean.mean) for method in study.methods] == [("b", sign * 6.5), ("a", sign * 2.5)]
    assert study.gaps[0].probability.mean == pytest.approx(1 / 12)
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert study.gaps[0].difference.interval == pytest.approx(list(welch))


def test_methods_whose_gap_never_varies_get_no_interval():
    methods = {"a": {"e": sample([0.1, 0.2, 0.7])}, "b": {"e": sample([0.4, 0.5, 1.0])}}
    assert summarize(methods, {}, 1, [("a", "b")], 0.05).gaps[0].difference == Estimate(-0.3, None)


def test_a_task_goes_by_its_id_unless_a_study_lists_that_twice():
    long = {"env.max_steps": 500}
    entries = [
        entry("study", "Pole-v1", aliases=["short"]),
        entry("study", "Pole-v1", settings=long, aliases=["long"]),
        entry("study", "mine:Maze-v0", aliases=["maze"]),
        entry("alone", "mine:Pole-v2", settings=long),
        entry("other", "mine:Maze-v0", aliases=["labyrinth"]),
    ]
    assert [each.env for each in with_task_names(entries)] == ["short", "long", "Maze", "long", "Maze"]


def names(*entries):
    return {name: [each.result for each in own.values()] for name, own in by_method(entries).items()}


def test_methods_are_named_by_the_fewest_keys_that_differ_alike_on_every_environment():
    def result(name, env, lr, entropy):
        return entry(name, env, {"lr": lr, "policy.kwargs": {"entropy": entropy}, "clip_norm": 2 * entropy})

    entries = [result("1", "e", 0.1, 0), result("2", "e", 0.2, 1), result("3", "f", 0.3, 1), result("4", "f", 0.4, 0)]
    assert names(*entries) == {"policy.kwargs.entropy=0": ["1", "4"], "policy.kwargs.entropy=1": ["2", "3"]}
    plain = [entry("1", keys={"k": {"a": 1}}), entry("2", keys={"k": 2})]
    assert names(*plain) == {"k.a=1": ["1"], "": ["2"]}
    tagged = [each._replace(tag=tag) for each, tag in zip(entries, "xyxy", strict=True)]
    assert names(*tagged) == {"x": ["1", "3"], "y": ["2", "4"]}
    assert names(tagged[0], *entries[1:]) == names(*entries)


def test_every_method_needs_one_result_on_each_environment():
    with pytest.raises(InputError, match="1 and 2 are both on e"):
        names(entry("1"), entry("2"))
    with pytest.raises(InputError, match="y has no result on f"):
        names(entry("1", tag="x"), entry("2", tag="y"), entry("3", "f", tag="x"))


def test_what_makes_a_study_unfair_is_said():
    def said(**changes):
        usual = {"keys": {"lr": 1, "steps": 1, "env.x": 1}, "settings": {"steps": 1, "lr": 1}}
        methods = {name: {env: entry(name + env, env, **usual) for env in "ef"} for name in "ab"}
        methods["b"]["f"] = entry("bf", "f", **usual | changes)
        return list(cautions(methods))

    assert said(keys={"steps": 2, "env.x": 2}, settings={"lr": 2}) == []
    assert said(settings={"steps": 2}) == ["The results on f differ in steps, so they had no equal task and budget."]
    assert said(keys={"lr": 2}) == ["The results that count as b differ in lr."]
    assert said(lost=1)[0].startswith("In bf, 1 of 4 runs on f failed or diverged")


@both_directions
def test_the_reference_is_the_given_one_then_a_stored_one_then_the_bar_then_the_best_result(sign):
    def reference(*others, **given):
        entries = [entry("1", score=sign * 30, random=None, aliases=["Alias"]), entry("2", score=sign * 50), *others]
        scale = scales_of([*entries, entry("3", "f", score=sign * 999)], given, sign)["e"]
        return sign * scale.reference, scale.source

    def stored(score, source):
        return entry("study", score=0, scale=Scale(0, sign * score, source))

    barred = entry("4", score=0, bar=sign * 70)
    assert reference() == reference(stored(80, "arbitrary")) == (50, "best result")
    assert reference(barred) == (70, "bar")
    assert reference(barred, stored(80, "first wave"), stored(60, "first wave")) == (80, "first wave")
    assert reference(stored(80, "first wave"), stored(60, "given")) == (60, "given")
    assert reference(stored(60, "given"), alias=sign * 90) == (90, "given")


@both_directions
def test_a_scale_needs_a_result_that_clearly_beats_the_random_policy(sign):
    assert scales_of([entry("1", score=sign * 11.5, random=sign * 10)], {}, sign)["e"].unit == sign * 1.5
    with pytest.raises(InputError, match="No result clearly beats"):
        scales_of([entry("1", score=sign * 11, random=sign * 10)], {}, sign)
    with pytest.raises(InputError, match="No result holds the random policy's score"):
        scales_of([entry("1", random=None)], {}, sign)
    with pytest.raises(InputError, match="these are on e"):
        scales_of([entry("1")], {"g": 1}, sign)
