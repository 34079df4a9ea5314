"""What a folder looks like in MLflow. These run the mirror in this process, which spares each an import of MLflow."""

import dataclasses
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace as Fields

import mlflow
import numpy as np
import pytest
from markdown_it import MarkdownIt
from mlflow.entities import ViewType
from mlflow_support import TINY_SWEEP, assert_mirrored, banner, client, dump, experiment_names, runs, write, written
from running import NO_VIEWS, SMALL_SWEEP, sweep, train

import sweeps
from sweeps.results import Results
from sweeps.store.annotations import Annotations
from sweeps.store.folder import Store
from sweeps.store.progress_log import Moment
from sweeps.tracking import descriptions, notes, records, ui
from sweeps.tracking.address import Address, environment
from sweeps.tracking.tracker import sync_now


def artifact(run, name):
    return Path(mlflow.artifacts.download_artifacts(f"{run.info.artifact_uri}/{name}"))


def test_a_sweep_is_one_experiment_with_a_run_for_each_trial():
    store = written(sweep(*SMALL_SWEEP, "name=s"))
    assert_mirrored(store)
    assert [len(runs("s", kind)) for kind in ("trial", "confirm", "report")] == [12, 1, 1]
    assert runs("s", "confirm")[0].info.run_name == store.verdict().best_run.label
    for run in runs("s", "trial"):
        trial = store.trials("search")[int(run.data.tags["trial"])]
        assert {key: float(run.data.params[key]) for key in trial.params} == trial.params
        assert 10 ** run.data.metrics["x/log10_lr"] == pytest.approx(trial.params["lr"], rel=1e-4)
        assert trial.command in run.data.tags[notes.DESCRIPTION]
    first_line = MarkdownIt().render(banner("s").splitlines()[0])
    assert store.verdict().headline in re.sub("<.*?>", "", first_line)


def test_a_training_logs_its_curves_and_when_it_was_solved():
    results = train("name=t", "episodes=100", "episodes_per_update=2", "baseline=value", "env.solved_above=40")
    store = written(results)
    returns = results.to_json()["runs"][0]["returns"]
    (run,) = runs("CartPole-v1 runs", "trial")
    curve = client().get_metric_history(run.info.run_id, "curve/return")
    assert [(point.step, point.value) for point in curve] == list(zip(np.cumsum(returns), returns, strict=True))
    curves = ("length", "loss", "entropy", "gradient_norm", "gradient_variance", "explained_variance")
    assert {f"curve/{name}" for name in curves} <= set(run.data.metrics)
    assert run.data.metrics["solved_at_episode"] == 1 + np.argmax(np.array(returns) > 40)
    assert run.data.metrics["solved_share"] == 1
    with np.load(artifact(run, "weights.npz")) as weights:
        assert np.array_equal(weights["network.0.weight"], Results(store).policy().arrays["policy.network.0.weight"][0])


def test_trainings_of_one_environment_share_an_experiment():
    for name in "ab":
        written(train(f"name={name}", "episodes=5"))
    assert sorted(run.data.tags["name"] for run in runs("CartPole-v1 runs")) == ["a", "b"]


def test_the_logged_model_plays_the_best_policy():
    store = written(train("episodes=30", "seeds=3"))
    (run,) = runs("CartPole-v1 runs")
    mlflow.set_tracking_uri(Address.current().uri)
    try:
        model = mlflow.pyfunc.load_model(run.data.tags["model_uri"])
    finally:
        mlflow.set_tracking_uri(None)
    observations = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    expected = [Results(store).policy().act(row, greedy=True) for row in observations]
    assert np.array_equal(model.predict(observations), expected)


def test_pruned_trials_have_no_score_and_nothing_infinite_is_logged():
    store = Store(train("episodes=10", "seeds=2").folder)
    (trial,) = store.trials()
    arrays = store.runs(trial.key)
    arrays["curve.loss"][:] = np.inf
    arrays["measure.gap (%)"] = np.array([1.0, 2.0])
    store.save_trial(pruned := dataclasses.replace(trial, state="pruned", scores=[], mean_return=None), arrays)
    logged = {point.key: point.value for point in records.points(store, pruned, {}, "final", False)}
    assert {"score", "curve/loss"}.isdisjoint(logged)
    assert logged["measure/gap ___"] == 1.5


