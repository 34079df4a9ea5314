import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from running import TESTS, train

import sweeps
from reinforce.errors import InputError, ReinforceError
from sweeps.cli import main
from sweeps.store.folder import Store
from sweeps.store.manifest import FORMAT
from sweeps.store.trial import Trial

finite = st.floats(allow_nan=False, allow_infinity=False)
params = st.dictionaries(st.text(), finite | st.text() | st.lists(st.integers()) | st.none(), max_size=3)
any_array = arrays(st.sampled_from([np.float32, np.float64, np.int64, bool]), array_shapes(min_side=0))


@settings(derandomize=True, deadline=None, max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    params,
    st.lists(finite),
    st.dictionaries(st.sampled_from(["score", "curve.return", "policy.network.0.bias"]), any_array),
)
def test_a_trial_comes_back_as_it_was_saved(params, scores, runs):
    store, trial = (
        Store("folder"),
        Trial("race1", 7, params, params, "é", "complete", [2**62], scores, None, 1.5, 1, 2.0, 3.0, 4.0),
    )
    store.save_trial(trial, runs)
    assert store.trials() == [trial]
    np.testing.assert_equal(store.runs(trial.key), runs)


def test_a_result_records_how_it_was_made():
    manifest = train("episodes=2").manifest
    assert manifest.format == FORMAT and manifest.command.endswith("episodes=2")
    assert manifest.versions["numpy"] == np.__version__


def test_a_newer_format_is_refused():
    results = train("episodes=2")
    (results.folder / "manifest.json").write_text(json.dumps(asdict(results.manifest) | {"format": FORMAT + 1}))
    with pytest.raises(InputError, match="Upgrade reinforce"):
        sweeps.load()


def test_loading_never_unpickles():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    results = train("episodes=2")
    path = next(results.folder.glob("trials/*.npz"))
    with np.load(path) as archive:
        members = dict(archive)
    np.savez(path, **members | {"policy.seed": np.array([Trap()])})
    with pytest.raises(ReinforceError, match="damaged"):
        sweeps.load().policy()
    assert not Path("sprung").exists()


@pytest.mark.parametrize("stored", sorted((TESTS / "stored").glob("format-*[0-9]")), ids=lambda path: path.name)
def test_the_results_of_every_format_still_open(stored, project):
    shutil.copytree(stored, project / "outputs")
    expected = json.loads((stored / "expected.json").read_text())
    assert sweeps.load("sweep").to_json()["trials"] == expected["trials"]
    best, confirmed = sweeps.load("sweep").best, sweeps.load("sweep").records[-1].scores
    assert best == expected["best"] | {"median": np.median(confirmed), "worst": min(confirmed), "failed": 0}
    assert sweeps.load("train").episodes["return"].tolist() == expected["returns"]
    np.testing.assert_allclose(
        sweeps.load("train").policy().distribution([[0.1, 0.2, 0.3]]), expected["mean"], rtol=1e-5
    )
    assert main(["report", "sweep"]) == main(["sync", "train"]) == 0
    assert len(sweeps.resume("sweep", "sweep.trials=6", track=False).to_json()["trials"]) == 6
