"""The real command with its MLflow child: side by side, stopped, and with nothing to write to."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest
from mlflow import MlflowClient
from mlflow_support import GATED_SWEEP, assert_mirrored, banner, client, closed_port, experiment_names, runs, wait_for
from running import SMALL_SWEEP, command, start_command, train

from reinforce.errors import InputError, ReinforceError
from sweeps.store.folder import Store
from sweeps.tracking import ui
from sweeps.tracking.follower import Deadline
from sweeps.tracking.tracker import Tracker, sync_now

QUICK = ("workers=1", "report=false")


def test_four_commands_at_once_in_an_empty_folder():
    training, sweeping = ("train", "episodes=5", *QUICK), ("sweep", *SMALL_SWEEP, *QUICK)
    processes = [start_command(*words, "--json") for words in (training, training, sweeping, sweeping)]
    for process in processes:
        out, err = process.communicate(timeout=300)
        assert process.returncode == 0 and "Cannot" not in err, err
        assert json.loads(out)["links"]["Charts"] in err
    sweeps = [store for store in Store.all() if store.manifest().kind == "sweep"]
    assert experiment_names() == sorted(["CartPole-v1 runs", *(store.name for store in sweeps)])
    assert len(runs("CartPole-v1 runs")) == len(sweeps) == 2
    for store in sweeps:
        assert_mirrored(store)
    assert MlflowClient().get_experiment_by_name("CartPole-v1 runs")  # at MLflow's own default address


def test_nothing_is_written_before_there_is_a_folder_to_follow(project):
    """And the driver leaves MLflow to the child."""
    script = (
        "import sys, time; from sweeps.tracking.tracker import Tracker\n"
        "with Tracker(enabled=True): time.sleep(2)\n"
        "assert 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"REINFORCE_CACHE_DIR": str(project)})
    assert list(project.iterdir()) == []


def test_a_sweep_fills_in_as_it_runs_and_survives_being_stopped_twice():
    lock = filelock.FileLock("outputs/s/.mlflow.lock")
    for stop in (signal.SIGINT, signal.SIGKILL):
        process = start_command("sweep", *GATED_SWEEP, start_new_session=True)
        try:
            assert any(line.startswith("Charts") for line in process.stderr)
            wait_for(lambda: sum(run.info.status == "FINISHED" for run in runs("s")) == 6)
            wait_for(lambda: banner("s").startswith("**Running**") and "searching, trials 7 to 9" in banner("s"))
            if stop == signal.SIGINT:
                assert "Charts" in sync_now(Store("outputs/s"))  # and leaves the writing to the sweep
        finally:
            os.killpg(process.pid, stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        with lock.acquire(timeout=60):  # the child holds it for as long as it lives
            assert sum(run.info.status == "FINISHED" for run in runs("s")) == 6
            assert "RUNNING" not in {run.info.status for run in runs("s")}
            assert banner("s").startswith("**Stopped**") and "reinforce resume s" in banner("s")
    Path("open").touch()
    assert command("resume", "s").returncode == 0
    assert_mirrored(Store("outputs/s"))


def test_an_experiment_deleted_during_the_sweep_is_made_again():
    process = start_command("sweep", *GATED_SWEEP)
    try:
        assert any(line.startswith("Charts") for line in process.stderr)
        client().delete_experiment(client().get_experiment_by_name("s").experiment_id)
    finally:
        Path("open").touch()
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0 and "caught up" in err
    assert_mirrored(Store("outputs/s"), "s (2)")
    assert f"experiments/{runs('s (2)')[0].info.experiment_id}/" in out


def test_a_closed_port_costs_only_a_warning_and_no_credentials_are_given_away(project, monkeypatch):
    with closed_port() as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@127.0.0.1:{port}")
        swept = command("sweep", *SMALL_SWEEP, *QUICK, "name=s")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql://ann:hunter2@127.0.0.1:{port}/db")
        synced = command("sync")
    assert (swept.returncode, synced.returncode) == (0, 1)
    assert swept.stderr.count("reinforce sync s") == 1
    assert all(f"127.0.0.1:{port}" in done.stderr and "refused" in done.stderr for done in (swept, synced))
    texts = [text.encode() for done in (swept, synced) for text in (done.stdout, done.stderr)]
    texts += [path.read_bytes() for path in project.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in text for text in texts)

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    sync_now(Store("outputs/s"))
    assert_mirrored(Store("outputs/s"))


def test_a_file_that_is_no_database_is_named_and_left_alone(caplog):
    store = Store(train("episodes=5").folder)
    Path("mlflow.db").write_text("notes " * 100)
    with Tracker(enabled=True) as tracker:
        tracker.follow(store)
        assert tracker.finish() == {}
    assert "mlflow.db: file is not a database" in caplog.text
    with pytest.raises(ReinforceError, match="not a database"):
        ui.serve(None)
    assert Path("mlflow.db").read_text() == "notes " * 100


def test_steps_that_keep_the_pace_never_pass_the_deadline_and_slower_ones_do(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def steps_survived(seconds_each):
        deadline = Deadline(pace=0.5, patience=6)
        for count in range(1000):
            deadline.step()
            now[0] += seconds_each
            if deadline.has_passed:
                return count
        return 1000

    assert [steps_survived(seconds) for seconds in (0.5, 1.5, 7)] == [1000, 5, 0]


def test_a_busy_port_that_was_asked_for_is_refused(project):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="already in use"):
        ui.serve(busy.getsockname()[1])
    assert list(project.iterdir()) == []


def test_a_busy_default_port_gives_way_to_a_free_one(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        monkeypatch.setattr(ui, "DEFAULT_PORT", busy.getsockname()[1])
        port = ui._choose_port(None)
    assert port > ui.DEFAULT_PORT and f"takes {port}" in capsys.readouterr().err
