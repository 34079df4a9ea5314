"""The logged model says what it is, and what it says works."""

import json
import re
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow_support import TINY_SWEEP, client, runs, written
from running import sweep, train

from sweeps.tracking import notes
from sweeps.tracking.address import Address


def logged_model(results):
    written(results)
    everywhere = [experiment.experiment_id for experiment in client().search_experiments()]
    (model,) = client().search_logged_models(everywhere)
    return model


@pytest.fixture(autouse=True)
def tracking_uri(project):
    mlflow.set_tracking_uri(Address.current().uri)
    yield
    mlflow.set_tracking_uri(None)


def test_it_has_the_winners_setting_and_score_and_the_winner_leads_to_it():
    results = sweep(*TINY_SWEEP, "name=s")
    model, best_run = logged_model(results), results.verdict.best_run
    assert (float(model.params["gamma"]), int(model.params["seed"])) == (results.best["params"]["gamma"], best_run.seed)
    scores = {metric.key: metric.value for metric in model.metrics}
    assert scores == pytest.approx({"policy/score": best_run.score, "policy/fresh_return": best_run.evaluation.score})
    leading = [run for run in runs("s") if client().get_run(run.info.run_id).outputs.model_outputs]
    assert sorted(run.data.tags["kind"] for run in leading) == ["confirm", "report", "trial"]
    assert {run.data.tags.get("trial") for run in leading} == {None, str(results.best["trial"])}

    policy = mlflow.pyfunc.load_model(model.model_uri)
    assert policy.metadata.get_input_schema().inputs[0].shape == (-1, 4)
    rows = np.random.default_rng(0).normal(size=(5, 4))
    expected = [results.policy().act(row, greedy=True) for row in rows]
    for batch in (rows, rows.astype(np.float32), rows.tolist(), pd.DataFrame(rows)):
        assert policy.predict(batch).tolist() == expected


@pytest.mark.parametrize("env", ["pendulum", "frozenlake", "Blackjack-v1", "Taxi-v4", "poker", "tetris"])
def test_its_snippet_and_its_examples_run(env):
    results = train(f"env={env}", "episodes=2")
    model, names = logged_model(results), {}
    exec(re.findall(r"```\n(.*?)\n```", model.tags[notes.DESCRIPTION], re.DOTALL)[-1], names)
    assert results.policy().policy.task.action_space.contains(names["actions"][0])
    folder = mlflow.artifacts.download_artifacts(model.model_uri)
    assert len(names["policy"].predict(names["policy"].metadata.load_input_example(folder))) == 1
    request = json.loads(Path(folder, "serving_input_example.json").read_text())
    assert len(mlflow.models.validate_serving_input(model.model_uri, request)) == 1


def test_one_with_a_memory_says_so_and_forgets_when_told():
    model = logged_model(train("env=pendulum_novel", "policy=gru", "steps=200"))
    assert 'params={"reset": True}' in model.tags[notes.DESCRIPTION]
    policy = mlflow.pyfunc.load_model(model.model_uri)
    first, second, anew = (policy.predict([[0.6, 0.8]], params=each) for each in (None, None, {"reset": True}))
    assert anew == first != second