def test_a_race_in_which_every_run_failed_is_not_tagged_with_a_score():
    def failing_in_the_race(seed, folder, x):
        if x == 1 and folder.parent.name.startswith("race"):
            raise MemoryError
        return -x - seed % 7

    job = ("params.x=1,2,3", "sweep.seeds=2", "sweep.race_seeds=2", "sweep.confirm_seeds=2", "sweep.explain_runs=0")
    written(sweeps.sweep(*job, *NO_VIEWS, "name=s", "workers=1", trainer=failing_in_the_race))
    (run,) = (run for run in runs("s", "trial") if run.data.params["params.x"] == "1")
    assert run.data.tags["race1"] == "failed"


def test_the_ui_passes_over_a_folder_that_it_cannot_read(monkeypatch):
    monkeypatch.setattr("os.environ", dict(os.environ))  # the UI sets MLflow's variables
    store = written(train("trainer=own_trainers:hill", "name=readable"))
    newer = Path(shutil.copytree(store.folder, "outputs/newer"), "manifest.json")
    newer.write_text(json.dumps(json.loads(newer.read_text()) | {"format": 99}))
    assert ui._latest(Address.current())[0] == "readable"


def test_writing_twice_changes_nothing_but_a_rebuilt_report(monkeypatch):
    store = Store(sweep(*TINY_SWEEP, "name=s").folder)
    assert set(write(store)) == {"Charts", "Table"}
    assert runs("s", "trial")[0].data.params["lr"] == "0.00005"
    before = dump()
    monkeypatch.setattr("sweeps.tracking.runs._PAGE", 1)  # so that the runs come in several replies
    write(store)
    assert dump() == before
    for text in ("first", "second"):
        (store.folder / "report.html").write_text(text)
        links = write(store)
        (report,) = runs("s", "report")
        assert artifact(report, "report.html").read_text() == text
        assert report.info.run_id in links["Report"]


def test_dying_after_every_single_call_leaves_nothing_running_or_doubled():
    store, made = Store(sweep(*TINY_SWEEP, "name=s").folder), set()

    class Death(BaseException):
        pass

    class Mortal:
        def __init__(self, real):
            self.real = real

        def __getattr__(self, name):
            def call(*arguments, **options):
                result = getattr(self.real, name)(*arguments, **options)
                signature = re.sub(r"m-\w{32}|tmp\w{8}\b|reinforce-\w+|0x\w+", "", f"{name}{arguments}")
                if name.startswith(("search", "get", "list")) or signature in made:
                    return result
                made.add(signature)
                raise Death

            return call

    deaths = 0
    while True:
        try:
            write(store, Mortal)
            break
        except Death:
            deaths += 1
    assert deaths > 25
    assert_mirrored(store)
    assert experiment_names() == ["s"]
    (model,) = client().search_logged_models([runs("s")[0].info.experiment_id])
    assert len(client().get_run(model.source_run_id).outputs.model_outputs) == 1
    assert (model.model_uri, model.status) == (runs("s", "report")[0].data.tags["model_uri"], "READY")


@pytest.mark.parametrize("written_midway", [True, False])
def test_an_extended_sweep_keeps_its_search_runs_and_loses_the_stale_rest(written_midway):
    store = written(sweep(*SMALL_SWEEP, "sweep=tpe", "name=s"))
    kept, stale = {run.info.run_id for run in runs("s", "trial")}, runs("s", "report")[0]
    if written_midway:
        store.reopen()
        store.keep_only_the_search(1)
        write(store)
        assert {run.info.run_id for run in runs("s")} == kept
        assert not any("confirm" in run.data.tags for run in runs("s"))
        assert "No verdict yet" in banner("s")
    written(sweep(*(key for key in SMALL_SWEEP if "sweep.trials" not in key), "sweep=tpe", "sweep.trials=18", "name=s"))
    assert_mirrored(store)
    assert kept < {run.info.run_id for run in runs("s", "trial")}
    assert client().get_run(stale.info.run_id).info.lifecycle_stage == "deleted"
    assert len(client().search_logged_models([stale.info.experiment_id])) == 1


def test_a_deleted_experiment_stays_deleted_and_a_new_one_takes_its_place():
    store = written(sweep(*TINY_SWEEP, "name=s"))
    client().delete_experiment(client().get_experiment_by_name("s").experiment_id)
    write(store)
    write(store)
    assert experiment_names() == ["s (2)"]
    assert [experiment.name for experiment in client().search_experiments(ViewType.DELETED_ONLY)] == ["s"]
    assert_mirrored(store, "s (2)")


