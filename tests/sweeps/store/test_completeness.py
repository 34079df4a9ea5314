"""A finished folder knows what it has lost."""

import dataclasses

import pytest
from running import SMALL_SWEEP, sweep, train

from sweeps.store.completeness import missing_files

SWEEPS = {
    "search": ("experiment=textbook", *SMALL_SWEEP, "sweep.prune=true"),
    "algorithms": ("algorithm=reinforce,ppo", *SMALL_SWEEP[1:], "steps=300"),
    "grids": ("sweep=grid", "algorithm=reinforce,ppo", "gamma=0.5,0.9", "lr=0.01", *SMALL_SWEEP[4:], "steps=300"),
}


def forget_the_list_of_trials(results):
    results.store.save_manifest(dataclasses.replace(results.manifest, trial_scores=None))


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize("kind", SWEEPS)
def test_every_lost_trial_is_named(kind, is_format_1):
    results = sweep(*SWEEPS[kind])
    if is_format_1:
        forget_the_list_of_trials(results)
    assert missing_files(results.store) == []
    for path in sorted(results.folder.glob("trials/*.npz")):
        content = path.read_bytes()
        path.unlink()
        (named,) = missing_files(results.store)
        assert named == path or (is_format_1 and "race" in path.name and path.match(named.name))
        path.write_bytes(content)


@pytest.mark.parametrize(
    ("damaged", "named"),
    [
        ("trials/train-00000.npz", "trials/train-00000.npz"),
        ("best.yaml", "best.yaml"),
        ("model/policy.npz", "model"),
    ],
)
def test_a_damaged_file_is_named(damaged, named):
    results = train("episodes=2")
    content = (results.folder / damaged).read_bytes()
    middle = len(content) // 2
    (results.folder / damaged).write_bytes(content[:middle] + b"\x01" * 200 + content[middle + 200 :])
    assert missing_files(results.store) == [results.folder / named]


def test_a_model_without_its_loader_is_named():
    results = train("episodes=2")
    (results.folder / "model/code/reinforce_inputs.py").unlink()
    assert missing_files(results.store) == [results.folder / "model"]
