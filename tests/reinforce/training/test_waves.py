"""A run's episodes are the same whether they are played side by side or one after another."""

import numpy as np
import pytest
from probe_envs import CompiledFaulty, env_id
from running import population

from reinforce.errors import UserCodeError

WIDE = {"policy.hidden": [48, 64], "normalize_observations": True}
PPO = WIDE | {"algorithm": "ppo", "algorithm.epochs": 1, "algorithm.steps_per_update": 400, "steps": 1000}
CASES = {
    "more episodes than a wave holds": PPO | {"env.id": "Pendulum-v1", "env.max_steps": 9},
    "episodes that end early": PPO | {"env.max_steps": 40, "policy.activation": "tanh"},
    "a quota in episodes": WIDE | {"episodes_per_update": 6, "episodes": 15},
    "a run that diverges": WIDE | {"episodes_per_update": 6, "episodes": 15, "optimizer": "sgd", "lr": 1e30},
}


@pytest.mark.parametrize("first_stretch_bytes", [2**20, 1])
@pytest.mark.parametrize("name", CASES)
def test_waves_change_nothing(name, first_stretch_bytes, monkeypatch):
    monkeypatch.setattr("reinforce.rollouts.compiled_rollout._FIRST_STRETCH_BYTES", first_stretch_bytes)
    (in_waves, start), (in_lanes, _) = (population(CASES[name], [0, 1, 2]) for _ in range(2))
    assert in_waves.rollout.wave
    in_lanes.rollout.wave = None
    found = in_waves.advance(start)
    assert found["diverged"].any() == (name == "a run that diverges")
    np.testing.assert_equal(found, in_lanes.advance(start))


def test_a_fault_in_a_wave_names_its_run():
    faulty = {"env.id": env_id(CompiledFaulty), "env.kwargs": {"fault": 1}, "env.max_steps": 5}
    trainer, state = population(PPO | faulty, [9])
    with pytest.raises(UserCodeError, match="a reward that") as caught:
        trainer.advance(state)
    assert trainer.rollout.wave and caught.value.seed == 9
