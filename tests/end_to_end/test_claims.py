"""What the verdict says of real training, and whether its commands and files give its figures."""

import csv
import re
import shlex
import statistics

import pytest
from running import NO_VIEWS, sweep, train

import sweeps
from sweeps.cli import main
from sweeps.report import write_report


def run(command):
    return train(*shlex.split(command)[2:]).verdict.best.score


def test_every_command_and_the_csv_give_the_figure_beside_them():
    results = sweep("episodes=40", "baseline=none,value", "sweep.runs=30", "sweep.explain_runs=130")
    findings = results.verdict.leader
    assert run(findings.best.command) == findings.best.score
    for measured in (findings.gamma_profile[1], findings.ablations[-1]):
        assert run(measured.command) == pytest.approx(measured.score)

    page = write_report(results.store).read_text()
    assert re.findall("<h2>(.*?)</h2>", page)[:3] == ["Gamma profile", "What mattered", "Score of each choice"]
    with (results.folder / "runs.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["stage"] in ("confirm", "explain")]

    def scores(params):
        own = [row for row in rows if all(row[key] == str(value) for key, value in params.items())]
        return {row["seed"]: float(row["score"]) for row in own}

    winner = scores(findings.best.params)
    for ablation in findings.ablations:
        own = scores(ablation.params)
        against = [statistics.fmean(winner[seed] for seed in seeds) for seeds in (own, winner)]
        assert len(own) == ablation.seeds
        assert pytest.approx(statistics.fmean(own.values()) - ablation.gap.mean) in against
    confirmed = [float(row["score"]) for row in rows if row["stage"] == "confirm"]
    assert (results.best["median"], results.best["worst"]) == (statistics.median(confirmed), min(confirmed))


def test_measuring_later_keeps_the_winner():
    before = sweep("episodes=20", "sweep.runs=20", "sweep.explain_runs=0", "name=a")
    after = sweeps.resume("a", f"sweep.explain_runs={before.verdict.leader.runs_to_explain}")
    assert after.best == before.best and len(after.to_json()["gamma_profile"]) >= 6


def test_where_nothing_is_learned_that_comes_first_with_no_advice_and_no_surface():
    results = sweep("env=MountainCar-v0", "episodes=3", "sweep.runs=16", "sweep.confirm_seeds=4", "workers=2")
    lines = dict(results.verdict.lines)
    assert results.verdict.lines[0][0] == "Nothing learned" and results.verdict.headline.startswith("Nothing learned")
    assert "budget" not in lines["Nothing learned"] and not {"On a bound", "Gamma", "Best setting"} & set(lines)
    assert results.best["interval"] is None and "too few" in lines["Score"]
    page = write_report(results.store).read_text()
    assert "Best gamma" not in page and "by learning rate" not in page


def test_collapsed_policies_are_told_to_lower_the_rate():
    lines = dict(train("optimizer=sgd", "lr=1000", "episodes=40", "seeds=8").verdict.lines)
    assert "collapsed" in lines["Nothing learned"] and "lower lr" in lines["Nothing learned"]


def test_no_number_is_folded_at_80_columns_and_mlflow_is_not_cited_without_it(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    keys = [f"{key}=tag(log,interval(1e-4,0.01))" for key in ("entropy", "baseline.lr", "entropy_decay", "lr_decay")]
    words = ["episodes=10", "sweep.runs=30", "sweep.explain_runs=0", "name=a", "workers=1", *keys, *NO_VIEWS]
    assert main(["sweep", *words]) == 0
    shown = capsys.readouterr().out
    table = shown[: shown.index("Score")].splitlines()[:-2]
    assert max(map(len, table)) <= 80 and "MLflow" not in shown
    assert {str(value) for value in sweeps.load("a").best["params"].values()} <= set(" ".join(table).split())


def test_a_choice_whose_runs_all_fail_gets_no_score():
    def trainer(seed, optimizer):
        return {"good": seed % 7}[optimizer]

    verdict = sweeps.sweep("params.optimizer=good,bad", "sweep.runs=60", *NO_VIEWS, trainer=trainer).verdict
    assert "params.optimizer=bad on all" in dict(verdict.lines)["Always lost"]
    assert not verdict.leader.ablations and "No effect shown" not in dict(verdict.lines)


def test_one_poor_seed_of_five_does_not_mean_that_nothing_was_learned():
    best = train("experiment=textbook", "seeds=5", "seed=10").verdict.best
    assert best.worst < 60 < 150 < best.median and best.learned and best.interval[0] > 0
