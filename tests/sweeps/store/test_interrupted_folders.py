"""Folders that earlier versions left halfway through training resume from their checkpoints."""

import shlex
import shutil

import numpy as np
import pytest
from running import TESTS

import sweeps
from reinforce.errors import ReinforceError
from reinforce.files import read_arrays, write_arrays
from reinforce.training.trainer import Trainer
from sweeps.store.folder import Store

# What the stored commands took from PPO's preset, which has changed since.
OLD_PPO = {"policy.activation": "tanh", "lr": 0.001, "gamma": 0.99}


@pytest.fixture(autouse=True)
def outputs(project):
    outputs = shutil.copytree(TESTS / "stored/format-1-interrupted", project / "outputs")
    shutil.copytree(TESTS / "stored/format-2-interrupted/ppo", outputs / "ppo-2")
    return outputs


@pytest.fixture
def started_seeds(monkeypatch):
    """The seeds of the runs that are trained from their beginning."""
    seeds, start = [], Trainer.start

    def spy(self, runs, *more):
        seeds.extend(run.seed for run in runs)
        return start(self, runs, *more)

    monkeypatch.setattr(Trainer, "start", spy)
    return seeds


@pytest.mark.parametrize("name", ["reinforce", "ppo", "ddpg", "ppo-2"])
def test_it_resumes_from_its_checkpoint_and_matches_an_uninterrupted_run(name, started_seeds, outputs):
    saved_seeds = read_arrays(outputs / name / "checkpoint.npz")[1]["0/seed"]
    resumed = Store(sweeps.resume(name).folder)
    assert not set(saved_seeds) & set(started_seeds)

    more = {"track": False, "report": False, "workers": 1} | (OLD_PPO if name.startswith("ppo") else {})
    wholes = {trial.key: sweeps.train(*shlex.split(trial.command)[2:], **more).store for trial in resumed.trials()}
    assert set(saved_seeds) <= set(started_seeds)
    for key, whole in wholes.items():
        found, expected = resumed.runs(key), whole.runs("train-00000", "curve.", "score", "played.")
        for array in expected:  # the first half was trained on one CPU, and another may round differently
            np.testing.assert_allclose(found[array], expected[array], rtol=1e-3, atol=1e-4, err_msg=f"{key} {array}")


def test_a_checkpoint_that_does_not_fit_its_settings_is_refused(outputs):
    path = outputs / "reinforce/checkpoint.npz"
    header, arrays = read_arrays(path)
    write_arrays(path, header, arrays | {"1/value": arrays["1/value"][:, :32]})
    with pytest.raises(ReinforceError, match=r"holds value as float32 \[1, 32\].*Delete .*checkpoint.npz"):
        sweeps.resume("reinforce")


@pytest.mark.parametrize(("layout", "lost"), [("99/32", None), ("0.1.0/8", None), ("0.1.0/32", "0/seed")])
def test_the_runs_of_a_checkpoint_that_cannot_be_read_are_trained_again(layout, lost, started_seeds, outputs):
    path = outputs / "ppo/checkpoint.npz"
    header, arrays = read_arrays(path)
    arrays.pop(lost, None)
    write_arrays(path, header | {"layout": layout}, arrays)
    sweeps.resume("ppo")
    assert started_seeds == [0, 1]
