"""The figures of a winner, and the comparison of methods, in small sweeps whose scores are written out."""

import numpy as np
import pytest
from scipy import stats
from scripted import FAILS, Diverges, both_directions, run_script, trial, winner, wobble

from reinforce.errors import ReinforceError
from sweeps.analysis.samples import samples_of
from sweeps.evaluators.interface import Played
from sweeps.store.folder import Store
from sweeps.store.study import Scale
from sweeps.store.verdict import Objective

SIZES = ("gamma=0.9", "sweep.seeds=2", "sweep.confirm_seeds=6", "sweep.explain_runs=0")
RATES = (*SIZES, "lr=0.001,0.01", "sweep.race_seeds=2")
METHODS = (*SIZES, "lr=0.001,0.01", "sweep.finalists=0", "entropy=0,0.1,0.2")
TWO = "env=cartpole,pendulum"
NOISE = np.array([1.0, -1] * 3)


def trained(scores, *words, **options):
    return run_script(lambda stage, settings, i: scores[i], f"seeds={len(scores)}", *words, kind="train", **options)


def students(scores, error_rate=0.05):
    return pytest.approx(list(stats.ttest_1samp(scores, 0).confidence_interval(1 - error_rate)))


@both_directions
def test_the_winners_score_is_that_of_its_confirmation_alone(sign):
    def script(stage, settings, index):
        level = {"search": 90, "race1": 80, "race2": 60, "confirm": 50}[stage]
        return level + (index if stage == "confirm" else wobble(index)) - 20 * (settings["lr"] == 0.001)

    swept = run_script(script, *RATES, sign=sign, random=3)
    best = swept.verdict.best
    assert best.params["lr"] == 0.01 and best.interval == students(sign * (50 + np.arange(6)))
    figures = best.score, best.median, best.worst, best.tuning_score, best.race_score, swept.verdict.best_run.score
    assert [sign * each for each in figures] == [52.5, 52.5, 50, 90, (2 * 80 + 6 * 60) / 8, 55]
    assert (best.seeds, best.failed, best.learned, swept.verdict.random_score) == (6, 0, True, sign * 3)
    assert swept.verdict.study is None and not swept.verdict.best_runs and not swept.verdict.equal_scores


def test_a_winner_whose_fresh_seeds_all_fail_has_no_score():
    swept = run_script(lambda stage, settings, i: FAILS if stage == "confirm" else i + settings["lr"], *RATES)
    best, failures = swept.verdict.best, swept.verdict.failures
    assert (best.score, best.seeds, best.failed, best.key) == (None, 0, 0, "search-00001")
    assert (failures.count, failures.runs, failures.trial) == (6, 4 + 4 + 12 + 6, 1)
    assert swept.verdict.best_run.key == "race2-00001" and "no run on a fresh seed finished" in swept.lines["Score"]


def test_lost_runs_are_counted_and_are_never_the_best_run():
    verdict = trained([FAILS, Diverges(90), 10, 20, FAILS], random=0).verdict
    assert (verdict.best.score, verdict.best.failed, verdict.best_run.seed) == (24, 3, 3)
    assert (verdict.failures.count, verdict.failures.first.seed) == (2, 0)


@both_directions
@pytest.mark.parametrize(
    ("scores", "learned"),
    [
        (11.2 + NOISE, True),
        (11.1 + NOISE, False),
        (5 + NOISE, False),
        ([99], None),
        ([12.2, 14], None),
        ([12, 13.8], False),
    ],
)
def test_learning_is_shown_by_welchs_interval_and_left_open_where_few_seeds_are_far_ahead(scores, learned, sign):
    """The half-width of six such seeds against the random policy's is 1.14, and its standard deviation is 1."""
    assert trained(scores, random=10, sign=sign).verdict.best.learned is learned


def test_solved_means_above_the_bar():
    assert [trained([4, 6], random=0, bar=bar).verdict.best.solved for bar in (4.9, 5, None)] == [True, False, None]


