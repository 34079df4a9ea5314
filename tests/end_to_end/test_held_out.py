"""Held-out scores, changed environments, and a rule to beat."""

import json

import numpy as np
import pytest
from market_envs import follow
from running import sweep, train

from reinforce.config.imports import in_process_objects
from reinforce.errors import InputError, ReinforceError
from reinforce.training.rules import rule_scores
from sweeps.cli import main

LEARNS = (
    "env=market_envs:Market",
    "episodes=600",
    "episodes_per_update=20",
    "policy=linear",
    "lr=0.1",
    "sweep.objective=evaluation",
)


def test_the_held_out_score_is_the_changed_environments_and_chooses_nothing():
    words = (*LEARNS, "lr=0.0001,0.1", "gamma=1", "sweep.finalists=0", "sweep.confirm_seeds=6", "sweep.explain_runs=0")
    plain, tested = sweep(*words), sweep(*words, "env.test_kwargs={flipped:true,stake:10}")
    assert [trial.scores for trial in tested.records] == [trial.scores for trial in plain.records]
    assert "test" not in plain.best and tested.best["score"] == pytest.approx(0.5, abs=0.2)
    test = tested.to_json()["best"]["test"]
    assert test["interval"][0] < -5 < test["interval"][1] < 0
    each = [tested.evaluate(20, "test=true", greedy=True, seed=seed)["score"] for seed in tested.records[-1].seeds]
    assert test["score"] == pytest.approx(np.mean(each))


def test_a_rule_plays_the_same_episodes():
    same, worse = (train(*LEARNS, "seeds=3", f"reference=market_envs:{rule}") for rule in ("follow", "stay_out"))
    assert same.best["versus_reference"]["difference"] == 0 == np.ptp(same.best["versus_reference"]["interval"])
    lead = worse.best["versus_reference"]
    assert lead["reference_score"] == 0 < lead["interval"][0] < 0.5 < lead["interval"][1]
    assert dict(worse.verdict.lines)["Versus the rule"].startswith("Better")


def test_the_rule_meets_the_policy_on_the_held_out_episodes_and_on_the_objective():
    objective = ("sweep.objective=info.loss", "sweep.direction=minimize")
    results = train(*LEARNS, *objective, "seeds=3", "reference=market_envs:stay_out", "env.test_kwargs.flipped=true")
    lead = results.best["versus_reference"]
    assert (lead["of"], lead["reference_score"]) == ("info.loss", 10) and lead["interval"][0] > 0
    assert dict(results.verdict.lines)["Versus the rule"].startswith("Worse")


def test_a_compiled_environment_is_played_in_gymnasium_beside_the_rule():
    saved = train("episodes=30").policy()
    rule = "in_process:same_policy"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(in_process_objects, "same_policy", lambda observation: saved.act(observation, greedy=True))
        by_rule = rule_scores(rule, saved.policy.task, saved.seed, 20)
    assert np.ptp(by_rule) > 0 and by_rule.tolist() == saved.returns(20, greedy=True).tolist()


def test_evaluate_plays_a_changed_environment(capsys):
    results = train(*LEARNS, "name=m", "env.kwargs.stake=2")
    own = results.evaluate(50, greedy=True)["score"]
    assert main(["evaluate", "m", "episodes=50", "greedy=true", "env.kwargs.flipped=true", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["score"] == -own < 0
    changed = results.evaluate(50, greedy=True, reference=follow, **{"env.kwargs.stake": 6})
    assert changed["score"] == pytest.approx(3 * own) and changed["versus_reference"]["difference"] == 0
    with pytest.raises(InputError, match=r"cannot play the changed environment, which has .* Discrete\(3"):
        results.evaluate(5, "env.kwargs.actions=3")
    with pytest.raises(InputError, match="but no others"):
        results.evaluate(5, "lr=0.1")


@pytest.mark.parametrize(
    ("word", "complaint"),
    [
        ("env.test_kwargs.stakes=1", "env.test_kwargs: .*stakes"),
        ("env.test_kwargs.actions=3", "env.test_kwargs: .*cannot play"),
        ("reference=market_envs:illegal", r"returned 2, which is not in Discrete\(2\)"),
        ("reference=market_envs:broken", 'observation\\["price"\\]'),
        ("reference=market_envs:absent", "cannot be imported"),
    ],
)
def test_a_mistake_is_refused_before_anything_trains(word, complaint, project):
    with pytest.raises(ReinforceError, match=complaint):
        train(*LEARNS, word)
    assert not (project / "outputs").exists()
