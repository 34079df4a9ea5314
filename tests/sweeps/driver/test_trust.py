"""A result's folder runs no code of its own choosing, unless the user trusts it."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest
from own_code import ENV, LEVERS, edit, write
from report_support import Report
from running import train

import sweeps
from reinforce.errors import InputError
from sweeps.cli import main
from sweeps.store.folder import Store

MARKS = "open({!r}, 'w').close()\n"


@pytest.fixture
def ran(project):
    """The file that the folder's code leaves when it is imported."""
    return project / "ran"


@pytest.fixture
def store(own_project, ran):
    store = train("episodes=2", "name=a").store
    write({"inside.py": MARKS.format(str(ran)) + "def same(env): return env"}, store.folder)
    return store


def name_in_trial(store, changes):
    (trial,) = store.trials()
    store.save_trial(dataclasses.replace(trial, settings=trial.settings | changes), store.runs(trial.key))


def name_in_plan(store, changes):
    manifest = json.loads((store.folder / "manifest.json").read_text())
    manifest["plan"]["arms"][0]["variants"][0]["values"] |= changes
    manifest["plan"]["options"]["trust"] = True  # a folder cannot vouch for itself
    (store.folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("changes", "cwd"),
    [
        ({"env.id": "outputs.a.inside:CartPole-v1"}, "."),
        ({"env.id": "outputs/a/inside.py:CartPole-v1"}, "."),
        ({"env.id": "inside:CartPole-v1"}, "outputs/a"),
        ({"env.id": "yaml:CartPole-v1"}, "outputs/a"),
        ({"env.id": "link:CartPole-v1"}, "."),
        ({"env.id": "imports_it:CartPole-v1"}, "."),
        ({"env.wrappers": ["outputs.a.inside.same"]}, "."),
        ({"policy": "module", "policy.module": "outputs.a.inside.same"}, "."),
        ({"env.wrappers": ["os.getcwd"]}, "."),
        ({"env.wrappers": ["imports_os.os.getcwd"]}, "."),
        ({"env.wrappers": ["gymnasium.wrappers.rendering.os.getcwd"]}, "."),
        ({"env.id": "yaml:safe_load"}, "."),
    ],
    ids=str,
)
def test_code_that_the_folder_chose_needs_trust(changes, cwd, store, ran, monkeypatch, capsys):
    write({"imports_it.py": "import outputs.a.inside", "imports_os.py": "import os"})
    Path("link.py").symlink_to(store.folder / "inside.py")
    monkeypatch.chdir(cwd)
    name_in_trial(store, changes)
    assert main(["evaluate", str(store.folder)]) == main(["resume", str(store.folder)]) == 2
    name_in_plan(store, changes)
    assert main(["resume", str(store.folder)]) == 2
    assert capsys.readouterr().err.count("add trust=true") == 3 and not ran.exists()


def test_trust_lets_it_run(store, ran):
    name_in_trial(store, {"env.wrappers": ["outputs.a.inside.same"]})
    with pytest.raises(InputError, match="trust=true"):
        sweeps.load("a").policy()
    assert main(["report", "a"]) == 0 and not ran.exists()
    assert main(["evaluate", "a", "episodes=1", "trust=true"]) == main(["resume", "a", "trust=true"]) == 0
    assert ran.exists() and sweeps.load("a", trust=True).evaluate(1) == sweeps.load("a").evaluate(1, trust=True)


def test_a_report_shows_what_was_stored_and_imports_nothing(own_project, ran, caplog):
    write({"levers.py": LEVERS + MARKS.format(str(ran))})
    store = train(ENV, "episodes=2", "name=a").store  # with report=false
    copy = Store(shutil.copytree(store.folder, "outputs/b"))
    copy.tables.unlink()
    own_project()
    ran.unlink()
    assert main(["report", "a"]) == main(["report", "b"]) == 0 and not ran.exists()
    page = store.folder / "report.html"
    assert Report(page).sections["Chances"]["rows"][2] == [""] and "image/gif" in page.read_text()
    assert "reinforce report b trust=true" in caplog.text

    edit("levers.py", "Chances", "Odds")
    assert main(["report", "b", "trust=true"]) == 0 and "Odds" in Report(copy.folder / "report.html").sections


def test_a_verdict_cannot_point_at_a_trial_that_was_not_checked(store, ran):
    honest = store.trial_path("train-00000").read_bytes()
    name_in_trial(store, {"env.wrappers": ["outputs.a.inside.same"]})
    store.trial_path("train-00000").rename(store.folder / "trials/hidden.npz")
    store.trial_path("train-00000").write_bytes(honest)
    edit(store.folder / "verdict.json", "train-00000", "hidden")
    shutil.rmtree(store.folder / "model")
    assert main(["resume", "a"]) == 1 and not ran.exists()