def test_the_symptom_of_a_setting_that_learned_nothing():
    def symptom(scores, **traits):
        return trained(scores, random=50, **traits).verdict.symptom

    assert [symptom(level + NOISE) for level in (10, 0, -10, 99)] == ["rising", None, None, None]
    assert symptom(10 + NOISE, has_collapsed=lambda store, trial: True) == "collapsed"


def test_equal_scores_count_as_one_only_where_the_trainer_may_ignore_its_seed():
    def script(stage, settings, index):
        return settings["lr"]

    verdict = run_script(script, *RATES, may_ignore_seeds=True).verdict
    assert verdict.equal_scores and verdict.best.interval is verdict.leader.best.interval is None
    assert run_script(script, *RATES).verdict.best.interval[0] < 0.01
    assert not run_script(
        lambda *run: script(*run) + (run[0] == "search") * run[2], *RATES, may_ignore_seeds=True
    ).verdict.equal_scores


@pytest.mark.parametrize(("scores", "are_equal"), [([1], False), ([1, 1], True), ([1, 2], False)])
def test_it_takes_two_seeds_to_call_a_trainings_scores_equal(scores, are_equal):
    assert trained(scores, may_ignore_seeds=True).verdict.equal_scores is are_equal


def test_seeds_that_a_trainer_ignored_are_one_sample_in_a_study():
    store = Store("folder")
    store.save_trial(trial(7, [5, 5, 5], stage="confirm", points=1), {})
    assert samples_of(store, winner(interval=None), "e", {})["e"].scores == [5]
    assert samples_of(store, winner(), "e", {})["e"].scores == [5, 5, 5]


@both_directions
def test_a_scale_tells_which_way_is_worse_however_small_its_unit(sign):
    store = Store("folder")
    for fields in ({"parts": 1}, {"part": 0}):
        store.save_trial(trial(7, [sign * 0.5] * 4, {"env": "e"}, "confirm", **fields), {})
    score = samples_of(store, winner(), "", {"e": Scale(0, sign * 0.5, "given")})["e"].score
    assert min(sign * np.array(score.interval)) == pytest.approx(0.5 * stats.binomtest(4, 4).proportion_ci().low)


def test_a_suite_has_collapsed_only_if_it_has_on_every_environment():
    def has_collapsed(store, part):
        return part.params["env"] == "cartpole"

    assert trained([-10, -11], TWO, random=0, has_collapsed=has_collapsed).verdict.symptom != "collapsed"


def test_only_a_sweep_plays_its_best_run_again():
    assert trained([1, 2], play=lambda *_: NOISE).verdict.best_run.evaluation is None


@pytest.mark.parametrize("where", [(), (TWO, "sweep.reference_scores={cartpole:1,pendulum:1}")], ids=["one", "suite"])
def test_one_rival_has_the_whole_error_rate(where):
    script = methods_script(searched=[90, 70], confirmed=[100, 60], crossed=[0, 40])
    verdict = run_script(script, *METHODS[:-1], "entropy=0,0.1", "sweep.compare=entropy", *where, random=0).verdict
    assert verdict.arms[1].versus_best.interval == students(NOISE - 40)


def test_runs_that_gave_no_number_are_counted_apart_from_the_lost_ones():
    objective = Objective("info.x", "", 1)
    assert trained([1, np.inf, FAILS, 2, 3], objective=objective).verdict.runs_without_a_value == 1


def played(policies, rule=None, of="return"):
    return Played(of, 1, True, np.array(policies, float), np.array([False, True]), rule and np.array(rule, float))


def test_a_tryout_is_paired_with_the_rule_by_episode():
    tryout = trained([1, 2], try_out=lambda store, trial: played([[11, 21, 31], [13, 23, 33]], [9, 19, 29]))
    tryout = tryout.verdict.best.tryout
    assert (tryout.policies, tryout.episodes, tryout.lost, tryout.score.mean, tryout.rule_score) == (2, 3, 1, 22, 19)
    assert tryout.versus_rule.interval == students([2, 4])


