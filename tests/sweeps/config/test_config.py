"""Overrides and config files, up to the plan."""

import shlex

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from reinforce.config.schema import spell
from reinforce.errors import InputError
from sweeps.cli import main
from sweeps.config.builder import make_plan
from sweeps.config.overrides import parse_override
from sweeps.config.plan import Plan
from sweeps.config.space import Choice, Interval


def trained(*words, **options):
    return make_plan("train", words, **options).arms[0].settings({})


def space(*words):
    return make_plan("sweep", words).arms[0].space


@pytest.mark.parametrize(("typed", "gamma"), [("0.97", 0.97), ("1", 1.0), ("myopic", 0.5), ("9e-1", 0.9), (".5", 0.5)])
def test_gamma_is_a_number_or_a_preset(typed, gamma):
    assert trained(f"gamma={typed}").gamma == gamma


def test_an_id_inherits_nothing_from_a_preset():
    for words in (["env=CartPole-v1"], ["env.id=CartPole-v1"], ["experiment=textbook", "env=CartPole-v1"]):
        assert (trained(*words).env.max_steps, trained(*words).env.solved_above) == (None, None)
    assert trained("env=cartpole").env.max_steps == 200


def test_the_command_line_wins_over_an_experiment():
    chosen = trained("experiment=textbook", "baseline=mean", "gamma=medium", "policy=linear", "steps=1e3")
    assert (chosen.baseline.name, chosen.gamma, chosen.hidden, chosen.steps, chosen.episodes) == (
        "mean",
        0.9,
        (),
        1000,
        None,
    )


def test_the_default_space_and_what_pins_it():
    assert space("experiment=textbook") == {"gamma": Interval(0.01, 0.99, "horizon"), "lr": Interval(1e-4, 0.1, "log")}
    assert list(space("gamma=myopic")) == ["lr"]
    assert space("gamma=myopic,0.2", "lr=0.01") == {"gamma": Choice((0.2, 0.5))}
    assert space("entropy=range(0.1,0.4,0.1)")["entropy"] == Choice((0.1, 0.2, 0.3))
    assert space("episodes_per_update=interval(1,8)")["episodes_per_update"].integer


def test_lists_make_train_a_grid_over_just_those_keys():
    plan = make_plan("train", ["baseline=none,mean", "baseline.momentum=0.5,0.9", "seeds=7"])
    assert (plan.kind, plan.options.sweep.seeds) == ("sweep", 7)
    assert plan.arms[0].grid() == [
        {"baseline": "none"},
        {"baseline": "mean", "baseline.momentum": 0.5},
        {"baseline": "mean", "baseline.momentum": 0.9},
    ]