def test_a_renamed_folder_keeps_its_experiment_and_a_copy_gets_its_own():
    renamed = Store(written(sweep(*TINY_SWEEP, "name=s")).folder.rename("outputs/renamed"))
    write(renamed)
    assert experiment_names() == ["s"]
    copy = Store(shutil.copytree(renamed.folder, "outputs/copy"))
    copy.reopen()
    write(copy)
    write(renamed)
    assert experiment_names() == ["copy", "s"]
    assert_mirrored(renamed, "s")


@pytest.mark.parametrize("how", ["moved", "copied without artifacts"])
def test_a_project_works_in_another_place(how, project, monkeypatch):
    old, new = project / "old", project / "né w 100%41"
    old.mkdir()
    monkeypatch.chdir(old)
    written(sweep(*TINY_SWEEP, "name=s"))
    shutil.copytree(old, new, ignore=shutil.ignore_patterns("mlruns") if "without" in how else None)
    monkeypatch.chdir(new)
    if how == "moved":
        shutil.rmtree(old)
    before = sorted(old.rglob("*"))
    sync_now(Store("outputs/s"))  # in a new process, since MLflow remembers where each run's artifacts were
    written(train("episodes=5"))
    assert_mirrored(Store("outputs/s"))
    for run in (*runs("s", "report"), *runs("CartPole-v1 runs")):
        assert artifact(run, "best.yaml").is_relative_to(new)
        model = client().get_logged_model(run.data.tags["model_uri"].removeprefix("models:/"))
        assert Path(mlflow.artifacts.download_artifacts(f"{model.artifact_location}/MLmodel")).is_relative_to(new)
    assert sorted(old.rglob("*")) == before


@pytest.mark.parametrize("sign", [1, -1])
def test_the_view_has_the_winner_first_and_the_others_from_best_to_worst(sign):
    store = Store(sweep(*SMALL_SWEEP, "name=s").folder)
    store.save_manifest(replace(store.manifest(), sign=sign))
    write(store)
    experiment = client().get_experiment_by_name("s")
    state = json.loads(json.loads(experiment.tags["mlflow.sharedViewState.sweep"])["state"])
    order = f"{state['orderByKey']} {'ASC' if state['orderByAsc'] else 'DESC'}"
    first, *others = client().search_runs([experiment.experiment_id], state["searchFilter"], order_by=[order])
    scores = [sign * run.data.metrics.get("score", -sign * np.inf) for run in others]
    assert int(first.data.tags["trial"]) == store.verdict().best.trial and scores == sorted(scores, reverse=True)
    mixed = [1e30, 2, 1e-9, 0, -1e-9, -2, -1e30]
    assert sorted(mixed, key=lambda score: records.rank(score, sign)) == mixed[::sign]


def test_users_text_stays_text_in_markdown():
    text = "[a](b) *c* <i>d</i> `e` ```\n# f &amp; ![g](h) \\"
    verdict = Fields(headline=text, lines=[[text, text]], arms=[Fields(trials=1)], best=Fields(command=text))
    for markdown in (
        descriptions.sweep_banner(verdict, {}),
        descriptions.verdict_note(verdict),
        descriptions.trainings_banner(text, {}),
        descriptions.with_annotations("", Annotations({"tag": text}, text)),
        descriptions.stopped_banner(Moment(0, text, 0, 0), text, {}),
    ):
        page = MarkdownIt().render(markdown)
        assert set(re.findall(r"<(\w+)", page)) <= {"p", "strong", "ul", "li", "pre", "code"}
        assert text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") in page


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://ann:hunter2@host:5000/prefix/", "https://host:5000/prefix"),
        ("postgresql://ann:hunt%65r2@host/db", "postgresql://host/db"),
        ("postgresql://ann:hunter2@x/y@host/db", "postgresql://host/db"),
        ("postgresql://host/db?user=ann&password=hunter2", "postgresql://host/db"),
        ("ann:hunter2@host", "host"),
    ],
)
def test_credentials_are_left_out_of_what_is_shown(uri, shown):
    address = Address(uri)
    assert str(address) == shown
    said = f"{address!r} {address.site()} {address.explain(OSError(f'{uri} refused ann with hunter2'))}"
    assert "hunter2" not in said and "ann" not in said


def test_telemetry_is_off_unless_the_user_has_set_it(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    assert environment()["MLFLOW_DISABLE_TELEMETRY"] == "true"
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    assert environment()["MLFLOW_DISABLE_TELEMETRY"] == "false"
