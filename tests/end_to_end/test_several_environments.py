"""Studies that really train, and what is written of them."""

import json
import shlex

import mlflow
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from running import answer, interrupt_after, sweep, train

import sweeps
from reinforce.errors import InputError, ReinforceError
from sweeps.cli import main
from sweeps.report.paper_tables import latex, markdown
from sweeps.store.estimate import Estimate
from sweeps.store.folder import Store
from sweeps.store.study import Method, OnEnvironment, Study

SMALL = ("steps=1500", "sweep.runs=12", "sweep.confirm_seeds=3", "sweep.explain_runs=0")
STUDY = ("env=cartpole,pendulum", *SMALL)
MARKETS = ("market_envs:Market", "market_envs:Finance")


def run_json(capsys, *words):
    capsys.readouterr()
    assert main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_each_environments_runs_are_those_of_a_training_there():
    results = sweep(*STUDY, "name=s", "track=true", "report=true")
    best, scales = results.best, results.verdict.study.scales
    confirmed = results.runs.query("stage == 'confirm'")
    for part in results.store.parts(results.records[-1]):
        env, alone = part.params["env"], train(*shlex.split(part.command)[2:])
        assert confirmed[confirmed.env == env].score.tolist() == alone.records[0].scores
        normalized = (alone.best["score"] - alone.verdict.random_score) / (scales[env].reference - scales[env].random)
        assert best["by_env"][env]["normalized"] == pytest.approx(normalized)
        assert results.evaluate(2, env=env, seed=part.seeds[0]) == alone.evaluate(2, seed=part.seeds[0])
    assert best["score"] == pytest.approx(np.mean([own["normalized"] for own in best["by_env"].values()]))
    assert (scales["cartpole"].source, scales["cartpole"].reference) == ("bar", 195)

    seeds = results.records[-1].seeds
    assert train(*shlex.split(results.verdict.best.command)[2:]).best["score"] == best["score"]
    assert train("outputs/s/best.yaml", f"seed={seeds[0]}", "seeds=3").best["score"] == best["score"]
    with pytest.raises(InputError, match="a policy for each of cartpole, pendulum"):
        results.evaluate()
    assert mlflow.pyfunc.load_model("outputs/s/models/pendulum").predict(np.zeros((1, 3), np.float32)).shape == (1, 1)
    assert set(pd.read_csv("outputs/s/curves.csv").env) == set(results.curves.env) == {"cartpole", "pendulum"}
    assert sweeps.list_results(env="pendulum").name.tolist()[-1] == "s"
    (run,) = mlflow.MlflowClient("sqlite:///mlflow.db").search_runs(["1"], "tags.kind = 'confirm'")
    assert run.data.metrics["measure/pendulum"] == pytest.approx(best["by_env"]["pendulum"]["score"], rel=1e-5)


@pytest.mark.parametrize("slices", [3, 40])
def test_an_interrupted_study_resumes_to_the_same_answer(slices, monkeypatch):
    words = (*STUDY, "baseline=none,mean", "sweep.compare=baseline")
    whole = sweep(*words)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(slices, patch)
        sweep(*words, "name=cut")
    assert main(["report", "cut"]) == 0
    assert answer(sweeps.resume("cut")) == answer(whole)


def test_an_extension_keeps_the_scale_and_lost_files_are_rebuilt():
    first = sweep(*STUDY, "name=s")
    trials, longer = len(first.records), sweeps.resume("s", "sweep.runs=24")
    assert longer.verdict.study.scales == first.verdict.study.scales and len(longer.records) > trials
    before, files = (
        answer(longer),
        [longer.store.trial_path(longer.parts[-1].key), longer.folder / "models/cartpole/policy.npz"],
    )
    for path in files:
        path.unlink()
    assert len(sweeps.load("s").missing) == 2 and main(["report", "s"]) == 0
    assert answer(sweeps.resume("s")) == before and all(path.exists() for path in files)


def test_environments_tuned_apart_each_have_a_winner_and_a_policy(capsys):
    found = run_json(capsys, "sweep", *STUDY, "sweep.compare=env", "workers=1", "name=apart")
    assert [winner["params"]["env"] for winner in found["winners"]] == ["cartpole", "pendulum"]
    assert found["winners"][0]["score"] > 0 > -500 > found["winners"][1]["score"]
    assert run_json(capsys, "evaluate", "apart", "env=pendulum", "episodes=2")["score"] < -500
    assert "Learning curves, on pendulum" in sweeps.load("apart").folder.joinpath("report.html").read_text()


def test_a_suite_of_users_environments_has_held_out_scores_on_each():
    words = (
        "episodes=600",
        "episodes_per_update=20",
        "policy=linear",
        "lr=0.1",
        "seeds=3",
        "sweep.objective=evaluation",
        "report=true",
    )
    references = "sweep.reference_scores={Market:0.5,Finance:500}"
    results = train(f"env={','.join(MARKETS)}", *words, references, "reference=market_envs:follow")
    assert results.best["score"] == pytest.approx(1, abs=0.4) and results.best["versus_reference"]["difference"] == 0
    assert results.best["by_env"][MARKETS[1]]["versus_reference"]["reference_score"] == pytest.approx(500, abs=200)
    assert set(pd.read_csv(results.folder / "curves.csv").env) == set(results.episodes.env) == set(MARKETS)
    assert [run["env"] for run in results.to_json()["runs"]] == [MARKETS[0]] * 3 + [MARKETS[1]] * 3


