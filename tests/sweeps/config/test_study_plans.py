"""What a study's words mean."""

import shlex
from pathlib import Path

import pytest

from reinforce.errors import InputError
from sweeps.config.builder import make_plan
from sweeps.config.plan import Plan


def plan(*words):
    return make_plan("sweep", words)


def test_each_environment_keeps_its_task_and_budget_but_no_tuning():
    cartpole, lake, acrobot = plan("env=cartpole,frozenlake,acrobot").structures()
    assert (cartpole.env.max_steps, cartpole.episodes, lake.episodes, acrobot.steps) == (200, 250, 30_000, 200_000)
    (bare,) = plan("env=MountainCar-v0").structures()
    for settings in (cartpole, lake, acrobot):
        differing = {key for key, value in settings.flat.items() if bare.flat[key] != value}
        assert all(key.startswith("env.") or key in ("episodes", "steps") for key in differing)
    assert plan("env=cartpole,frozenlake", "tuned=true").structures()[1].policy.name == "linear"


def test_presets_keep_their_objective_and_a_searched_value_of_a_method_is_pointed_out(caplog):
    for path, text in {
        "env/a": "env: {id: CartPole-v1}\nsweep: {objective: mean}",
        "env/b": "env: {id: Acrobot-v1}\nsweep: {objective: mean}",
        "experiment/slow": "lr: 0.0001",
        "experiment/fast": "lr: 0.1\nsweep: {space: {lr: null}}",
    }.items():
        Path("conf", path).parent.mkdir(parents=True, exist_ok=True)
        Path("conf", f"{path}.yaml").write_text(f"# @package _global_\n{text}")
    study = make_plan("sweep", ["env=a,b", "experiment=slow,fast", "sweep.compare=experiment"], Path("conf"))
    assert study.options.sweep.objective == "mean"
    assert "lr is searched, although experiment=slow" in caplog.text and "experiment=fast" not in caplog.text


def test_the_slowest_environment_sizes_the_study():
    assert plan("env=cartpole,pendulum").preset_runs == plan("env=pendulum").preset_runs == 112


@pytest.mark.parametrize("words", [("env=cartpole,frozenlake",), ("env=cartpole,frozenlake", "sweep.compare=env")])
def test_the_command_of_one_environment_trains_the_same_settings(words):
    study = plan(*words)
    params = {"env": "frozenlake", "gamma": 0.9, "lr": 0.01}
    settings = study.arms[-1].settings(params)
    again = make_plan("train", shlex.split(study.command(settings, params))[2:])
    assert again.arms[0].settings({}) == settings and settings.policy.name == "mlp"


def test_a_file_gives_the_same_study_as_the_command_line():
    Path("study.yaml").write_text(
        "env: [cartpole, acrobot]\n"
        "sweep: {compare: baseline, space: {baseline: [none, mean]}, reference_scores: {Acrobot-v1: -90}}\n"
    )
    typed = plan(
        "env=cartpole,acrobot", "baseline=none,mean", "sweep.compare=baseline", "sweep.reference_scores.acrobot=-90"
    )
    assert plan("study.yaml").identity() == typed.identity() == Plan.from_data(typed.to_data()).identity()
    assert plan("study.yaml", "env=pendulum").environments == []


def test_a_compared_key_parts_only_the_methods_that_have_it():
    study = plan("algorithm=reinforce,ppo", "baseline=none,mean", "sweep.compare=baseline", "steps=1000")
    assert [arm.name for arm in study.arms] == ["reinforce baseline=none", "reinforce baseline=mean", "ppo"]


@pytest.mark.parametrize(
    ("words", "read"),
    [
        (("gamma=0.5,0.9", "sweep.compare=gamma"), lambda settings: settings.gamma),
        (
            ("loss=a:b", "loss.kwargs.x=0.5,0.9", "sweep.compare=loss.kwargs.x"),
            lambda settings: settings.loss.kwargs["x"],
        ),
        (("trainer=a:b", "params.x=0.5,0.9", "sweep.compare=params.x"), lambda settings: settings.params["x"]),
    ],
)
def test_any_key_can_be_compared(words, read):
    arms = plan(*words).arms
    assert [read(arm.first_settings()) for arm in arms] == [0.5, 0.9]
    assert not any(arm.fixed.keys() & arm.space.keys() for arm in arms)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("sweep.compare=baseline", "needs two or more values"),
        ("sweep.compare=lr", "needs two or more values"),
        ("sweep.compare=baselin baseline=none,mean", "Did you mean baseline"),
        ("sweep.compare=experiment experiment=textbook,corridor", "on different scales"),
        ("sweep.compare=experiment experiment=textbook,corridor env=acrobot", "differ in episodes"),
        ("env=cartpole,acrobot algorithm=reinforce,ppo", "equal environment steps"),
        ("env=cartpole,acrobot sweep.reference_scores.acrobat=1", "Did you mean acrobot"),
        ("env=cartpole,acrobot sweep.reference_scores.acrobot=high", "must be a finite number"),
        ("sweep.reference_scores.cartpole=1", "no effect on one environment"),
        ("env=cartpole,poker", "differ in sweep.objective"),
        ("reference=a:b,a:c", "no say in training"),
        ("env.test_kwargs.g=1,2", "no say in training"),
        ("env=cartpole,acrobot sweep.prune=true", "not stopped early"),
    ],
)
def test_an_unfair_or_mistaken_study_is_refused(words, complaint):
    with pytest.raises(InputError, match=complaint):
        plan(*words.split())
