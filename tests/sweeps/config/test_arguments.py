"""The arguments of the user's code arrive as they were written, and those from variables are written nowhere."""

import functools
import json
import math
import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import echo_code
import numpy as np
import pandas as pd
import pytest
from running import NO_VIEWS, command

import sweeps
from reinforce.config.imports import import_named
from reinforce.config.redaction import redact
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from sweeps.cli import main
from sweeps.config.builder import make_plan
from sweeps.config.plan import Plan
from sweeps.config.space import Interval

ECHO = "env=echo_code:Echo-v0"
QUICK = (*NO_VIEWS, "workers=0", "episodes=2")
SECRET = "hunter2\\'s key/é"
VALUES = {
    "table": {0: 1.0, "0": 2.0, (1, 2): None},
    "prices": {1: [math.inf, -math.inf, math.nan]},
    "shape": (3, (4,)),
    "texts": {"a b:c": ["no", "None", "1e3", "0", "", "é\n"]},
    "scalars": [np.float32(0.1), np.int64(2), np.bool_(True), np.float64("inf")],
    "arrays": [np.arange(6, dtype=np.uint8).reshape(2, 3), np.array(["SF", "G"]), np.zeros((0, 2))],
    "path": Path("data/a.csv"),
}


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr("reinforce.config.redaction._secrets", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    echo_code.received.clear()


def settings_of(*words):
    return make_plan("train", words).arms[0].settings({})


def stored(plan):
    return Plan.from_data(json.loads(json.dumps(plan.to_data(), allow_nan=False)))


def test_python_values_survive_every_way_that_they_are_stored():
    wrapper = {"_target_": echo_code.EchoWrapper} | VALUES
    results = sweeps.train(ECHO, *QUICK, workers=0, **{"env.kwargs": VALUES, "env.wrappers": [wrapper]})
    assert {repr(arguments) for arguments in echo_code.received} == {repr(VALUES)}
    (trial,) = results.records
    for again in (
        Settings.of(trial.settings),
        Plan.from_data(results.manifest.plan).arms[0].settings({}),
        settings_of(str(results.folder / "best.yaml")),
        settings_of(*shlex.split(trial.command)[2:]),
    ):
        assert repr(dict(again.env.kwargs)) == repr(VALUES)
        assert again.flat == trial.settings


def test_a_file_keeps_whole_numbers_as_keys_and_infinities(project):
    Path("mine.yaml").write_text("env:\n  id: echo_code:Echo-v0\n  kwargs: {pay: {0: 1.0, 1: 5.0}, z: [0.7, .inf]}")
    plan = stored(make_plan("train", ["mine.yaml", "env.kwargs.pay.0=2", "env.kwargs.pay={7:1}", "env.kwargs.z.0=-1"]))
    assert dict(plan.arms[0].settings({}).env.kwargs) == {"pay": {0: 2, 1: 5.0, 7: 1}, "z": [-1, math.inf]}


def test_a_searched_argument_may_be_infinite():
    arm = stored(make_plan("train", ["env.kwargs.z=1,inf"])).arms[0]
    assert [arm.settings(params).env.kwargs["z"] for params in arm.grid()] == [1, math.inf]


@pytest.mark.parametrize(
    ("typed", "value"),
    [("no", False), ("On", True), ("None", None), ("none", "none"), ('"no"', "no"), (".inf", math.inf)],
)
def test_a_word_means_the_same_in_an_override_and_in_a_file(typed, value):
    Path("mine.yaml").write_text(f"env.kwargs.a: {typed}")
    assert settings_of(f"env.kwargs.a={typed}").env.kwargs == settings_of("mine.yaml").env.kwargs == {"a": value}


@pytest.mark.parametrize("value", [pd.DataFrame({"x": [1]}), {1, 2}, np.tanh, np.array([None]), np.zeros(10_001)])
def test_what_cannot_be_stored_is_refused(value, project):
    with pytest.raises(InputError, match=r"env\.kwargs\.data is .* pass the path"):
        sweeps.train(ECHO, *QUICK, **{"env.kwargs": {"data": value}})
    assert not list(project.iterdir())


def test_the_api_names_classes_and_factories(monkeypatch):
    monkeypatch.setattr("sweeps.api._run", lambda kind, words, *_: settings_of(*words))
    factory, wrap = functools.partial(echo_code.Echo, a={1}), lambda env: env
    wrappers = (echo_code.EchoWrapper, {"_target_": wrap})
    given = sweeps.train("policy=module", env=factory, **{"env.wrappers": wrappers, "policy.module": echo_code.Echo})
    assert import_named("env", given.env.id) is factory
    assert [import_named("env.wrappers", wrapper["_target_"]) for wrapper in given.env.wrappers] == [wrappers[0], wrap]
    assert given.policy.module == "echo_code:Echo"
    with pytest.raises(InputError, match="a function that makes it"):
        sweeps.train(env=echo_code.Echo())


@pytest.mark.parametrize("name", ["games/maze.py:Maze", "/games/maze.py:Maze-v0", "maze:Maze"])
def test_a_name_of_the_users_code_is_the_id(name):
    Path("mine.yaml").write_text(f"env: {name}")
    assert settings_of(f"env={name}").env.id == settings_of("mine.yaml").env.id == name


def test_an_exported_module_gets_its_arguments(project, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    Path("nets").mkdir()
    Path("nets/my-net.py").write_text(
        "import torch\ndef Net(i, o, **a):\n    print(a)\n    return torch.nn.Linear(i, o)\n"
    )
    arguments = {"shape": (1, {2: math.inf}), "key": "${oc.env:TOKEN}"}
    results = sweeps.train(*QUICK, "policy=module", "policy.module=nets/my-net.py:Net", **{"policy.kwargs": arguments})
    model = results.folder / "model"
    script = "import reinforce_policy; reinforce_policy.load('../policy.npz')"
    done = subprocess.run([sys.executable, "-c", script], cwd=model / "code", capture_output=True, text=True)
    assert done.stdout.strip() == repr(arguments | {"key": SECRET}), done.stderr
    assert b"hunter2" not in (model / "policy.npz").read_bytes()
    assert "omegaconf" in (model / "requirements.txt").read_text()


def test_calls_are_resolved_once_and_keys_for_each_trial(monkeypatch):
    monkeypatch.setenv("RATE", "0.25")
    monkeypatch.setenv("KIND", "tanh")
    Path("mine.yaml").write_text(
        "name: ${policy.activation}-${now:%Y}\nseed: ${oc.decode:${oc.env:MY_SEED,3}}\nentropy: ${oc.env:RATE}\n"
        "baseline: {lr: '${lr}'}\npolicy: {activation: '${oc.env:KIND}'}\n"
        "sweep.space.lr: interval(0.1,${oc.env:RATE})\n"
        "env.kwargs: {rate: '${oc.decode:${oc.env:RATE}}', run: '${now:%f} at ${lr}', plain: '\\${lr}'}"
    )
    plan = make_plan("sweep", ["mine.yaml", "clip_norm=${oc.decode:${oc.env:RATE}}"])
    first = plan.arms[0].settings({"lr": 0.125})
    monkeypatch.setenv("RATE", "0.5")
    monkeypatch.delenv("KIND")
    later = stored(plan).arms[0].settings({"lr": 0.125})
    assert later == first
    assert (later.entropy, later.clip_norm, later.baseline.lr, later.policy.activation) == (0.25, 0.25, 0.125, "tanh")
    assert (later.env.kwargs["rate"], later.env.kwargs["run"][6:], later.env.kwargs["plain"]) == (
        0.25,
        " at 0.125",
        "${lr}",
    )
    assert (plan.options.name[:7], plan.options.seed) == ("tanh-20", 3)
    assert plan.arms[0].space["lr"] == Interval(0.1, 0.25, "linear")
    monkeypatch.setenv("KIND", "relu")
    assert settings_of(*shlex.split(plan.command(first, {"lr": 0.125}))[2:]) == first


def test_a_variable_may_name_a_preset(monkeypatch):
    monkeypatch.setenv("TASK", "acrobot")
    Path("mine.yaml").write_text("env: ${oc.env:TASK}")
    assert settings_of("mine.yaml") == settings_of("env=${oc.env:TASK}") == settings_of("env=acrobot")


def test_a_secret_reaches_the_users_code_and_no_file(project, monkeypatch, capsys):
    monkeypatch.setenv("TOKEN", SECRET)
    Path("mine.yaml").write_text(
        "env.kwargs: {key: '${oc.env:TOKEN,absent}', header: 'Bearer ${env.kwargs.key}'}\n"
        "env.wrappers: [{_target_: echo_code.EchoWrapper, key: '${env.kwargs.key}', header: 'Bearer ${oc.env:TOKEN}'}]"
    )
    words = ["mine.yaml", ECHO, "lr=0.1,0.2", "episodes=2", "workers=0", "sweep.confirm_seeds=2", "name=a"]
    assert main(["train", *words, "--cfg", "job"]) == main(["train", *words]) == 0
    assert echo_code.received and all(
        got == {"key": SECRET, "header": f"Bearer {SECRET}"} for got in echo_code.received
    )
    assert "hunter2" not in "".join(capsys.readouterr())
    files = [path for path in project.rglob("*") if path.is_file()]
    assert {"mlflow.db", "report.html", "trials.csv"} <= {path.name for path in files}
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
    assert "header: Bearer ${oc.env:TOKEN}" in Path("outputs/a/best.yaml").read_text()

    monkeypatch.delenv("TOKEN")
    for verb in ("resume", "evaluate"):
        assert main([verb, "a"]) == 2
        assert "TOKEN is not set" in capsys.readouterr().err
    assert main(["report", "a"]) == main(["sync", "a"]) == 0


def test_pickled_settings_carry_a_secret_to_a_process_that_lacks_the_variable(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    sent = pickle.dumps(settings_of("env.kwargs.key=${oc.env:TOKEN}"))
    monkeypatch.delenv("TOKEN")
    monkeypatch.setattr("reinforce.config.redaction._secrets", {})
    received = pickle.loads(sent)
    assert received.env.kwargs["key"] == SECRET
    assert received.flat["env.kwargs"] == {"key": "${oc.env:TOKEN}"}
    assert "hunter2" not in repr(received) + received.structure
    assert redact(f"{SECRET} {[SECRET]}") == '${oc.env:TOKEN} ["${oc.env:TOKEN}"]'


def test_an_error_does_not_show_a_secret(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    words = (ECHO, *QUICK, "workers=1", "env.kwargs={key:${oc.env:TOKEN},refuse:true}")
    with pytest.raises(InputError, match=r"No access with .*oc\.env:TOKEN") as raised:
        sweeps.train(*words)
    printed = command("train", *words).stderr
    assert "No access" in printed and "hunter2" not in printed + str(raised.value)


@pytest.mark.parametrize(
    ("written", "held", "shown"),
    [
        ("${oc.decode:${oc.env:TOKEN}}", "{user:bob,password:opensesame}", "opensesame"),
        ("${oc.env:TOKEN}", "open-sesame\r", "open-sesame"),
        ("${oc.env:TOKEN}", "open sesame/é", "open+sesame%2F%C3%A9"),
        ("${oc.env:TOKEN}", "open sesame/é", "open sesame/\\u00e9"),
        ("${oc.env:TOKEN}", "postgres://bob:hunter2hunter2@db/prices", "hunter2hunter2"),
        ("${oc.env:${oc.env:WHICH}}", "opensesame", "opensesame"),
        ("${oc.env:TOKEN,${lr}}", "opensesame", "opensesame"),
    ],
)
def test_a_secret_is_hidden_in_the_forms_that_code_gives_it(written, held, shown, monkeypatch):
    monkeypatch.setattr("reinforce.config.redaction._secrets", {})
    monkeypatch.setenv("TOKEN", held)
    monkeypatch.setenv("WHICH", "TOKEN")
    Path("mine.yaml").write_text(f"env.kwargs.key: {written}")
    assert shown not in repr(settings_of("mine.yaml").flat)
    assert redact(f"wrong password {shown}") == "wrong password ${oc.env:TOKEN}"


@pytest.mark.parametrize(
    "written", ["${oc.env:ENT,${lr}}", "${oc.decode:${oc.env:ENT,${lr}}}", "${oc.env:ABSENT,${oc.env:ENT,'${lr}'}}"]
)
@pytest.mark.parametrize(("variables", "entropy"), [({"ENT": "0.5"}, 0.5), ({}, 0.25)])
def test_a_variable_whose_default_is_a_key_is_read_once(written, variables, entropy, monkeypatch):
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    Path("mine.yaml").write_text(f"entropy: {written}")
    stored = make_plan("sweep", ["mine.yaml"]).to_data()
    monkeypatch.setenv("ENT", "0")
    assert Plan.from_data(stored).arms[0].settings({"lr": 0.25, "gamma": 0.9}).flat["entropy"] == entropy


def test_a_key_cannot_name_a_variable():
    with pytest.raises(InputError, match="name of a variable"):
        settings_of("env.kwargs.key=${oc.env:${env.id}}")
