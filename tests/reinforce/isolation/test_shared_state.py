"""Which variables are watched for changes."""

import importlib
import sys

import pytest

from reinforce.isolation.shared_state import SharedState


@pytest.mark.parametrize(("folder", "is_watched"), [("mine", True), ("rl-packages", True), ("site-packages", False)])
def test_an_imported_module_is_watched_unless_it_is_installed(folder, is_watched, project, monkeypatch):
    (project / folder).mkdir()
    (project / folder / "tally.py").write_text("CALLS = []")
    (project / folder / "tallied.py").write_text("import tally\ndef train(): tally.CALLS.append(1)")
    monkeypatch.syspath_prepend(project / folder)
    train = importlib.import_module("tallied").train
    try:
        shared = SharedState([train])
        train()
        assert ("tally.CALLS" in shared.changed_variables()) == is_watched
    finally:
        del sys.modules["tally"], sys.modules["tallied"]
