"""What is said of given findings, word for word."""

from dataclasses import replace

import pytest
from scripted import ablation, around, both_directions, findings, profile_point, winner

from sweeps.analysis import study_wording
from sweeps.analysis.claims import claims, gamma_in_brief, standing
from sweeps.analysis.tryout_wording import tryout_lines
from sweeps.analysis.wording import with_words
from sweeps.store.estimate import Estimate
from sweeps.store.study import Gap, Method, OnEnvironment, Scale, Study
from sweeps.store.verdict import BestRun, Bound, Broken, Effect, Evaluation, Objective, Tryout, Verdict

MATTERED = Effect(True, 1, 50)
RUN = BestRun("confirm-00007", "the winner", 3, 120.0, diverged=False)


def said(found, sign=1):
    return dict(claims(found, sign))


def worded(*arms, best=None, sign=1, run=RUN, **fields):
    """Of a sweep with these arms, or else of a training."""
    best = best or arms[0].best
    verdict = Verdict("sweep" if arms else "train", Objective("final", "it", sign), None, 195, best, run, list(arms))
    verdict = with_words(replace(verdict, **fields), [])
    return dict(verdict.lines) | {"headline": verdict.headline}


@both_directions
def test_what_mattered_gives_each_keys_largest_claim_from_the_largest_down(sign):
    gaps = [("a", 0, -20), ("a", 1, -30), ("b", 0, 40), ("b", 1, 5), ("c", 0, 25)]
    ablations = [ablation(key, value, around(sign * gap, 10), failed=2 * (key == "c")) for key, value, gap in gaps]
    lines = said(findings(effects=dict.fromkeys("abc", MATTERED), ablations=ablations), sign)
    assert list(lines) == ["Better setting", "What mattered"]
    assert lines["What mattered"] == (
        "b=0 gains 40 (30 to 50); a=1 loses 30 (20 to 40); c=0 gains 25 (15 to 35), with 2 of 6 runs lost"
    )
    assert lines["Better setting"].startswith(f"b=0 beats the winner by 40 (30 to 50). It scores {100 + 40 * sign} (")


def test_a_key_without_a_claim_is_bounded_or_open_or_not_measured():
    limits = {"a": 30, "b": 0, "c": 90, "d": None}
    ablations = [ablation("a", 0, around(0, 30), failed=1), ablation("b", 0, around(0, 0))]
    ablations += [ablation("c", 0, around(0)), ablation("c", 1, around(0, 90), is_vague=True)]
    effects = {key: Effect(False, 0, limit) for key, limit in limits.items()}
    found = findings(effects=effects, ablations=ablations, unmeasured=["d", "e", "f"], runs_to_explain=60)
    assert said(found) == {
        "No effect shown": (
            "At the values tried, the score changes with a (1 run lost) by less than 30 and b by nothing."
        ),
        "Too few seeds": "It is open whether c matters. Raise sweep.explain_runs.",
        "Not measured": "d, e and f. That takes sweep.explain_runs=60 or more.",
    }


def test_where_nothing_was_learned_only_a_better_setting_is_worth_explaining():
    found = findings(winner(learned=False), bounds={"a": Bound("upper", "sweep on")}, broken=[Broken("a", 9, 6, False)])
    assert said(found) == {}
    assert list(said(replace(found, best=winner(learned=None)))) == ["Always lost", "On a bound"]
    lines = said(replace(found, ablations=[ablation("a", 0, around(5))]))
    assert lines["Always lost"] == "Runs failed or diverged with a=9 on all 6 seeds."
    assert lines["On a bound"].startswith("a lies near the upper end")


@both_directions
def test_a_variant_stands_by_its_interval(sign):
    variants = [profile_point(0.9, around(0)), *(ablation("a", 0, around(sign * gap)) for gap in (5, -5, 0.5))]
    variants.append(ablation("a", 0, around(0), is_vague=True))
    assert [standing(each, winner(), sign) for each in variants] == ["winner", "better", "worse", "tied", "unclear"]


def test_the_gamma_line_names_the_tied_range_and_its_two_neighbours():
    profile = [profile_point(gamma, around(gap, 10)) for gamma, gap in [(0.1, -90), (0.5, -40), (0.8, 0), (0.9, 0)]]
    profile += [profile_point(0.95, around(0, 99), is_vague=True), profile_point(0.99, around(-60, 10))]
    found = findings(effects={"gamma": Effect(False, 0)}, gamma_profile=profile, tied_gamma=[0.8, 0.9])
    assert said(found)["Gamma"] == (
        "0.8 to 0.9 cannot be told from the winner; 0.5 loses 40 (30 to 50); 0.95 has too few seeds to tell. "
        "Measured at 6 gammas."
    )
    assert worded(found)["headline"].endswith("; gamma from 0.8 to 0.9 cannot be told from the best")

    def alone(*places):
        points = [profile[place] for place in places]
        effects = dict.fromkeys(("gamma", "lr"), Effect(False, 0))
        return findings(effects=effects, gamma_profile=points, tied_gamma=[0.9, 0.9])

    assert gamma_in_brief(alone(1, 3, 5)) == "the gammas measured next to 0.9 score worse"
    assert [gamma_in_brief(each) for each in (alone(1, 3, 4), alone(3), findings())] == [None] * 3
    assert said(alone(3))["Gamma"].startswith("No other gamma had a score.")
    assert (
        said(alone(3, 5))["Gamma"] == "0.99 loses 60 (50 to 70). Measured at 2 gammas, each with its other keys tuned."
    )


