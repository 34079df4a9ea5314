import base64
import csv
import json

import numpy as np
import pandas as pd
import pytest
from formula import peak, sweep_formula
from report_envs import MARKUP
from report_support import DOORS, Report
from running import SMALL_SWEEP, command, sweep, train
from scipy import stats

from reinforce.config.schema import spell
from sweeps.report import write_report
from sweeps.report.tiles import tiles

MAP = "Gamma by learning rate, a guess"
FILES = ("report.html", "trials.csv", "curves.csv", "policy.gif")


def report_of(results):
    return Report(write_report(results.store))


def contents(results):
    return [(results.folder / name).read_bytes() for name in FILES]


def test_a_sweep_shows_its_verdict_first_and_then_the_evidence():
    results = sweep(*SMALL_SWEEP, "episodes=100", "sweep.explain_runs=100")
    report, verdict = report_of(results), results.verdict
    assert list(report.sections) == [
        *("verdict", "Gamma profile", "What mattered", "Learning curves", "Trials against gamma, lr", MAP, "Trials"),
        *("Inside training", "The best run", "Method"),
    ]
    assert all(text.partition(": reinforce ")[0] in report.sections["verdict"]["text"] for _, text in verdict.lines)
    assert results.manifest.command in report.sections["Method"]["text"]
    assert f"numpy {np.__version__}" in report.sections["Method"]["text"]

    profile = report.sections["Gamma profile"]["figures"][0]
    assert profile["data"][0]["y"] == pytest.approx([point.score for point in verdict.leader.gamma_profile], rel=1e-5)
    winner = report.trace("Gamma profile", "winner")
    ends = [winner["y"][0] - winner["error_y"]["arrayminus"][0], winner["y"][0] + winner["error_y"]["array"][0]]
    assert ends == pytest.approx(results.best["interval"], rel=1e-4)
    surface = np.array(report.sections[MAP]["figures"][0]["data"][0]["z"], float)
    assert 0.5 < np.isnan(surface).mean() < 0.95  # twelve trials cover little of it
    axis = profile["layout"]["xaxis"]
    horizons = np.log(1 / (1.001 - np.array([*axis["ticktext"], results.best["params"]["gamma"]], float)))
    assert np.interp(horizons[-1], horizons[:-1], axis["tickvals"]) == pytest.approx(winner["x"][0], abs=0.01)

    _, first, *others = report.sections["Trials"]["rows"]
    assert first[0] == str(results.best["trial"]) and len(others) == 11

    links = [value for _, attributes in report.tags for key, value in attributes.items() if key in ("src", "href")]
    gif = base64.b64encode((results.folder / "policy.gif").read_bytes()).decode()
    assert links == ["data:,", f"data:image/gif;base64,{gif}"]


def test_writing_twice_changes_nothing():
    results = sweep(*SMALL_SWEEP)
    write_report(results.store)
    before = contents(results)
    assert command("report").stdout.strip() == str(results.folder / "report.html")
    assert contents(results) == before


def test_the_spreadsheets_agree_with_the_frames():
    results = sweep(*SMALL_SWEEP, "baseline=none,value")  # only one of them has an explained variance
    write_report(results.store)
    trials = pd.read_csv(results.folder / "trials.csv").rename(columns={"steps_trained": "steps"})
    pd.testing.assert_frame_equal(trials[results.trials.columns], results.trials)
    assert trials.iloc[-1][["score_low", "score_high"]].tolist() == pytest.approx(results.best["interval"])
    curves = pd.read_csv(results.folder / "curves.csv")
    pd.testing.assert_frame_equal(curves, results.curves, check_dtype=False, check_like=True, rtol=1e-5)


def test_a_training_plots_the_mean_of_its_episodes_with_its_band():
    results = train("episodes=100", "seeds=5", "baseline=value")
    report = report_of(results)
    returns = results.episodes.pivot(index="seed", columns="episode", values="return").to_numpy()
    band, mean = report.sections["Learning curves"]["figures"][0]["data"][-2:]
    assert mean["x"] == list(range(1, 101))
    assert mean["y"] == pytest.approx(returns.mean(axis=0), rel=1e-5)
    students = returns.mean(axis=0) + stats.t.ppf(0.975, 4) * stats.sem(returns)
    leans_up = stats.skew(returns) > 1e-9
    assert np.array(band["y"][:100])[~leans_up] == pytest.approx(students[~leans_up], rel=1e-5)
    assert (np.array(band["y"][:100]) > students)[leans_up].all()
    titles = {figure["layout"]["title"]["text"] for figure in report.sections["Inside training"]["figures"]}
    assert titles >= {"gradient variance", "variance explained by the baseline"}


def test_the_page_does_not_grow_with_the_seeds():
    one, many = (train("episodes=10", f"seeds={seeds}") for seeds in (1, 3200))
    assert "no band" in report_of(one).sections["Learning curves"]["text"]
    assert sum(report_of(many).sections["Scores of the seeds"]["figures"][0]["data"][0]["y"]) == 3200
    assert len(contents(many)[0]) < len(contents(one)[0]) + 400_000
    assert pd.read_csv(many.folder / "curves.csv")["seed"].nunique() == 3200


