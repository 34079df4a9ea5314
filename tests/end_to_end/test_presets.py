"""Every shipped preset runs."""

import math
from pathlib import Path

import pytest
from running import train

CONF = Path(__file__).parents[2] / "conf"
PRESETS = [f"{path.parent.name}={path.stem}" for path in sorted(CONF.glob("e*/*.yaml")) if path.stem != "custom"]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_trains_and_its_policy_plays(preset, monkeypatch):
    monkeypatch.setattr("reinforce.training.random_policy._RANDOM_STEPS", 200)
    results = train(preset, "steps=200", "seeds=1")
    assert results.to_json()["runs"][0]["state"] == "complete"
    assert math.isfinite(results.evaluate(2)["score"])