def test_report_combines_results_across_environments(capsys):
    names, scores = [], {}
    for env, rate in (("cartpole", 0.01), ("pendulum", 0.002)):
        for baseline in ("none", "mean"):
            names.append(f"{env}-{baseline}")
            own = train(
                f"env={env}", f"baseline={baseline}", f"lr={rate}", "steps=1500", "seeds=4", f"name={names[-1]}"
            )
            top = 195 if env == "cartpole" else -150
            normalized = (np.array(own.records[0].scores) - own.verdict.random_score) / (top - own.verdict.random_score)
            scores.setdefault(f"baseline={baseline}", []).append(normalized)
    found = run_json(capsys, "report", *names, "sweep.reference_scores.pendulum=-150")
    assert {m["name"]: m["score"] for m in found["study"]["methods"]} == pytest.approx(
        {k: np.mean(v) for k, v in scores.items()}
    )
    (gap,) = found["study"]["differences"]
    assert gap["mean"] == pytest.approx(np.mean(scores[gap["a"]]) - np.mean(scores[gap["b"]]))
    assert main(["report", *names[:3], "sweep.reference_scores.pendulum=-150"]) == 2
    assert "tags.method" in capsys.readouterr().err
    assert main(["report", *names, "sweep.reference_scores=-150"]) == 2
    assert "a mapping of names to values" in capsys.readouterr().err
    for name, method in zip(names, "ABBA", strict=True):
        sweeps.tag(name, tags={"method": method})
    tagged = run_json(capsys, "report", *names, "sweep.reference_scores.pendulum=-150")["study"]["methods"]
    expected = np.mean([scores["baseline=none"][0], scores["baseline=mean"][1]])
    assert {method["name"]: method["score"] for method in tagged}["A"] == pytest.approx(expected)


@pytest.mark.parametrize("command", [train, sweep])
def test_an_environment_that_always_fails_stops_the_command_with_its_error(command):
    with pytest.raises(ReinforceError, match=r"(?s)first runs on market_envs:Closes failed.*the market has closed"):
        command("env=market_envs:Market,market_envs:Closes", "episodes=60", "sweep.runs=4", "name=s")
    assert {key[-1] for key in Store.find("s").part_keys()} == {"0"}


def test_a_trainers_methods_are_compared_with_nothing_to_search_and_a_broken_one_says_why():
    words = ("trainer=market_envs:trainer", "sweep.compare=params.method", "sweep.runs=60", "sweep.confirm_seeds=4")
    assert len(sweep(*words, "params.method=a,b").to_json()["winners"]) == 2
    with pytest.raises(ReinforceError, match="no such method"):
        sweep(*words, "params.method=a,broken")


def test_best_yaml_keeps_the_presets_tuning_where_the_study_did():
    first = train("env=cartpole,pendulum", "tuned=true", "steps=900", "seeds=2", "name=t")
    assert train("outputs/t/best.yaml", "seeds=2").best["by_env"] == first.best["by_env"]


def test_report_names_what_differs_within_a_method_and_tells_two_tasks_of_one_id_apart(capsys):
    references = "sweep.reference_scores={cartpole:195,cartpole500:475,acrobot:-100}"
    train("env=cartpole,cartpole500", "episodes=3", "seeds=2", "baseline=none", "name=a")
    train("env=acrobot", "tuned=false", "episodes=1", "seeds=2", "baseline=mean", "name=b")
    found = run_json(capsys, "report", "a", "b", references)
    assert list(found["study"]["scales"]) == ["cartpole", "cartpole500", "Acrobot"]
    assert "Caution: The results that count as one method differ in baseline." in found["lines"]


def test_environments_must_agree_on_which_way_a_measure_is_better():
    with pytest.raises(InputError, match="declare error as both min and max"):
        train("env=report_envs:Doors,report_envs:Contrary", "episodes=5", "sweep.objective=error")


def test_names_stay_text_in_the_tables():
    name, found = r"[a]_b|c*\input{x}&<i>50%$", Estimate(-1234.0, [-1300.0, -1200.0])
    study = Study({}, [Method(name, found, found, {"e_1": OnEnvironment(found, [1.0, 2.0])})], [])
    cells = [t.children for t in MarkdownIt().enable("table").parse(markdown(study)) if t.type == "inline"]
    assert [(token.type, token.content) for token in cells[3]] == [("text", name)]
    escaped = r"{[}a{]}\_b\textbar{}c{*}\textbackslash{}input\{x\}\&\textless{}i\textgreater{}50\%\$"
    assert escaped + r" & $-1{,}234$ ($-1{,}300$ to $-1{,}200$) &" in latex(study)
