"""The verdict, the report and MLflow, for a user's trainer."""

import re
from pathlib import Path

import pandas as pd
import pytest
from mlflow_support import client, runs, wait_for
from running import SMALL_SWEEP, command, start_command

import sweeps
from reinforce.errors import InputError


def test_they_show_its_curves_and_files_and_nothing_of_the_built_in_algorithms():
    done = command("sweep", "trainer=own_trainers:climb", "params.lr=0.001,0.01", *SMALL_SWEEP[1:], "name=a")
    results = sweeps.load("a")
    page = re.sub(r'<script id="plotly">.*', "", (results.folder / "report.html").read_text(), flags=re.DOTALL)
    assert "Learning curves" in page and "train loss" in page
    assert not re.search(
        "gamma|γ|policy|gymnasium(?! \\d)", (done.stdout + page).lower().replace("security-policy", "")
    )
    assert set(pd.read_csv(results.folder / "curves.csv")) == {"stage", "trial", "seed", "steps", "score", "train_loss"}
    with pytest.raises(InputError, match="no policy"):
        results.evaluate()

    (confirmed,), (report,) = runs("a", "confirm"), runs("a", "report")
    history = client().get_metric_history(confirmed.info.run_id, "curve/score")
    means = results.curves.query("stage == 'confirm'").groupby("steps").score.mean()
    assert {point.step: point.value for point in history} == pytest.approx(means.to_dict(), rel=1e-5)
    assert confirmed.data.params["params.lr"] == "0.01"
    logged = client().list_artifacts(report.info.run_id, results.verdict.best_run.folder)
    assert [Path(file.path).name for file in logged] == ["weights.txt"]


def test_a_generators_curve_grows_while_it_trains():
    process = start_command("train", "trainer=own_trainers:gated_curve", "name=a")
    try:
        assert any(line.startswith("Charts") for line in process.stderr)
        wait_for(
            lambda: any(run.data.metrics.get("curve/score", 0) > 1 for run in runs("own_trainers:gated_curve runs"))
        )
        assert command("report", "a").returncode == 0 and "Runs under way" in Path("outputs/a/report.html").read_text()
    finally:
        Path("open").touch()
    process.communicate(timeout=120)
    (run,) = runs("own_trainers:gated_curve runs")
    assert run.data.tags["state"] == "complete" and not Path("outputs/a/progress.jsonl").exists()


def test_a_secret_reaches_the_trainer_and_no_file(project):
    job = ("trainer=own_trainers:leaking", "params.token=${oc.env:TOKEN}", "seeds=3", "name=a")
    done = command("train", *job, env={"TOKEN": "hunter2hunter2"})
    assert sweeps.load("a").records[0].scores == [14, 14, 16] and "refused ${oc.env:TOKEN}" in done.stdout
    assert not [path for path in project.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
