"""Telling results apart in MLflow, and finding the best."""

import json
import shutil
from pathlib import Path

import pytest
from mlflow_support import TINY_SWEEP, assert_mirrored, banner, client, curve, experiment_names, runs, write, written
from running import command, sweep, train

import sweeps
from reinforce.errors import ReinforceError
from sweeps.store.folder import Store
from sweeps.tracking import notes, stamps
from sweeps.tracking.address import Address

TRAININGS = "CartPole-v1 runs"


def test_trainings_go_by_their_names_or_by_what_was_typed():
    for words in (["name=first try"], [], ["baseline=mean"], ["seed=3", "lr=0.02"]):
        written(train("episodes=5", *words))
    assert {run.info.run_name for run in runs(TRAININGS)} == {
        "first try",
        "train episodes=5 γ=0.99 lr=0.004",
        "train episodes=5 baseline=mean γ=0.99 lr=0.004",
        "train episodes=5 seed=3 γ=0.99 lr=0.02",
    }


def test_budgets_in_episodes_and_in_steps_share_one_unit():
    played = written(train("episodes=30", "name=episodes")).trials()[0].steps
    written(train("steps=900", "name=steps"))
    assert {run.info.run_name: curve(run)[-1].step for run in runs(TRAININGS)} == {"episodes": played, "steps": 900}


def test_an_environment_given_by_its_id_is_held_to_its_registered_bar():
    written(train("env=CartPole-v1", "episodes=5"))
    assert runs(TRAININGS)[0].data.metrics["solved_share"] == 0


def test_one_search_finds_the_best_result_on_an_environment():
    results = [sweep(*TINY_SWEEP), sweep(*TINY_SWEEP[2:], "gamma=0.9,0.99", "lr=0.02"), train("episodes=9")]
    for each in (*results, train("env=acrobot", "episodes=1")):
        written(each)
    everywhere = [experiment.experiment_id for experiment in client().search_experiments()]
    query = "params.`env.id` = 'CartPole-v1' and tags.objective = 'final'"
    found = client().search_runs(everywhere, query, order_by=["metrics.`best/score` DESC"])
    results.sort(key=lambda each: -each.best["score"])
    assert [run.data.tags["name"] for run in found] == [each.name for each in results]
    assert [float(run.data.params["gamma"]) for run in found] == [r.verdict.best.settings["gamma"] for r in results]


def test_tags_and_the_note_follow_the_folder_and_leave_what_people_set():
    store = written(sweep(*TINY_SWEEP, "name=s", "tags.paper=fig 3", "tags.kind=pilot", "tags.v=1", "note=*why*"))
    expected = {"paper": "fig 3", "tags.kind": "pilot", "note": "*why*"}
    assert all(expected.items() <= run.data.tags.items() for run in runs("s")) and "fig 3" in banner("s")
    (report,) = runs("s", "report")
    client().set_tag(report.info.run_id, "v", "edited")
    sweeps.tag("s", "~tags.paper", "tags.new=x", note=None)
    write(store)
    assert all(run.data.tags["new"] == "x" and not {"paper", "note"} & run.data.tags.keys() for run in runs("s"))
    assert runs("s", "report")[0].data.tags["v"] == "edited" and "fig 3" not in banner("s")
    assert_mirrored(store)


def test_parallel_coordinates_use_only_what_every_trial_has():
    sizes = ("sweep.trials=4", "sweep.seeds=1", "sweep.finalists=0", "sweep.confirm_seeds=0")
    written(sweep("algorithm=reinforce,ppo", "steps=300", *sizes, "name=s"))
    view = json.loads(client().get_experiment_by_name("s").tags["mlflow.sharedViewState.sweep"])
    (chart,) = [chart for chart in json.loads(view["state"])["compareRunCharts"] if chart["type"] == "PARALLEL"]
    assert {"algorithm", "gamma"} <= set(chart["selectedParams"])
    for run in runs("s", "trial"):
        assert set(chart["selectedParams"]) <= run.data.params.keys()
        assert set(chart["selectedMetrics"]) <= run.data.metrics.keys()


@pytest.mark.parametrize("variable", ["MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"])
def test_the_experiment_that_a_variable_names_takes_everything_and_keeps_its_description(variable, monkeypatch):
    name = "/Users/team/rl"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name)
    written(train("episodes=5"))
    number = client().get_experiment_by_name(name).experiment_id
    client().set_experiment_tag(number, notes.DESCRIPTION, "ours")
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    monkeypatch.setenv(variable, name if "NAME" in variable else number)
    for folder in "ab":
        key = write(sweep(*TINY_SWEEP, f"name={folder}").store)["Table"].rpartition("=")[2]
        state = json.loads(json.loads(client().get_experiment(number).tags[f"mlflow.sharedViewState.{key}"])["state"])
        assert [run.data.tags["name"] for run in client().search_runs([number], state["searchFilter"])] == [folder] * 2
    with monkeypatch.context() as patch:
        patch.delenv(variable)
        write(Store("outputs/a"))
    assert experiment_names() == [name] and banner(name) == "ours"
    client().delete_experiment(number)
    with pytest.raises(ReinforceError, match=f"{variable} names a deleted experiment"):
        write(Store("outputs/a"))


def test_a_sync_of_everything_passes_over_only_what_is_there_as_it_stands():
    stores = {name: written(train("episodes=5", f"name={name}")) for name in ("kept", "tagged", "deleted", "lost")}
    stores["sweep"] = written(sweep(*TINY_SWEEP, "name=sweep"))
    stores["new"] = train("episodes=5", "name=new").store
    sweeps.tag("tagged", "tags.a=b")
    by_name = {run.info.run_name: run for run in runs(TRAININGS)}
    for run in (by_name["deleted"], runs("sweep", "trial")[0]):
        client().delete_run(run.info.run_id)
    shutil.rmtree(Path(by_name["lost"].info.artifact_uri.removeprefix("file://")))
    assert [store.name for store in stamps.mirrored(client(), list(stores.values()))] == ["kept"]
    assert command("sync").stdout.count("is in MLflow") == 6
    assert_mirrored(stores["sweep"])
    assert {store.name for store in stamps.mirrored(client(), Store.all())} == {"kept", "tagged", "lost", "new"}


def test_links_lead_to_the_port_of_a_running_ui(monkeypatch, project):
    monkeypatch.setattr("sweeps.tracking.address.CACHE", project)
    with Address.current().announcing(5600):
        assert Address.current().site() == "http://127.0.0.1:5600"
        assert Address.of_file(Path("other.db")).site() == "http://127.0.0.1:5000"
    assert Address.current().site() == "http://127.0.0.1:5000" and not Address.current().has_ui()