SCORE = "100 (95% interval 90 to 110)"


@both_directions
def test_the_headline_has_the_gravest_caution(sign):
    def headline(gap=-5, **fields):
        ablations = [ablation("a", 0, around(sign * gap)), ablation("a", 1, around(0))]
        return worded(findings(winner(**fields), ablations=ablations), sign=sign)["headline"]

    assert headline() == headline(learned=None) == f"Best gamma=0.9: score {SCORE}"
    assert headline(gap=5) == f"{headline()}; a better setting turned up"
    assert headline(gap=5, failed=2) == f"{headline()}; 2 of its 10 seeds failed or diverged"
    assert headline(score=None) == "Best gamma=0.9: not confirmed"
    nothing = worded(findings(winner(learned=False), tied_gamma=[0.1, 0.9]), symptom="rising")
    assert nothing["headline"] == f"Nothing learned: score {SCORE}" and "still rising" in nothing["Nothing learned"]
    assert nothing["Top setting"] == "gamma=0.9 (trial 7)"
    assert worded(best=winner())["headline"] == f"score {SCORE}"


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"seeds": 8}, f"{SCORE} on 8 fresh seeds"),
        ({"seeds": 7}, f"{SCORE} on 7 fresh seeds. So few seeds may miss a rare outcome."),
        ({"solved": True}, f"{SCORE} on 10 fresh seeds; solved (the bar is 195)"),
        ({"solved": False}, f"{SCORE} on 10 fresh seeds; not solved (the bar is 195)"),
        ({"failed": 3}, f"{SCORE} on 10 fresh seeds, of which 3 failed or diverged and got a poor score in its place"),
        ({"seeds": 1, "interval": None}, "100.0 on 1 fresh seed"),
        ({"seeds": 2, "interval": None}, "100.0 on 2 fresh seeds. The seeds are too few for an interval."),
        (
            {"interval": None, "worst": 100},
            "100.0 on 10 fresh seeds. The seeds are too few for an interval: none differed.",
        ),
        ({"score": None}, "Not confirmed, as sweep.confirm_seeds=0."),
    ],
)
def test_the_score_comes_with_what_weakens_it(fields, text):
    assert worded(findings(winner(**fields)))["Score"] == text


def test_a_line_appears_only_where_it_has_something_to_say():
    best = winner(median=101.0, worst=80.0, seeds=2, tuning_score=130.0)
    lines = worded(findings(best))
    assert list(lines) == ["Best setting", "Score", "Seeds", "Scored by", "Tuning score", "Best run", "headline"]
    assert lines["Seeds"] == "median 101.0, worst 80.00; none failed or diverged"
    assert lines["Tuning score"].startswith("130.0 in the search; it did not race.")
    assert lines["Best run"] == "seed 3, which scored 120.0"
    assert list(worded(best=winner(seeds=1, median=1.0, worst=1.0))) == ["Score", "Scored by", "headline"]
    diverged = worded(best=winner(learned=False), run=replace(RUN, diverged=True), random_score=0.0)
    assert list(diverged) == ["Diverged", "Score", "Scored by", "Random policy", "headline"]


def test_the_best_run_is_given_with_its_own_episodes():
    def line(interval, greedy):
        return worded(best=winner(), run=replace(RUN, evaluation=Evaluation(100, interval, 5, greedy)))["Best run"]

    assert line([90, 110], False).endswith(f"returns {SCORE} on 5 fresh Gymnasium episodes")
    assert line([100, 100], True).endswith("returns 100.0 on each of 5 fresh Gymnasium episodes, played greedily")


@both_directions
def test_arms_are_ranked_by_fresh_seeds_and_only_a_claim_overturns_the_race(sign):
    def arm(name, number, gap):
        best = winner(trial=number, params={"algorithm": name}, score=100 + sign * gap, interval=None, command=name)
        return findings(best, fixed=best.params, versus_best=around(sign * gap, 10) if gap else None)

    lines = worded(arm("a", 0, 0), arm("b", 1, 5), arm("c", 2, -20), sign=sign)
    assert [heading for heading in lines if heading[0].isdigit()] == ["1. b", "2. a", "3. c"]
    assert lines["1. b"].endswith("which shows no difference") and "no difference" not in lines["3. c"]
    assert "against" not in lines["2. a"] and "Overturned" not in lines
    lines = worded(arm("a", 0, 0), arm("b", 1, 20), sign=sign)
    assert lines["Overturned"] == "On fresh seeds b beats a, which won the race. Use: b"
    assert lines["Best setting"] == "algorithm=a (trial 0, which won the race)"