def test_tryouts_are_averaged_over_environments_only_if_they_are_alike():
    def best(other, **traits):
        def try_out(store, trial):
            return played([[10], [30]], [5], of) if trial.params["env"] == "cartpole" else other

        of = other.of if other else "return"
        references = "sweep.reference_scores={cartpole:10,pendulum:100}"
        return trained([1, 2], TWO, references, random=0, try_out=try_out, **traits).verdict.best

    alike = best(played([[100], [100]], [150]))
    assert (alike.tryout.score.mean, alike.tryout.rule_score, alike.tryout.sign, alike.tryout.lost) == (1.5, 1, 1, 1)
    assert alike.tryouts["pendulum"].versus_rule.mean == -50
    assert best(None).tryout is best(played([[1], [1]])).tryout is None
    assert best(played([[1], [1]], [1]), objective=Objective("info.x", "", 1)).tryout is None
    assert best(played([[1], [1]], [1], "info.x"), objective=Objective("info.x", "", 1)).tryout


def test_the_verdict_stands_where_the_policy_cannot_play():
    def refuse(*_):
        raise ReinforceError("First.\nA traceback.\nLast.")

    def script(stage, settings, index):
        return index

    verdict = run_script(script, *RATES, play=refuse, try_out=refuse).verdict
    assert verdict.best.why_no_tryout == "First. Last." and verdict.best_run.evaluation is None
    verdict = run_script(script, *RATES, play=lambda *_: 7 + NOISE, why_to_sample=lambda *_: "it must").verdict
    assert verdict.best_run.evaluation.interval == students(7 + NOISE) and verdict.best_run.why_it_samples == "it must"


def methods_script(searched, confirmed, crossed):
    """Each argument has a level for each method. The first method is best at the higher rate, others at the lower."""

    def script(stage, settings, index):
        method = round(10 * settings["entropy"])
        if stage == "search":
            return searched[method] - 5 * (settings["lr"] != (0.001 if method else 0.01)) + wobble(index) / 10
        return (confirmed if stage == "confirm" else crossed)[method] + method * wobble(index)

    return script


@both_directions
def test_a_method_is_behind_only_if_it_is_also_behind_at_the_leaders_setting(sign):
    script = methods_script(searched=[90, 70, 80], confirmed=[100, 60, 50], crossed=[0, 40, 100])
    verdict = run_script(script, *METHODS, "sweep.compare=entropy", sign=sign).verdict
    leader, worse, unlucky = verdict.arms
    assert [arm.leads for arm in verdict.arms] == [True, False, False] and leader.versus_best is None
    assert worse.versus_best.interval == students(sign * (NOISE - 40), 0.05 / 2)
    reach = stats.t.isf(0.05 / 4, 5) * stats.sem(2 * NOISE)
    assert sorted(sign * np.array(unlucky.versus_best.interval)) == pytest.approx([-50 - reach, reach])
    checks = [(each.name, each.rival, each.params["lr"], sign * each.score.mean) for each in verdict.cross_checks]
    assert checks == [("entropy=0.1", "entropy=0.0", 0.01, 40), ("entropy=0.2", "entropy=0.0", 0.01, 100)]
    assert [gap.difference for gap in verdict.study.gaps] == [worse.versus_best, unlucky.versus_best]
    assert [method.mean.interval for method in verdict.study.methods] == [arm.best.interval for arm in verdict.arms]


@both_directions
@pytest.mark.parametrize("crossed", [60, 100])
def test_a_rival_overturns_the_race_only_if_the_leader_is_also_behind_at_its_setting(crossed, sign):
    script = methods_script(searched=[90, 70, 80], confirmed=[50, 100, 50], crossed=[crossed, 0, 0])
    swept = run_script(script, *METHODS, "sweep.compare=entropy", sign=sign)
    assert swept.verdict.best.params["entropy"] == 0 and ("Overturned" in swept.lines) == (crossed == 60)
    assert [(each.name, each.rival) for each in swept.verdict.cross_checks] == [("entropy=0.0", "entropy=0.1")]
    (cross,) = swept.store.trials("cross")
    assert cross.seeds == swept.store.trial(swept.verdict.best.key).seeds


