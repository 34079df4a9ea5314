"""`init=NAME`: training on from a saved result."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from running import NO_VIEWS, SMALL_SWEEP, TESTS, answer, interrupt_after, sweep, train

import sweeps
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from reinforce.training.trainer import Run, Trainer
from reinforce.training.warm_start import WarmStart
from sweeps.cli import main
from sweeps.config.builder import make_plan
from sweeps.store.origin import find_origin

ALGORITHMS = {
    "reinforce": {"baseline": "value", "normalize_advantages": True, "episodes": 12},
    "gru": {"policy": "gru", "policy.memory": 5, "baseline": "value", "episodes": 4},
    "module": {"policy": "module", "policy.module": "torch.nn:Linear", "baseline": "value", "episodes": 4}
    | {"baseline.module": "torch.nn:Linear"},
    "mean": {"baseline": "mean", "episodes": 12},
    "ppo": {"algorithm": "ppo", "env.id": "Pendulum-v1", "steps": 600, "algorithm.steps_per_update": 200},
    "ddpg": {"algorithm": "ddpg", "env.id": "Pendulum-v1", "steps": 400, "algorithm.warmup": 200},
}


def started_from(results):
    return dict(results.verdict.lines)["Started from"]


def settings_of(*words):
    return make_plan("train", words).structures()[0].flat


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_run_starts_with_all_that_was_learned_and_nothing_else(name):
    settings = Settings.of(ALGORITHMS[name] | {"normalize_observations": True})
    trainer = Trainer(settings)
    ended = trainer.advance(trainer.start([Run(settings, 7)]))
    runs = [Run(settings, 0), Run(settings, 1)]
    cold, warm = trainer.start(runs), trainer.start(runs, WarmStart(settings, trainer.outcome(ended)))
    for field, array in warm.items():
        if field.startswith(("policy", "value", "critic", "observation", "advantage", "baseline.mean", "target")):
            assert (array == ended[field.removeprefix("target.")]).all(), field
        else:
            np.testing.assert_array_equal(array, cold[field], field)


def test_training_goes_on_from_the_best_policy_with_its_settings(capsys):
    first = train("name=first", "seeds=3", "policy.hidden=[24]", "gamma=0.98", "episodes=200")
    assert main(["train", "init=first", "name=more", "seeds=4", "episodes=10", "lr=1e-12", "track=false"]) == 0
    more, best = sweeps.load("more"), first.verdict.best_run
    assert more.verdict.best.settings == first.verdict.best.settings | {"episodes": 10, "lr": 1e-12}
    weights = [results.policy().arrays["policy.network.0.weight"] for results in (first, more)]
    np.testing.assert_allclose(*weights, atol=1e-8)
    assert more.episodes["return"].mean() > 150 > first.episodes.query("episode < 10")["return"].mean()
    line = f"the best policy of first (seed {best.seed}, which scored {best.score:.4g} on CartPole-v1), with its critic"
    assert line in started_from(more) and line in (more.folder / "report.html").read_text()
    assert "Started from" in capsys.readouterr().out
    counts = [results.store.runs(best.key, "learned.")["learned.observation.count"] for results in (first, more)]
    assert counts[1].ravel().tolist() == (counts[0][best.seed] + more.runs.steps).tolist()


def test_what_is_not_repeated_comes_from_the_result_and_not_from_a_preset(caplog):
    words = ("algorithm=ppo", "policy.hidden=[8]", "lr=0.002", "steps=300", "env.kwargs.sutton_barto_reward=true")
    saved = train(*words, "name=a", "sweep.objective=mean").verdict.best.settings
    assert settings_of("init=a") == settings_of("init=a", "algorithm=ppo") == Settings.of(saved).flat
    assert make_plan("train", ["init=a"]).options.sweep.objective == "mean"
    assert "algorithm.gae_lambda" in make_plan("sweep", ["init=a"]).arms[0].space
    moved = settings_of("init=a", "env=cartpole500", "episodes=5")
    assert (moved["env.kwargs"], moved["env.max_steps"], moved["steps"]) == ({}, None, None)
    assert (moved["lr"], list(moved["policy.hidden"])) == (0.002, [8])
    assert "these keys are not used: env.kwargs" in caplog.text
    assert settings_of("init=a", "env.id=CartPole-v0")["env.kwargs"] == {"sutton_barto_reward": True}
    Path("more.yaml").write_text("init: a\nlr: 0.005\n")
    assert settings_of("more.yaml") == settings_of("init=a", "lr=0.005")


def test_another_algorithm_keeps_the_network_and_takes_the_critic_if_it_fits():
    first = train("name=a", "episodes=5")
    assert "The critic is new" in started_from(train("init=a", "algorithm=ppo", "steps=100"))
    same_critic = sweeps.train(*NO_VIEWS, "algorithm.critic_hidden=[64]", init=first, algorithm="ppo", steps=100)
    assert started_from(same_critic).endswith("with its critic and normalisation.")


def test_a_new_spread_replaces_the_learned_one():
    first = train("name=a", "env=pendulum", "steps=2000", "lr=0.05")
    spreads = [
        float(np.exp(results.policy().arrays["policy.log_spread"].item()))
        for results in (first, *(train("init=a", "steps=1", "lr=1e-12", *more) for more in ([], ["policy.spread=2"])))
    ]
    assert spreads[0] != pytest.approx(0.5) and spreads[1:] == pytest.approx([spreads[0], 2])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["policy.hidden=[32]"], r"has policy.hidden=\[64\], and not \[32\]"),
        (["policy.hidden=[64],[32]"], "has policy.hidden"),
        (["policy=linear"], "has policy=mlp"),
        (["policy.activation=tanh"], "has policy.activation=relu"),
        (["normalize_observations=false"], "has normalize_observations=true"),
        (["env=acrobot"], r"observation space is Box\(\[4\].* Box\(\[6\]"),
        (["env.wrappers=[gymnasium.wrappers.TimeAwareObservation]"], r"observation space is Box\(\[4\].* Box\(\[5\]"),
        (["init=b"], "init=b: There are no results named b"),
        (["init=a@0123456789"], "a no longer holds that policy"),
        (["trainer=own_trainers:hill"], "is for the built-in algorithms"),
        (["name=a"], "a was started with other settings"),
    ],
)
def test_what_does_not_fit_is_refused_before_anything_is_written(words, complaint):
    train("name=a", "episodes=2")
    before = sorted(Path("outputs").rglob("*"))
    with pytest.raises(InputError, match=complaint):
        train("init=a", *words)
    assert sorted(Path("outputs").rglob("*")) == before


def test_a_result_without_a_policy_to_go_on_from_is_refused(monkeypatch):
    train("name=gaussian", "env=pendulum", "steps=200")
    with pytest.raises(InputError, match="Keep its algorithm"):
        train("init=gaussian", "algorithm=ddpg")
    train("name=lost", "episodes=20", "lr=1e38", "optimizer=sgd")
    with pytest.raises(InputError, match="diverged"):
        train("init=lost")
    with pytest.raises(KeyboardInterrupt):
        interrupt_after(2, monkeypatch)
        train("name=cut")
    with pytest.raises(InputError, match="cut is not finished"):
        train("init=cut")


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_sweep_outlives_the_result_that_it_started_from(fate, monkeypatch):
    train("name=a", "episodes=40")
    job = ("init=a", *SMALL_SWEEP, "episodes=6")
    whole = sweep(*job, "workers=2", "name=whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(3, patch)
        sweep(*job, "name=cut")
    shutil.rmtree("outputs/a")
    if fate == "replaced":
        train("name=a", "episodes=40", "seed=1")
        with pytest.raises(InputError, match=r"init: .*a@\w+.* then, .*a@\w+.* now"):
            sweep(*job, "name=cut")
    assert answer(sweeps.resume("cut") if fate == "replaced" else sweep(*job, "name=cut")) == answer(whole)

    confirmation = whole.records[-1]
    assert train(*confirmation.command.split()[2:]).records[0].scores == confirmation.scores
    again = train(whole.folder / "best.yaml", f"seed={confirmation.seeds[0]}")
    assert again.records[0].scores == confirmation.scores[:1]


def test_a_result_of_the_first_release_gives_its_policy_and_normalisation():
    shutil.copytree(TESTS / "stored" / "format-1" / "train", "elsewhere/old")
    old = sweeps.load("elsewhere/old")
    more = train("init=elsewhere/old", "episodes=1", "lr=1e-12")
    assert "with its normalisation. The critic is new" in started_from(more)
    then, now = old.policy().arrays, more.policy().arrays
    np.testing.assert_allclose(now["policy.network.0.weight"], then["policy.network.0.weight"], atol=1e-8)
    best = old.verdict.best_run
    steps = old.runs.query(f"seed == {best.seed}").steps.item()
    learned = more.store.runs("train-00000", "learned.")
    assert learned["learned.observation.count"].item() == steps + more.runs.steps.item()
    start = find_origin("elsewhere/old").arrays["learned.observation.variance"]
    np.testing.assert_allclose((start + 1e-8) ** -0.5, then["policy.observation.scale"])


@pytest.mark.parametrize("spelled", ["outputs/a/theirs.py:Env", "${oc.env:NO_SUCH_VARIABLE,'outputs/a/theirs.py:Env'}"])
def test_code_inside_the_result_runs_only_if_it_is_trusted_or_named(spelled):
    store = train("name=a", "episodes=2").store
    (store.folder / "theirs.py").write_text(
        "from pathlib import Path\n"
        "from gymnasium.envs.classic_control import CartPoleEnv as Env\n"
        "Path('imported').touch()\n"
    )
    trial = store.trial("train-00000")
    trial.settings["env.id"] = spelled
    store.save_trial(trial, store.runs(trial.key))
    with pytest.raises(InputError, match="add trust=true"):
        train("init=a")
    assert not Path("imported").exists()
    assert train("init=a", "env=cartpole").best["score"] and not Path("imported").exists()
    assert train("init=a", "trust=true").best["score"]
    assert train("init=a", "env=outputs/a/theirs.py:Env").best["score"]