@both_directions
@pytest.mark.parametrize(("gap", "finding"), [(20, "Better"), (-20, "Worse"), (5, "No difference was shown")])
def test_a_tryout_against_the_rule(gap, finding, sign):
    tryout = Tryout("return", sign, False, True, 2, 5, 0, around(100, 10), 80.0, around(sign * gap, 10))
    ((heading, text),) = tryout_lines(winner(tryout=tryout))
    assert heading == "Versus the rule" and text.startswith(f"{finding}: return 100.0 against 80.00, a difference of")
    assert text.endswith("on the same episodes, 5 episodes for each of 2 policies, with greedy actions")


def test_held_out_scores_are_given_over_all_and_on_each_environment():
    tryout = Tryout("return", 1, True, False, 1, 5, 0, around(100, 10), None, None)
    text = f"return {SCORE} with env.test_kwargs, 5 episodes of one policy, with sampled actions"
    assert list(tryout_lines(winner(tryout=tryout, tryouts={"e": replace(tryout, lost=1)}), "For a: ")) == [
        ("Held out", f"For a: Normalised: {text}"),
        ("Held out", f"For a: On e: {text}; 1 could not play, and got a poor score"),
    ]


def study(difference, probability, scales=True):
    def method(name, seeds):
        on = {"e": OnEnvironment(around(30, 10), [0] * seeds)}
        return Method(name, around(10, 10), around(20, 10), on)

    scales = {"e": Scale(10, 50, "bar")} if scales else {}
    return Study(scales, [method("a", 4), method("b", 8)], [Gap("a", "b", difference, probability)])


@pytest.mark.parametrize(
    ("gap", "finding"), [(0.5, "so a is better"), (-0.5, "so b is better"), (0.05, "which shows no difference")]
)
def test_a_study_names_the_better_method(gap, finding):
    lines = dict(study_wording.overall(study(around(gap, 0.1), around(0.5))))
    assert list(lines) == ["1. a", "2. b", "Over all"] and lines["Over all"].endswith(finding)


def test_the_probability_of_improvement_is_given_for_the_likelier_side():
    for mean, interval, sides in [(0.7, [0.6, 0.9], "a beats a run of b"), (0.3, [0.1, 0.4], "b beats a run of a")]:
        ((_, text),) = study_wording.improvements(study(around(0), Estimate(mean, interval)))
        assert text.endswith(f"a run of {sides} with probability 0.70 (95% interval 0.60 to 0.90)")


def test_a_studys_table_has_each_figure_under_its_heading():
    scaled, plain = (study(around(0), around(0), scales) for scales in (True, False))
    headings, rows, caption = study_wording.table(scaled)
    cells = {"Method": "a", "Mean": "10 (0 to 20)", "IQM": "20 (10 to 30)", "e": "30 (20 to 40)"}
    assert dict(zip(headings, rows[0], strict=True)) == cells and "4 to 8 seeds" in caption
    headings, rows, caption = study_wording.table(replace(plain, methods=plain.methods[:1]))
    assert rows == [[cells[heading] for heading in headings]] and "Mean" not in headings and "over 4 seeds" in caption
    assert dict(study_wording.by_environment(scaled.methods[0], scaled))["On e"].endswith("which is 0.50 normalised")


def test_a_caption_gives_the_fewest_and_the_most_seeds():
    two = study(around(0), around(0))
    third = replace(two.methods[0], by_env={"e": OnEnvironment(around(0), [0] * 20)})
    assert "over 4 to 20 seeds" in study_wording.table(replace(two, methods=[*two.methods, third]))[2]


def test_claims_and_tryouts_name_their_arm_where_there_are_several():
    tryout = Tryout("return", 1, True, False, 1, 5, 0, around(100, 10), None, None)
    first, second = (
        findings(winner(trial=n, tryout=tryout), fixed={"algorithm": name}, unmeasured=["lr"])
        for n, name in enumerate("ab")
    )
    several, one, training = worded(first, second), worded(first), worded(best=first.best)
    assert several["Held out"].startswith("For b: return") and several["Not measured"].startswith("For b: lr")
    assert one["Held out"] == training["Held out"] and one["Not measured"].startswith("lr")


def test_two_methods_are_ranked_on_each_environment_that_is_tuned_apart():
    arms = [
        findings(winner(trial=n, score=100.0 - n), fixed={"env": "e", "algorithm": name}, leads=n == 0)
        for n, name in enumerate("ab")
    ]
    lines = worded(*arms, best_runs=[replace(RUN, env="e")])
    assert list(lines)[:3] == ["On e", "1. e a", "2. e b"]
