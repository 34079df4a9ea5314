"""Trainings and long trials in MLflow while they run. The follower's mirror runs in this process."""

import contextlib
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from mlflow_support import assert_mirrored, client, curve, runs, wait_for, write
from running import NO_VIEWS, command, start_command

import sweeps
from sweeps.store.folder import Store
from sweeps.store.progress_log import Moment, ProgressReader, append_moment
from sweeps.tracking import notes

PACED = ("env=paced_env:Paced", "name=t", "workers=1", "episodes_per_update=4")
TRAININGS = "paced_env:Paced runs"


@contextlib.contextmanager
def running(*words):
    """The block's end opens the gate, and waits for the command."""
    process = start_command(words[0], *PACED, *NO_VIEWS, *words[1:])
    try:
        wait_for(Store("outputs/t").progress.exists)
        yield process
    finally:
        Path("open").touch()
        process.communicate(timeout=120)


def grown(experiment=TRAININGS, beyond=0):
    """The running runs, once the first has more points than this."""

    def look():
        write(Store("outputs/t"))
        found = [run for run in runs(experiment) if run.info.status == "RUNNING"]
        return found and len(curve(found[0])) > beyond and found

    return wait_for(look)


def assert_shows_the_folder(run):
    """Each point is the mean over the seeds of a hundredth of their episodes."""
    returns = sweeps.load("t").episodes["return"].to_numpy().reshape(int(run.data.params["seeds"]), 100, -1)
    assert [point.step for point in curve(run)] == (2 * returns.shape[2] * np.arange(1, 101)).tolist()
    assert [point.value for point in curve(run)] == pytest.approx(returns.mean(axis=(0, 2)), rel=1e-5)
    assert (run.info.status, run.data.tags["state"]) == ("FINISHED", "complete") and "progress" not in run.data.tags


def test_a_running_training_grows_into_its_own_run_with_the_times_that_it_was_seen_at():
    began = time.time()
    with running("train", "episodes=400", "seeds=2", "env.kwargs.most=300"):
        (live,) = grown()
        first = curve(live)
        grown(beyond=len(first))
        assert live.info.run_name == "t" and live.data.params["episodes"] == "400" and "%" in live.data.tags["progress"]
        assert list(sweeps.list_results().state) == ["running"]
    write(Store("outputs/t"))
    (run,) = runs(TRAININGS)
    assert run.info.run_id == live.info.run_id and curve(run)[: len(first)] == first
    assert_shows_the_folder(run)
    times = [point.timestamp / 1000 for point in curve(run)]
    assert times == sorted(times) and began < times[0] < times[-1] - 1 < time.time()


def test_a_curve_grows_within_a_hundredth_and_the_final_run_takes_what_people_added():
    with running("train", "episodes=40000", "episodes_per_update=20") as process:
        (live,) = grown(beyond=1)
        assert curve(live)[0].step < 800 and all(0 < point.value < 4 for point in curve(live))
        client().set_tag(live.info.run_id, notes.DESCRIPTION, "looks good")
        for key in ("seen_by", "note", "mlflow.runName"):
            client().set_tag(live.info.run_id, key, "me")
        assert any(", return " in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.wait()
    write(Store("outputs/t"))
    (stopped,) = runs(TRAININGS)
    assert (stopped.info.status, stopped.data.tags["state"]) == ("KILLED", "stopped")
    assert list(sweeps.list_results().state) == ["stopped"]

    assert command("resume", "t").returncode == 0
    write(Store("outputs/t"))
    (run,) = runs(TRAININGS)
    assert_shows_the_folder(run)
    assert run.data.tags["seen_by"] == run.data.tags["note"] == run.info.run_name == "me"
    assert run.data.tags[notes.DESCRIPTION].endswith("\n\nlooks good")


def test_a_sweeps_long_trials_are_shown_and_leave_nothing_behind():
    sizes = ("sweep.seeds=1", "sweep.race_seeds=1", "sweep.confirm_seeds=2", "sweep.explain_runs=0")
    with running("sweep", "gamma=0.5,0.9", "lr=0.01", "episodes=400", "env.kwargs.most=300", *sizes):
        assert sorted(run.info.run_name for run in grown("t")) == ["t000 γ=0.5", "t001 γ=0.9"]
    write(Store("outputs/t"))
    assert_mirrored(Store("outputs/t"))


def test_a_torn_line_of_the_log_spoils_no_other(project):
    store = Store(project)
    reader, moments = ProgressReader(store), [Moment(time, "training", 0.5, None) for time in (1.0, 2.0)]
    append_moment(store, moments[0])
    with store.progress.open("ab") as file:
        file.write(b'{"time": 1.5, "sta')
    assert reader.new_moments() == moments[:1]
    append_moment(store, moments[1])
    assert (reader.new_moments(), reader.new_moments()) == (moments[1:], [])
