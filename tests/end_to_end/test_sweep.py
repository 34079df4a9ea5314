"""Whole sweeps, small."""

import json
import shlex

import numpy as np
import optuna
import pytest
from running import NO_VIEWS, SMALL_SWEEP, command, sweep, train

import sweeps
from reinforce.errors import InputError
from sweeps.cli import main

TEXTBOOK = ("experiment=textbook", *SMALL_SWEEP)
BANDIT = ("env=faulty_envs:Levers-v0", "baseline=none", *SMALL_SWEEP)


def headings(results):
    return dict(results.verdict.lines)


def test_the_default_protocol_finds_the_textbooks_best_region():
    results = sweep("experiment=textbook")
    verdict = results.verdict
    best = verdict.best
    assert best.params["gamma"] > 0.95 and 0.0015 < best.params["lr"] < 0.007
    assert best.interval[0] < best.score < best.interval[1] and 150 < best.score < 190
    assert verdict.leader.effects["gamma"].mattered and verdict.leader.tied_gamma[0] > 0.8
    assert verdict.random_score == pytest.approx(22.2, abs=1.5)
    assert verdict.best_run.evaluation.episodes == 100
    assert verdict.best_run.score == max(results.store.trial(best.key).scores)


@pytest.mark.parametrize("sampler", ["tpe", "grid", "random"])
def test_every_sweep_tries_both_ends_of_gamma(sampler):
    trials = sweep(*TEXTBOOK, f"sweep={sampler}").trials
    assert (trials.gamma.min(), trials.gamma.max()) == (0.01, 0.99)
    assert trials.lr.between(1e-4, 0.1).all()


def test_no_two_stages_trials_or_sweeps_share_a_seed():
    runs = [sweep(*TEXTBOOK, f"seed={seed}").runs for seed in (0, 1)]
    seeds = np.concatenate([frame.seed for frame in runs])
    assert set(runs[0].stage) == {"search", "race1", "race2", "confirm"}
    assert len(set(seeds)) == len(seeds)


def test_the_printed_commands_and_best_yaml_train_the_same_runs():
    results = sweep(
        *TEXTBOOK,
        "baseline=none,mean",
        "baseline.momentum=interval(0.5,0.9)",
        "policy.hidden=[8],[4,4]",
        "sweep.objective=mean",
    )
    for trial in (*results.records[:4], results.records[-1]):
        assert train(*shlex.split(trial.command)[2:]).records[0].scores == trial.scores
    again = train(str(results.folder / "best.yaml"), f"seed={trial.seeds[0]}", "seeds=4")
    assert again.records[0].scores == trial.scores


def test_skipped_stages_leave_no_headline_and_say_so():
    results = sweep(*TEXTBOOK, "sweep.finalists=0", "sweep.confirm_seeds=0")
    assert (results.best["score"], results.best["interval"]) == (None, None)
    assert "Not confirmed" in headings(results)["Score"] and "did not race" in headings(results)["Tuning score"]
    assert results.evaluate(3)["episodes"] == 3


def test_a_pruned_trial_has_no_score_and_changes_no_other():
    budget = ("episodes=100", "sweep=random", "sweep.trials=18")
    pruned, whole = (sweep(*TEXTBOOK, *budget, f"sweep.prune={prune}").records[:18] for prune in ("true", "false"))
    assert {trial.state for trial in pruned} == {"complete", "pruned"}
    for trial, reference in zip(pruned, whole, strict=True):
        assert trial.midway_return == reference.midway_return
        if trial.state == "pruned":
            assert trial.score is None and trial.number >= 6 and trial.steps < reference.steps
        else:
            assert trial.scores == reference.scores


def test_a_diverged_seed_counts_against_its_trial():
    results = sweep(*BANDIT, "env=faulty_envs:Steep-v0", "optimizer=sgd", "gamma=0.9", "lr=0.003,1e30")
    sound, wild = results.records[:2]
    assert (sound.state, wild.state, len(wild.scores)) == ("complete", "diverged", 2)
    assert max(wild.scores) <= results.verdict.random_score
    assert results.best["params"] == {"lr": 0.003}