def test_a_cross_check_that_cannot_be_had_leaves_the_difference_as_it_is():
    script = methods_script(searched=[70, 90, 80], confirmed=[60, 100, 50], crossed=[FAILS] * 3)
    swept = run_script(script, *METHODS, "sweep.compare=entropy")
    assert [arm.versus_best.is_behind(1) for arm in swept.verdict.arms if not arm.leads] == [True, True]
    assert len(swept.store.trials("cross")) == 1 and not swept.verdict.cross_checks  # the last has the leader's rate


def test_a_method_whose_runs_were_all_lost_does_not_lead():
    script = methods_script(searched=[0, -70, -80], confirmed=[FAILS, 1, 2], crossed=[0] * 3)
    swept = run_script(
        lambda *run: script(*run) if run[1]["entropy"] or run[0] != "search" else Diverges(9),
        *METHODS,
        "sweep.compare=entropy",
    )
    assert swept.verdict.best.params["entropy"] == 0.1 and swept.verdict.arms[0].versus_best is None
    assert [method.name for method in swept.verdict.study.methods] == ["entropy=0.2", "entropy=0.1"]


@both_directions
def test_environments_that_are_tuned_apart_have_their_own_leaders_and_one_over_all(sign):
    """By its raw scores the first method would lead over all. Normalised, the second does."""
    cartpole = methods_script(searched=[10, 90, 50], confirmed=[20, 80, 40], crossed=[30, 0, 0])
    pendulum = methods_script(searched=[900, 500, 100], confirmed=[800, 600, 200], crossed=[1100, 0, 0])

    def script(stage, settings, index):
        return (cartpole if settings["env.id"] == "CartPole-v1" else pendulum)(stage, settings, index)

    references = f"sweep.reference_scores={{cartpole:{sign * 100},pendulum:{sign * 1000}}}"
    swept = run_script(script, *METHODS, TWO, "sweep.compare=[entropy,env]", references, random=0, sign=sign)
    verdict, error_rate = swept.verdict, 0.05 / (2 * 3)  # two rivals, on each environment and over both
    assert [own.best.params["entropy"] for own in verdict.by_environment()] == [0.1, 0]
    assert [sign * run.score for run in verdict.best_runs] == [81, 800]
    assert verdict.by_environment()[0].arms[2].versus_best.interval == students(sign * (NOISE - 40), error_rate)
    assert [(each.name, each.mean.mean) for each in verdict.study.methods] == [
        ("entropy=0.1", pytest.approx(0.7)),
        ("entropy=0.0", pytest.approx(0.5)),
        ("entropy=0.2", pytest.approx(0.3)),
    ]
    unlucky, worse = verdict.study.gaps
    noise = NOISE * (1 / 100 + 1 / 1000) / 2
    reach = stats.t.isf(error_rate / 2, 5) * stats.sem(noise)
    assert (worse.a, worse.b) == ("entropy=0.2", "entropy=0.1") and worse.difference.interval == students(
        noise - 0.4, error_rate
    )
    assert unlucky.difference.interval == pytest.approx([-0.2 - reach, reach])
    assert swept.lines["On cartpole"].startswith("entropy=0.1 lr=0.001: ") and "Tuning score" not in swept.lines


@both_directions
def test_in_a_suite_each_environment_has_its_own_score_and_best_run(sign):
    def script(stage, settings, index):
        return 20 + index if settings["env.id"] == "CartPole-v1" else 50

    swept = run_script(script, TWO, "seeds=4", kind="train", random=0, sign=sign)
    cartpole, pendulum = swept.verdict.study.methods[0].by_env.values()
    assert cartpole.score.interval == students(sign * (20 + np.arange(4)))
    ends = [50 * stats.binomtest(4, 4).proportion_ci().low, 50]
    assert sorted(sign * np.array(pendulum.score.interval)) == pytest.approx(ends)
    assert [(run.env, sign * run.score) for run in swept.verdict.best_runs] == [("cartpole", 23), ("pendulum", 50)]
    assert "No reference" in swept.lines and "averaged over 2 environments" in swept.lines["Score"]
