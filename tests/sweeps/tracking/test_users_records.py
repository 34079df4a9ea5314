"""What people did in MLflow outlasts our writing: their notes, their registered models and their old databases."""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow_support import (
    TINY_SWEEP,
    assert_mirrored,
    banner,
    client,
    make_old_database,
    runs,
    write,
    written,
)
from running import SMALL_SWEEP, sweep, train

from reinforce.errors import ReinforceError
from sweeps.store.folder import Store
from sweeps.tracking import descriptions, notes, ui
from sweeps.tracking.address import Address
from sweeps.tracking.tracker import Tracker, sync_now

NOTE = "- **TODO**: ask Ann\n\n```\nlr=0.1\n```"
LARGER_SWEEP = (*(key for key in SMALL_SWEEP if "sweep.trials" not in key), "sweep.trials=18")
REGISTER = "import sys, mlflow; mlflow.register_model(sys.argv[1], 'name')"
PREDICT = "import mlflow, numpy; print(mlflow.pyfunc.load_model('models:/name/1').predict(numpy.eye(4)))"


def set_banner(name, text):
    client().set_experiment_tag(client().get_experiment_by_name(name).experiment_id, notes.DESCRIPTION, text)


def description(run):
    return client().get_run(run.info.run_id).data.tags[notes.DESCRIPTION]


def forget_our_text():
    """Leaves the descriptions as version 0.1.0 did."""
    with contextlib.closing(sqlite3.connect("mlflow.db")) as connection, connection:
        now = "The winner is red, and first. The others are sorted by the search's score, which is noisy."
        then = "The table is sorted by the search's score, which is noisy. The winner is red."
        connection.execute("UPDATE experiment_tags SET value = replace(value, ?, ?)", [now, then])
        for table in ("tags", "experiment_tags"):
            assert connection.execute(f"DELETE FROM {table} WHERE key = 'reinforce.description'").rowcount


def in_new_process(script, *arguments):
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)


@pytest.mark.parametrize("recorded", [True, False])
def test_notes_on_trainings_are_kept(recorded):
    store = written(train("episodes=5"))
    (run,) = runs("CartPole-v1 runs")
    if not recorded:
        forget_our_text()
    typed = f"{NOTE}\n\n{banner('CartPole-v1 runs')}", description(run).replace("\n", " (why?)\n", 1)
    set_banner("CartPole-v1 runs", typed[0])
    client().set_tag(run.info.run_id, notes.DESCRIPTION, typed[1])
    written(train("episodes=6"))
    write(store)
    assert (banner("CartPole-v1 runs"), description(run)) == typed


@pytest.mark.parametrize("recorded", [True, False])
def test_an_extended_sweep_changes_our_text_and_keeps_the_notes(recorded):
    store = written(sweep(*SMALL_SWEEP, "sweep=tpe", "name=s"))
    (report,), (confirm,) = runs("s", "report"), runs("s", "confirm")
    if not recorded:
        forget_our_text()
    first, second, *rest = banner("s").split("\n- ")
    set_banner("s", "\n- ".join([first, f"{second}\n- **Ann**: too low?", *rest]) + f"\n\n{NOTE}")
    client().set_tag(report.info.run_id, notes.DESCRIPTION, f"{description(report)}\n\n{NOTE}")

    store.reopen()
    store.keep_only_the_search(1)
    links = write(store)
    assert (
        banner("s")
        == f"{descriptions.stopped_banner(None, 'reinforce resume s', links)}\n\n- **Ann**: too low?\n\n{NOTE}"
    )
    links = write(sweep(*LARGER_SWEEP, "sweep=tpe", "name=s").store)
    assert banner("s") == f"{descriptions.sweep_banner(store.verdict(), links)}\n\n- **Ann**: too low?\n\n{NOTE}"
    assert_mirrored(store)
    (kept,) = runs("s", "superseded")
    assert (kept.info.run_id, kept.info.run_name) == (report.info.run_id, "superseded REPORT")
    assert description(kept).endswith(NOTE)
    assert client().get_run(confirm.info.run_id).info.lifecycle_stage == "deleted"


def test_notes_typed_while_the_command_runs_are_kept():
    store = train("episodes=5").store

    class Typist:
        """Types as soon as the run appears."""

        def __init__(self, real):
            self.real = real

        def __getattr__(self, name):
            return getattr(self.real, name)

        def set_terminated(self, run_id, *arguments):
            self.real.set_terminated(run_id, *arguments)
            self.real.set_tag(run_id, notes.DESCRIPTION, NOTE)
            set_banner("CartPole-v1 runs", NOTE)

    write(store, Typist)
    (run,) = runs("CartPole-v1 runs")
    assert description(run) == f"{descriptions.verdict_note(store.verdict())}\n\n{NOTE}"
    assert NOTE in banner("CartPole-v1 runs")


