"""An exported model acts greedily unless that is clearly worse than the policy that was scored."""

import numpy as np
import pytest
from running import train

from reinforce.export import loader
from sweeps.evaluators.greedy import is_clearly_worse


def model_of(results):
    return loader.load(results.folder / "model/policy.npz", seed=0)


@pytest.mark.parametrize("compiled", ["true", "false"])
def test_the_corridors_model_samples_and_says_so(compiled):
    results = train("experiment=corridor", "seeds=1", "episodes=200", f"env.compiled={compiled}")
    model, observations = model_of(results), [0] * 4000
    assert model.why_it_samples in dict(results.verdict.lines)["Exported model"]
    assert model.predict(observations).mean() == pytest.approx(results.policy().distribution([0])[0, 1], abs=0.03)
    assert len(set(model.predict(observations, greedy=True))) == 1


def test_a_model_that_loses_nothing_stays_greedy_and_mlflow_can_ask_for_either():
    import mlflow.pyfunc

    results = train("episodes=300")
    assert model_of(results).greedy and "Exported model" not in dict(results.verdict.lines)
    model, observations = mlflow.pyfunc.load_model(str(results.folder / "model")), np.zeros((500, 4))
    assert len(set(model.predict(observations))) == 1
    assert len(set(model.predict(observations, params={"greedy": False}))) == 2


def test_a_two_seat_game_samples():
    assert "opponent" in model_of(train("env=poker", "episodes=500")).why_it_samples


def test_noise_and_trifles_are_not_clearly_worse():
    sampled = np.array([100.0, 100, 100, 100])
    assert is_clearly_worse(sampled - [30, 31, 29, 30], sampled)
    assert not is_clearly_worse(sampled - [90, -40, 80, -10], sampled)
    assert not is_clearly_worse(sampled - 1, sampled)
