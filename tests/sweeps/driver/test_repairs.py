"""`resume` trains the proposals that were stored, and rebuilds what a folder has lost."""

import shutil

import numpy as np
import pytest
from running import SMALL_SWEEP, TESTS, answer, interrupt_after, sweep

import sweeps
from reinforce.errors import ReinforceError
from reinforce.files import read_arrays
from sweeps.search.bayes import Bayes
from sweeps.search.sampler import Uniform
from sweeps.store.completeness import missing_files
from sweeps.store.manifest import FORMAT

TEXTBOOK = ("experiment=textbook", *SMALL_SWEEP)
ONE_WAVE = (*TEXTBOOK, "sweep.trials=6")


def propose_otherwise(monkeypatch):
    for sampler in (Bayes, Uniform):
        monkeypatch.setattr(sampler, "ask", lambda *arguments, ask=sampler.ask: ask(*arguments)[::-1])


def interrupted(monkeypatch, *overrides):
    with monkeypatch.context() as patch:
        interrupt_after(3, patch)
        with pytest.raises(KeyboardInterrupt):
            sweep(*overrides, "name=cut")


def test_stored_proposals_hold_under_another_sampler(monkeypatch):
    whole = sweep(*ONE_WAVE, "policy.activation=relu,tanh")
    interrupted(monkeypatch, *ONE_WAVE, "policy.activation=relu,tanh")
    propose_otherwise(monkeypatch)
    assert answer(sweeps.resume("cut")) == answer(whole)


def test_a_checkpoint_of_format_1_keeps_the_values_that_it_trained_with(project, monkeypatch):
    folder = shutil.copytree(TESTS / "stored/format-1-interrupted/reinforce", project / "outputs/old")
    arrays = read_arrays(folder / "checkpoint.npz")[1]
    propose_otherwise(monkeypatch)
    results = sweeps.resume("old")
    assert [trial.params["lr"] for trial in results.records[:2]] == [arrays["0/lr"][0], arrays["1/lr"][0]]
    assert results.manifest.format == FORMAT and results.manifest.shapes


def test_runs_whose_proposal_cannot_be_told_start_again(project, monkeypatch):
    overrides = (*ONE_WAVE, "policy.activation=relu,tanh")
    interrupted(monkeypatch, *overrides)
    shutil.rmtree(project / "outputs/cut/waves")
    propose_otherwise(monkeypatch)
    assert answer(sweeps.resume("cut")) == answer(sweep(*overrides))


def test_lost_files_are_rebuilt_to_the_same_results():
    results = sweep(*TEXTBOOK, "sweep.prune=true", "name=a")
    before, folder = answer(results), results.folder
    verdict, weights = (folder / "verdict.json").read_bytes(), read_arrays(folder / "model/policy.npz")
    for path in (*folder.glob("trials/search-0000[18].npz"), *folder.glob("trials/race2*"), folder / "best.yaml"):
        path.unlink()
    next(folder.glob("trials/confirm*")).write_text("junk")
    shutil.rmtree(folder / "model")
    assert answer(sweep(*TEXTBOOK, "sweep.prune=true", "name=a")) == before
    assert missing_files(results.store) == [] and (folder / "verdict.json").read_bytes() == verdict
    np.testing.assert_equal(read_arrays(folder / "model/policy.npz"), weights)

    (folder / "verdict.json").write_text("{")
    assert answer(sweeps.resume("a")) == before


def test_a_trial_that_comes_out_differently_leaves_the_verdict_alone(monkeypatch):
    results = sweep(*ONE_WAVE, "name=a")
    lost = results.store.trial_path("search-00001")
    lost.unlink()
    shutil.rmtree(results.folder / "waves")
    propose_otherwise(monkeypatch)
    with pytest.raises(ReinforceError, match=r"search-00001.npz.* came out differently"):
        sweeps.resume("a")
    assert sweeps.load("a").verdict == results.verdict and missing_files(results.store) == [lost]