def test_the_grid_runs_from_end_to_end():
    gammas = space("sweep=grid")["gamma"].values
    assert (gammas[0], gammas[-1], len(gammas)) == (0.01, 0.99, 8)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("gama=0.9", "Did you mean gamma?"),
        ("hidden=[8]", "Did you mean policy.hidden or"),
        ("baseline=meen", "Did you mean mean?"),
        ("gamma=farsigted", "Did you mean farsighted?"),
        ("gamma=1.5", "gamma=1.5: gamma must be a number from 0 to 1"),
        ("gamma=nan", "from 0 to 1"),
        ("gamma=97%", "from 0 to 1"),
        ("gamma=0,99", "Did you mean gamma=0.99?"),
        ("lr=0,01", "Did you mean lr=0.01?"),
        ("steps=100,000", "Did you mean steps=100000?"),
        ("steps=1,500", "Did you mean steps=1500?"),
        ("policy.hidden=64,64", "'policy.hidden=[64,64]' for layers"),
        ("--lr 0.01", "lr=VALUE"),
        ("env.kwargs.max_episode_steps=900", "env.max_steps"),
        ("env=Hopper-v3", "cannot be made"),
        ("gamma=sort(range(0.9,1,0.03),reverse=true)", "leave out sort()"),
        ("gamma=range(0,nan)", "a range needs"),
        ("lr=-1", "lr=-1: lr must be a number above 0"),
        ("episodes=0", "episodes=0: episodes must be a whole number"),
        ("episodes=2.5", "whole number"),
        ("episodes=true", "whole number"),
        ("episodes=5 steps=5", "one budget"),
        ("gamma=interval(0.9,0.1)", "Did you mean interval(0.1,0.9)?"),
        ("lr=tag(lgo,interval(0.1,1))", "the only tag is log"),
        ("entropy=tag(log,interval(0,1))", "above 0"),
        ("gamma=[0.01,0.99]", "from 0 to 1"),
        ("gamma = 0.9", "no spaces"),
        ("env=cartpol", "Or the preset cartpole?"),
        ("env=Nowhere-v0", "not a registered Gymnasium"),
        ("env=absent:Thing-v0", "cannot be imported"),
        ("env.kwargs.colour=red", "refused env.kwargs"),
        ("experiment=textbook baseline=none,leave_one_out", "episodes_per_update"),
        ("baseline=none baseline.lr=0.1", "has no effect with baseline=none"),
        ("seed=1,2", "seeds=N"),
        ("name=../up", "folder name"),
        ("name=/tmp/x", "folder name"),
        ("name=..", "folder name"),
        ("sweep.trials=100000 sweep.seeds=1000", "the limit is"),
        ("policy.hidden=[4096,4096,4096]", "limit"),
        ("env=Hopper-v5 algorithm=ddpg algorithm.replay_size=1e8", "GiB"),
        ("sweep.objective=finall", "Did you mean final?"),
        ("missing.yaml", "no such config file"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(typed, said, project, capsys):
    assert main(["sweep", *typed.split()]) == 2
    assert said in capsys.readouterr().err
    assert not list(project.iterdir())


CONFIG = "# café\nlr: 1e-3\nepisodes: 1e3\nbaseline: mean\nenv:\n  id: Acrobot-v1\n"


@pytest.mark.parametrize(
    "saved", [CONFIG.encode(), CONFIG.replace("\n", "\r\n").encode("utf-8-sig"), CONFIG.encode("utf-16")]
)
def test_a_file_as_people_save_it(saved, project):
    file = project / "mes réglages" / "a b.yaml"
    file.parent.mkdir()
    file.write_bytes(saved)
    read = trained(str(file))
    assert (read.lr, read.episodes, read.baseline.name, read.env.max_steps) == (0.001, 1000, "mean", None)


@pytest.mark.parametrize(
    ("saved", "said"),
    [
        (CONFIG.encode("latin-1"), "Save it as UTF-8"),
        (b"lr: 1\nlr: 2\n", "duplicate key"),
        (b"policy:\n\thidden: [8]\n", "line 2"),
        (b"learning_rate: 1\n", r"\(in mine.yaml\). Did you mean lr"),
        (b"gamma: 0,99\n", "gamma must be a number"),
    ],
)
def test_a_faulty_file_names_its_fault(saved, said, project):
    (project / "mine.yaml").write_bytes(saved)
    with pytest.raises(InputError, match=said):
        trained("mine.yaml")


def test_own_presets_and_interpolation(project):
    (project / "conf/experiment").mkdir(parents=True)
    (project / "conf/experiment/mine.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /baseline: value\n  - override /env: acrobot\n"
        "baseline:\n  name: value\n  lr: ${lr}\nepisodes: 7\n"
        "sweep:\n  space:\n    gamma: null\n    policy.activation: [relu, tanh]\n"
    )
    arm = make_plan("sweep", ["experiment=mine"], project / "conf").arms[0]
    chosen = arm.settings({"lr": 0.05, "policy.activation": "tanh"})
    assert list(arm.space) == ["lr", "policy.activation"]
    assert (chosen.env.id, chosen.baseline.lr, chosen.episodes, chosen.steps) == ("Acrobot-v1", 0.05, 7, None)


def test_cfg_job_prints_a_file_that_gives_the_same_plan(project, capsys):
    assert (
        main(["sweep", "env=acrobot", "entropy=0.1", "gamma=0.9", "episodes_per_update=interval(1,4)", "--cfg", "job"])
        == 0
    )
    printed = capsys.readouterr().out
    assert yaml.safe_load(printed)["entropy"] == 0.1
    (project / "job.yaml").write_text(printed)
    direct = make_plan("sweep", ["env=acrobot", "entropy=0.1", "gamma=0.9", "episodes_per_update=interval(1,4)"])
    assert make_plan("sweep", ["job.yaml"]).identity() == direct.identity() | {"sweep.runs": "336"}


def test_help_lists_groups_presets_and_keys(capsys):
    assert main(["train", "--help"]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("leave_one_out", "textbook", "policy.hidden=", "sweep.trials=", "--json"))


def test_a_plan_survives_storage():
    plan = make_plan("sweep", ["baseline=none,value", "env=Pendulum-v1", "env.kwargs.g=interval(5,10.0)"])
    assert Plan.from_data(yaml.safe_load(yaml.safe_dump(plan.to_data()))) == plan


words = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="$"), max_size=8)
scalars = st.none() | st.booleans() | st.integers(-(10**12), 10**12) | st.floats(allow_nan=False) | words
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b_c"]), inner),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(values)
def test_a_printed_value_reads_back_through_the_shell_and_hydra(value):
    (typed,) = shlex.split(shlex.quote(f"key={spell(value)}"))
    assert parse_override(typed).value == value


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(["gamma", "policy.hidden", "env.kwargs.a"]),
    st.lists(
        st.sampled_from([*"01.,-e()[]{}:'\" =aé$", "interval", "range", "tag", "log", "choice", "null"]), max_size=8
    ),
)
def test_any_override_is_read_or_refused_clearly(key, pieces):
    try:
        assert make_plan("sweep", [f"{key}={''.join(pieces)}"]).total_runs() > 0
    except InputError as error:
        assert key.partition(".")[0] in str(error)


@settings(derandomize=True, deadline=None)
@given(st.floats(0.001, 0.9), st.floats(1e-4, 0.1), st.sampled_from(["linear", "log", "horizon"]), st.floats(0, 1))
def test_a_rounded_value_stays_inside_and_near(low, width, scale, unit):
    interval = Interval(low, low + width, scale)
    assert interval.low <= interval.value(unit) <= interval.high
    assert interval.unit(interval.value(unit)) == pytest.approx(unit, abs=0.005)