def test_a_note_is_never_cut_to_make_room_for_our_text():
    tags = {notes.DESCRIPTION: "old\n\nmine"}
    assert notes.changed_tags(tags, "newer", "old", limit=11)[notes.DESCRIPTION] == "newer\n\nmine"
    assert notes.changed_tags(tags, "newer", "old", limit=10) == {}


def test_a_registered_model_loads_after_the_sweep_grows_and_the_project_moves(project, monkeypatch):
    old, new = project / "My Project", project / "Our Project"
    old.mkdir()
    monkeypatch.chdir(old)
    written(sweep(*SMALL_SWEEP, "name=s"))
    (report,) = runs("s", "report")
    uri = report.data.tags["model_uri"]
    actions = in_new_process(f"{REGISTER}; {PREDICT}", uri).splitlines()[-1]
    written(sweep(*LARGER_SWEEP, "name=s"))
    assert [path.name for path in project.iterdir()] == ["My Project"]  # and no My%20Project

    shutil.copytree(old, new)
    monkeypatch.chdir(new)
    shutil.rmtree(old)
    sync_now(Store("outputs/s"))
    assert in_new_process(PREDICT).splitlines()[-1] == actions
    assert client().get_logged_model(uri.removeprefix("models:/")).status == "READY"
    assert [run.info.run_id for run in runs("s", "superseded")] == [report.info.run_id]
    assert_mirrored(Store("outputs/s"))


def test_the_database_of_an_older_mlflow_is_left_alone_until_its_owner_upgrades_it(caplog):
    store = sweep(*TINY_SWEEP, "name=s").store
    make_old_database(Address.current().uri)
    before = Path("mlflow.db").read_bytes()
    with Tracker(enabled=True) as tracker:
        tracker.follow(store)
        assert tracker.finish() == {}
    assert "older MLflow" in caplog.text and "safe on disk" in caplog.text
    with pytest.raises(ReinforceError, match="older MLflow"):
        ui._latest(Address.current())
    assert Path("mlflow.db").read_bytes() == before

    assert f"`mlflow db upgrade {Address.current().uri}`" in caplog.text
    subprocess.run([sys.executable, "-m", "mlflow", "db", "upgrade", Address.current().uri], check=True)
    write(store)
    assert_mirrored(store)


def test_the_database_of_a_newer_mlflow_is_named_as_such():
    store = written(train("episodes=5"))
    with contextlib.closing(sqlite3.connect("mlflow.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'unknown'")
    with pytest.raises(ReinforceError, match=r"newer MLflow.*Upgrade MLflow"):
        write(store)


@pytest.mark.parametrize("edit", ["tag", "name", "model"])
def test_a_training_that_a_person_has_added_to_outlasts_more_seeds(edit):
    written(train("episodes=5", "name=a"))
    (run,) = runs("CartPole-v1 runs")
    model = run.data.tags["model_uri"].removeprefix("models:/")
    if edit == "model":
        client().set_logged_model_tags(model, {notes.DESCRIPTION: NOTE})
    else:
        client().set_tag(run.info.run_id, "mlflow.runName" if edit == "name" else "checked", "yes")
    written(train("episodes=5", "name=a", "seeds=2"))
    assert [kept.info.run_id for kept in runs("CartPole-v1 runs", "superseded")] == [run.info.run_id]
    assert client().get_logged_model(model).status == "READY" and len(runs("CartPole-v1 runs", "trial")) == 1


def test_a_copied_training_leaves_the_originals_run_alone_and_a_renamed_one_keeps_its_own():
    original = written(train("episodes=5", "name=a"))
    (run,) = runs("CartPole-v1 runs")
    shutil.copytree(original.folder, "outputs/b")
    written(train("episodes=5", "name=b", "seeds=2"))
    write(Store(original.folder.rename("outputs/c")))
    found = {each.info.run_name: (each.data.tags["name"], each.info.run_id) for each in runs("CartPole-v1 runs")}
    assert found.keys() == {"b", "c"} and found["c"] == ("c", run.info.run_id)


def test_a_deleted_model_is_logged_again():
    store = written(train("episodes=5"))
    client().delete_logged_model(runs("CartPole-v1 runs")[0].data.tags["model_uri"].removeprefix("models:/"))
    write(store)
    uri = runs("CartPole-v1 runs")[0].data.tags["model_uri"]
    assert client().get_logged_model(uri.removeprefix("models:/")).status == "READY"
