"""Declared state: what a layout makes, and what it refuses."""

import pickle

import numpy as np
import pytest
from running import population

from reinforce.algorithms.baselines.base import Baseline
from reinforce.errors import ReinforceError
from reinforce.state import Field, Layout


def test_a_new_state_is_as_declared():
    weights, scale = Field("weights", (3,), np.float32), Field("scale", (2, 0), fill=1)
    layout = Layout([weights, scale, Field("count", dtype=np.int64, fill=7)])
    state = layout.new(2)
    assert [(array.shape, array.dtype) for array in state.values()] == [((2, 3), "f4"), ((2, 2, 0), "f8"), ((2,), "i8")]
    assert state["count"].tolist() == [7, 7] and not state[weights].any()
    assert layout.bytes_per_run == 3 * 4 + 8


@pytest.mark.parametrize("name", ["policy", "gamma", "progress", "bins"])
def test_a_part_cannot_take_the_name_of_another(name, monkeypatch):
    monkeypatch.setattr(Baseline, "fields", (Field(name),))
    with pytest.raises(ReinforceError, match=f"Two parts of the state declare the array '{name}'"):
        population({}, [0])


@pytest.mark.parametrize("entry", ["advance", "outcome"])
@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"policy": np.zeros((2, 32), np.float32)}, r"policy as float32 \[2, 32\], where .* need float32 \[2, 480\]"),
        ({"gamma": np.ones(2, np.float32)}, r"gamma as float32 \[2\], where .* need float64 \[2\]"),
        ({"lr": np.ones(1)}, r"lr as float64 \[1\], where .* need float64 \[2\]"),
        ({"observation.mean": None}, "lacks observation.mean"),
        ({"policy.mean": np.ones(2)}, "holds policy.mean, which"),
    ],
)
def test_the_trainer_refuses_a_state_that_is_not_as_declared(entry, change, complaint):
    trainer, state = population({"episodes": 2}, [0, 1])
    changed = {name: array for name, array in (state | change).items() if array is not None}
    with pytest.raises(ReinforceError, match=complaint):
        getattr(trainer, entry)(changed)


def test_a_state_leaves_the_trainer_as_plain_arrays():
    trainer, start = population({"episodes": 2}, [0])
    end = trainer.advance(start)
    for arrays in (start, end, trainer.outcome(end)):
        assert b"reinforce" not in pickle.dumps(arrays)
    assert not [name for name in end if name.startswith("policy.")]  # that prefix means an exported policy
