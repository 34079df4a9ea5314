"""Reports of folders that are unfinished, or have lost files."""

import shutil

import pandas as pd
import pytest
from report_support import Report
from running import SMALL_SWEEP, interrupt_after, sweep, train

import sweeps
from reinforce.errors import ReinforceError
from sweeps.cli import main
from sweeps.report import write_comparison, write_report
from sweeps.store.folder import Store


def test_an_unfinished_sweep_shows_its_trials_and_names_no_winner(capsys):
    store = sweep(*SMALL_SWEEP, "name=s").store
    store.reopen()
    store.keep_only_the_search(1)
    store.trial_path("search-00003").write_text("damaged")
    assert main(["report", "s"]) == 0
    said = capsys.readouterr().err
    assert "s is unfinished" in said and "search-00003.npz is missing or damaged" in said
    report = Report(store.folder / "report.html")
    assert list(report.sections) == ["verdict", "Scores so far", "Trials", "Method"]
    top = report.sections["verdict"]["text"]
    assert "Unfinished" in top and "reinforce resume s" in top and "Best" not in top
    assert ("tr", {"class": "best"}) not in report.tags
    scores = pd.read_csv(store.folder / "trials.csv")["score"].tolist()
    assert len(scores) == 11 and report.trace("Scores so far", "trial")["y"] == pytest.approx(scores, rel=1e-5)


def test_an_unfinished_training_shows_its_episodes_until_it_finishes(monkeypatch):
    overrides = ("episodes=30", "seeds=2", "episodes_per_update=1", "name=t")
    interrupt_after(12, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        train(*overrides)
    path = write_report(Store("outputs/t"))
    report = Report(path)
    assert [row[1:] for row in report.sections["Runs under way"]["rows"][1:]] == [["0", "40"], ["1", "40"]]

    episodes = train(*overrides).episodes
    assert report.trace("Returns so far", "seed 1")["y"] == episodes.query("seed == 1")["return"][:12].tolist()
    assert not path.exists()  # with report=false, nothing replaces it


def test_a_folder_with_nothing_stored_yet_has_a_report():
    store = train("episodes=2").store
    store.reopen()
    store.trial_path("train-00000").unlink()
    assert list(Report(write_report(store)).sections) == ["verdict", "Method"]


def test_lost_files_are_named_and_the_rest_is_shown(caplog):
    whole = sweep(*SMALL_SWEEP, "name=s")
    store, count = whole.store, len(whole.records)
    store.trial_path("search-00003").write_text("damaged")
    store.trial_path(whole.verdict.best.key).unlink()
    (store.folder / "best.yaml").unlink()
    shutil.rmtree(store.folder / "model")
    lost = ["search-00003.npz", f"{whole.verdict.best.key}.npz", "best.yaml", "model"]

    loaded = sweeps.load("s")
    assert len(loaded.trials) == count - 2 and loaded.best == whole.best
    assert all(f"{name} is missing or damaged" in caplog.text for name in lost)
    with pytest.raises(ReinforceError, match="`reinforce resume s` rebuilds it"):
        loaded.policy()

    report = Report(write_report(store))
    assert all(name in report.sections["verdict"]["text"] for name in [*lost, "reinforce resume s"])
    assert len(report.trace("Trials against gamma, lr", "trial")["x"]) == 11
    assert "Learning curves" not in report.sections
    with pytest.raises(ReinforceError, match="`reinforce resume s` rebuilds it"):
        write_comparison([store, train("episodes=2").store])


@pytest.mark.parametrize("run", [lambda: train("episodes=2"), lambda: sweep(*SMALL_SWEEP)], ids=["train", "sweep"])
def test_the_verdict_is_shown_when_every_trial_is_lost(run):
    results = run()
    shutil.rmtree(results.folder / "trials")
    top = Report(write_report(results.store)).sections["verdict"]["text"]
    assert "Missing" in top and dict(results.verdict.lines)["Score"] in top
    assert sweeps.load().curves.empty