def test_a_winner_on_a_bound_comes_with_a_command_that_widens_it():
    results = sweep(
        *BANDIT,
        "sweep.trials=4",
        "sweep=grid",
        "gamma=0.9",
        "lr=tag(log,interval(1e-6,1e-3))",
        "episodes=600",
        "sweep.confirm_seeds=10",
        "sweep.explain_runs=30",
    )
    wider = shlex.split(results.verdict.leader.bounds["lr"].command)
    assert wider[-1] == "lr=tag(log,interval(1e-06,0.01))" and wider[-1] in headings(results)["On a bound"]
    assert main([*wider[1:], "--cfg", "job"]) == 0


def test_objectives_differ_and_are_named():
    runs = {
        name: train("experiment=textbook", "episodes=50", f"sweep.objective={name}")
        for name in ("final", "mean", "evaluation")
    }
    returns = runs["final"].episodes["return"]
    assert runs["final"].best["score"] == pytest.approx(returns[-5:].mean())
    assert runs["mean"].best["score"] == pytest.approx(returns.mean())
    assert "greedily" in headings(runs["evaluation"])["Scored by"]
    assert len({results.best["score"] for results in runs.values()}) == 3


def test_the_journal_opens_in_optuna():
    results = sweep(*TEXTBOOK, "policy.hidden=[8],[16]")
    storage = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend(str(results.folder / "optuna.journal"))
    )
    trials = optuna.load_study(study_name=results.name, storage=storage).trials
    assert [(t.params["gamma"], t.value) for t in trials] == [
        (t.params["gamma"], t.score) for t in results.records[:12]
    ]


def test_json_is_one_strict_object_even_when_the_environment_prints():
    done = command("train", BANDIT[0], "env.kwargs.chatty=true", "episodes=3", "seed=5", "seeds=2", "--json", *NO_VIEWS)
    data = json.loads(done.stdout, parse_constant=pytest.fail)
    assert (data["compiled"], data["steps"], [run["seed"] for run in data["runs"]]) == (False, 6, [5, 6])
    assert data["runs"][0]["lengths"] == [1, 1, 1] and data["runs"][0]["score"] == data["runs"][0]["returns"][-1]


def test_the_terminal_shows_the_trials_the_verdict_and_what_to_do_next(capsys):
    assert main(["sweep", *TEXTBOOK, *NO_VIEWS, "name=[bold]café 1"]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Top trials", "95% interval", "reinforce train", "'[bold]café 1'"))
    assert main(["evaluate", "[bold]café 1", "episodes=4", "greedy=true", "--json"]) == 0
    assert json.loads(capsys.readouterr().out).keys() == {"score", "interval", "episodes"}


def test_the_python_api_gives_frames():
    results = sweeps.train("policy.hidden=[8]", lr=np.float64(0.02), episodes=12, seeds=2, track=False, report=False)
    loaded = sweeps.load(results.name)
    assert loaded.records[0].settings["lr"] == 0.02
    assert (len(loaded.trials), len(loaded.runs), len(loaded.episodes)) == (1, 2, 24)
    assert loaded.curves.groupby("seed").steps.max().tolist() == loaded.runs.steps.tolist()
    with pytest.raises(InputError, match="seeds 0 to 1"):
        loaded.policy(seed=9)


@pytest.mark.parametrize("listed", ["gamma=0.1,0.99", "gamma=0.1,0.5,0.95,0.99", "baseline=none,value"])
def test_a_short_list_shows_a_large_effect(listed):
    verdict = train("experiment=textbook", "lr=0.004", "episodes=150", listed, "sweep.confirm_seeds=2").verdict
    assert verdict.leader.effects[listed.partition("=")[0]].mattered
    assert verdict.leader.tied_gamma is None or verdict.leader.tied_gamma[0] >= 0.95


def test_too_few_scores_are_not_taken_for_no_difference():
    lines = headings(train(*TEXTBOOK, "episodes=150", "lr=0.004", "gamma=0.1,0.99", "sweep.finalists=0"))
    assert "No effect shown" not in lines and "gamma" in lines["Not measured"]


def test_trials_of_one_setting_race_as_one():
    trials = sweep(*TEXTBOOK, "gamma=0.9", "lr=0.01", "episodes_per_update=interval(1,2)").trials
    assert sorted(trials[trials.stage == "race1"].episodes_per_update) == [1, 2]
