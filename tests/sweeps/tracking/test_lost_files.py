"""Syncing a folder that has lost files."""

import dataclasses
import shutil
from pathlib import Path

import pytest
from mlflow_support import TINY_SWEEP, assert_mirrored, client, dump, runs, write, written
from running import sweep, train

from sweeps.cli import main


def artifacts(run):
    return {file.path for file in client().list_artifacts(run.info.run_id)}


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("{")], ids=["deleted", "damaged"])
def test_mlflow_keeps_its_record_of_what_the_folder_lost(lose):
    stores = written(sweep(*TINY_SWEEP, "name=s")), written(train("episodes=5"))
    before = dump()
    for store in stores:
        for path in (*store.folder.glob("trials/*"), store.folder / "best.yaml", store.folder / "model/policy.npz"):
            lose(path)
        write(store)
    assert dump() == before


def test_a_trial_that_is_rebuilt_with_another_score_replaces_its_run_only_once_the_verdict_is_dropped():
    store = written(sweep(*TINY_SWEEP, "name=s"))
    before = dump()
    trial = store.trial("search-00000")
    store.save_trial(dataclasses.replace(trial, scores=[-1.0] * len(trial.seeds)), store.runs(trial.key))
    write(store)
    assert dump() == before
    store.reopen()
    write(store)
    assert [run.data.metrics["score"] for run in runs("s") if run.data.tags["trial"] == "0"] == [-1]


def test_a_first_sync_writes_what_there_is_and_a_later_one_the_rest(project):
    store = sweep(*TINY_SWEEP, "name=s").store
    shutil.copytree(store.folder, "backup")
    best = store.verdict().best
    store.trial_path(best.key).unlink()
    store.trial_path(f"search-{best.trial:05d}").write_text("damaged")
    (store.folder / "best.yaml").write_text("{")
    (store.folder / "model/policy.npz").unlink()
    write(store)
    (report,) = runs("s", "report")
    assert len(runs("s", "trial")) == 1 and "model_uri" not in report.data.tags
    assert artifacts(report) == {"verdict.json", "manifest.json"}

    shutil.copytree("backup", store.folder, dirs_exist_ok=True)
    write(store)
    assert_mirrored(store)
    assert {"best.yaml", "weights.npz"} <= artifacts(report) and "model_uri" in runs("s", "report")[0].data.tags


def test_sync_names_what_is_lost_and_goes_on_to_later_folders(capsys):
    unreadable, lacking = (train("episodes=5", f"name={name}").store for name in "ab")
    later = sweep(*TINY_SWEEP, "name=s").store
    (unreadable.folder / "verdict.json").write_text("{")
    lacking.trial_path("train-00000").unlink()
    assert main(["sync"]) == 1
    said = capsys.readouterr().err
    assert "a/verdict.json is damaged" in said and "MLflow" not in said
    assert "train-00000.npz is missing" in said and "`reinforce resume b` rebuilds it" in said
    assert_mirrored(later)
