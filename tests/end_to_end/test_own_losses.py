"""A user's loss in whole commands: searched, sent to workers, resumed, edited and distrusted."""

import json
from pathlib import Path

import pytest
from own_code import edit, write
from running import SMALL_SWEEP, answer, command, interrupt_after, sweep, train

import sweeps
from reinforce.errors import InputError
from sweeps.cli import main
from sweeps.config.builder import make_plan

ANCHORED = """\
def anchored(batch, beta=0.01):
    drift = (batch.log_prob - batch.old_log_prob).square().mean()
    return -(batch.log_prob * batch.advantages).mean() + beta * drift, {"drift": drift}
"""
PPO = ("algorithm=ppo", "algorithm.steps_per_update=50", "algorithm.minibatch=25", "algorithm.epochs=2")
LOSS = "loss=my_loss:anchored"


@pytest.fixture
def my_loss(own_project):
    write({"my_loss.py": ANCHORED})
    return own_project


def test_its_arguments_are_searched_in_one_population_and_the_winner_trains_again(my_loss):
    words = (*PPO, LOSS, "loss.kwargs.beta=tag(log,interval(0.1,100))", *SMALL_SWEEP)
    assert len(make_plan("sweep", words).structures()) == 1
    results = sweep(*words, "workers=2")
    assert results.trials["loss.kwargs.beta"].nunique() > 6 and (results.curves.drift > 0).any()
    best = results.required_trial(results.verdict.best.key)
    assert train(*best.command.split()[2:]).records[0].scores == best.scores


def test_the_default_is_compared_with_it_once(my_loss):
    words = ("loss=default,my_loss:anchored", "loss.kwargs.beta=0,0.5", "gamma=0.9", "lr=0.01")
    plan = make_plan("sweep", words)
    assert [each.get("loss.kwargs.beta") for each in plan.arms[0].grid()] == [None, 0, 0.5]


def test_a_file_names_it_with_or_without_arguments(my_loss):
    write({"a.yaml": "loss: my_loss:anchored", "b.yaml": "loss: {name: 'my_loss:anchored', kwargs: {beta: 2}}"})
    a, b = (make_plan("train", [file]).structures()[0].loss for file in ("a.yaml", "b.yaml"))
    assert (a.name, a.kwargs, b.name, b.kwargs) == ("my_loss:anchored", {}, "my_loss:anchored", {"beta": 2})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["loss.kwargs.beta=1"], "no effect with loss=default. Remove it, or use loss=module:function"),
        ([LOSS, "algorithm=ddpg"], "no effect with algorithm=ddpg"),
        ([LOSS, "algorithm=ppo", "algorithm.clip=0.1"], "no effect with loss=my_loss:anchored"),
        (["loss=own_losses:of_old"], "has no gradient"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(my_loss, words, message):
    with pytest.raises(InputError, match=message):
        train(*words)
    assert not Path("outputs").exists()


def test_the_api_takes_the_function_and_the_policy_plays_without_it():
    def doubled(batch):
        return -2 * (batch.log_prob * batch.advantages).sum()

    common = ("experiment=textbook", "optimizer=sgd", "episodes=10", "track=false", "report=false")
    ours, built_in = sweeps.train(*common, "name=a", loss=doubled, lr=1e-4), sweeps.train(*common, lr=2e-4)
    assert ours.episodes["return"].tolist() == built_in.episodes["return"].tolist()
    assert command("evaluate", "a", "episodes=2").returncode == 0


def test_a_failure_is_that_runs_alone():
    results = sweep("loss=own_losses:failing", "loss.kwargs.above=0.2,2", "gamma=0.9", "lr=0.01", *SMALL_SWEEP)
    failed, sound = (trial for trial in results.records if trial.stage == "search")
    assert failed.state == "failed" and "ValueError: no more" in str(failed.failures) and not sound.failures


def test_resuming_needs_the_same_code_and_gives_the_same_answer(my_loss, monkeypatch):
    words = (*PPO, LOSS, "episodes=12", "seeds=2")
    whole = train(*words)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(2, patch)
        train(*words, "name=a")
    edit("my_loss.py", "beta * drift", "beta / drift")
    my_loss()
    with pytest.raises(InputError, match=r"has changed: my_loss\.py"):
        sweeps.resume("a")
    write({"my_loss.py": ANCHORED})
    my_loss()
    assert answer(sweeps.resume("a"))[0] == answer(whole)[0]


@pytest.mark.parametrize("name", ["outputs.a.inside:anchored", "os:system"])
def test_a_loss_that_the_folder_chose_needs_trust(my_loss, name, capsys):
    folder = train(LOSS, "episodes=2", "name=a").folder
    write({"inside.py": "open('ran', 'w').close()\n" + ANCHORED}, folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["plan"]["arms"][0]["variants"][0]["values"]["loss"] = name
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert main(["resume", "a"]) == 2 and "trust=true" in capsys.readouterr().err and not Path("ran").exists()