@pytest.mark.parametrize(
    ("overrides", "present", "absent"),
    [
        (["gamma=0.9"], ["Trials against lr"], ["Gamma profile", MAP]),
        (["lr=0.01", "sweep.explain_runs=60", "episodes=100"], ["Gamma profile", "Trials against gamma"], [MAP]),
        (["gamma=0.9,0.99", "lr=0.01,0.1"], ["Trials against gamma, lr"], ["Gamma profile", "What mattered", MAP]),
        (["gamma=0.9", "lr=0.01", "baseline=none,mean"], ["Trials against baseline"], ["Score of each choice"]),
        (["sweep.finalists=0", "sweep.confirm_seeds=0"], [MAP, "The best run"], []),
        (["sweep.trials=1"], ["Trials"], ["Trials against gamma, lr", MAP]),
    ],
)
def test_the_charts_follow_what_was_searched(overrides, present, absent):
    keys = [override.partition("=")[0] for override in overrides]
    small = [override for override in SMALL_SWEEP if override.partition("=")[0] not in keys]
    sections = report_of(sweep(*small, *overrides)).sections
    assert set(present) <= set(sections) and not set(absent) & set(sections)


def test_each_algorithm_has_its_own_curves():
    results = sweep(*SMALL_SWEEP[1:], "steps=600", "algorithm=reinforce,ppo")
    report = report_of(results)
    for arm in results.verdict.arms:
        name = arm.best.params["algorithm"]
        assert report.trace("Learning curves", f"{name}, 4 seeds")["y"]


def test_a_pruned_trial_is_on_the_map_but_has_no_score():
    results = sweep(*SMALL_SWEEP[2:], "episodes=100", "sweep.trials=30", "sweep.prune=true")
    report, pruned = report_of(results), (results.trials["state"] == "pruned").sum()
    assert 0 < pruned == len(report.trace(MAP, "pruned")["x"])
    assert len(report.trace("Trials against gamma, lr", "trial")["x"]) == 30 - pruned
    assert [row[3] for row in report.sections["Trials"]["rows"][-pruned:]] == [""] * pruned


def test_diverged_runs_are_shown():
    wild = ("optimizer=sgd", "clip_norm=0", "policy.activation=relu")
    results = sweep(*SMALL_SWEEP, *wild, "gamma=0.9,0.99", "lr=0.001,1e30")
    assert len(report_of(results).trace("Trials against gamma, lr", "a seed diverged")["x"]) == 2
    report = report_of(train(*wild, "lr=1e30", "episodes=20", "seeds=2"))
    assert [row[-1] for row in report.sections["Seeds"]["rows"][1:]] == ["diverged"] * 2
    assert "The best run" not in report.sections


def test_a_measure_that_is_better_low_is_plotted_and_ranked_that_way():
    report = report_of(sweep(*DOORS, *SMALL_SWEEP[1:], "sweep.objective=error"))
    assert report.sections["Learning curves"]["figures"][0]["layout"]["yaxis"]["title"]["text"] == "error"
    assert report.sections[MAP]["figures"][0]["layout"]["coloraxis"]["reversescale"]
    unraced = [float(row[3]) for row in report.sections["Trials"]["rows"][1:] if not row[4]]
    assert unraced == sorted(unraced) and unraced[0] < unraced[-1]


def test_the_environment_describes_the_best_run():
    results = train(*DOORS, "seeds=3")
    header, *rows = report_of(results).sections[f"Doors {MARKUP}"]["rows"]
    assert header == [MARKUP, "chance"]
    chances = results.policy().distribution([0], [[1, 1, 0]])[0]
    assert [float(chance) for _, chance in rows] == pytest.approx(chances, abs=1e-3)


@pytest.mark.parametrize(("broken", "reason"), [("render", "the paint ran out"), ("describe", "words fail")])
def test_a_broken_environment_costs_only_its_own_section(broken, reason, caplog):
    results = train(*DOORS, f"env.kwargs.broken={broken}")
    sections = report_of(results).sections
    assert (f"Doors {MARKUP}" in sections) == (broken != "describe")
    assert (results.folder / "policy.gif").exists() == (broken != "render")
    assert reason in caplog.text


def test_a_report_is_rebuilt_when_the_environment_is_gone():
    results = sweep(*DOORS, *SMALL_SWEEP[1:])
    before = report_of(results).sections
    done = command("report", env={"PYTHONPATH": ""})
    assert done.returncode == 0 and "report_envs" not in done.stderr
    assert Report(results.folder / "report.html").sections.keys() == before.keys()
    assert (results.folder / "policy.gif").exists()


def test_users_text_stays_text():
    labels = [MARKUP, "=1+1", "@SUM(A1)", "-2+3", "+x"]
    results = train(*DOORS, f"env.kwargs.label={','.join(map(spell, labels))}", *SMALL_SWEEP[3:], "name=a&lt;b")
    report = report_of(results)
    assert "a&lt;b" in report.sections["verdict"]["text"]
    assert not [tag for tag, attributes in report.tags if tag == "b" or "onerror" in attributes]
    figures = json.dumps([section["figures"] for section in report.sections.values()])
    assert "&lt;b&gt;bold" in figures and "<b>" not in figures
    with (results.folder / "trials.csv").open() as file:
        written = {row["env.kwargs.label"] for row in csv.DictReader(file)}
    assert written == {MARKUP, *(f"'{label}" for label in labels[1:])}


def test_the_only_trial_of_a_sweep_is_not_called_best():
    def headings(trials):
        verdict = sweep_formula(peak, f"sweep.trials={trials}", "sweep.explain_runs=0").verdict
        return [tile.heading for tile in tiles(verdict)[:2]]

    assert (headings(1), headings(2)) == (["gamma", "lr"], ["Best gamma", "Best lr"])
