"""Version 0.1.0 heeded fewer masks, cut episodes sooner, and kept an environment's tables only in the report."""

import shutil

import pytest
from running import TESTS

import sweeps
from reinforce.errors import InputError
from sweeps.cli import main
from sweeps.store.folder import Store
from sweeps.store.playback import DescribedTable, read_playback


@pytest.fixture(autouse=True)
def outputs(project):
    return shutil.copytree(TESTS / "stored/own-envs-format-1", project / "outputs")


def test_a_policy_is_played_without_the_masks_that_it_never_met():
    assert sweeps.load("masked").evaluate(50)["score"] < -5  # about three actions in four are forbidden


def test_a_policy_is_played_under_the_limit_that_it_was_trained_with():
    assert sweeps.load("long").evaluate(2)["score"] == 10_000


@pytest.mark.parametrize(("name", "fix"), [("masked", "env.masks=false"), ("long", "env.max_steps=10000")])
def test_results_of_other_rules_are_not_continued(name, fix, outputs):
    (outputs / name / "verdict.json").unlink()
    with pytest.raises(InputError, match=fix):
        sweeps.resume(name)
    assert Store(outputs / name).manifest().format == 1


def test_results_that_never_met_the_old_limit_are_continued(outputs):
    (outputs / "short/verdict.json").unlink()
    assert sweeps.resume("short").best["score"] == 3


def test_a_new_report_keeps_the_tables_of_the_old_one(outputs):
    for _ in range(2):
        assert main(["report", "masked"]) == 0
        assert "Costs &amp; &lt;fees&gt;" in (outputs / "masked/report.html").read_text()
    table = DescribedTable("Costs & <fees>", ["action", "cost"], [["a < b", 10.125], ["7", ""]])
    assert read_playback(Store(outputs / "masked")).tables == [table]
