"""`-m hydra/sweeper=reinforce`, on apps that know nothing of it."""

import subprocess
import sys
from pathlib import Path

import pytest
from running import answer, command

import sweeps

APP = """
import hydra

@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(config):
    assert config.label == "a, b " + config.model.name
    return {returned}

main()
"""
SCORE = "config.sign * (config.run.seed % 7 / 1e3 - (config.x - 0.3) ** 2 - abs(config.model.depth - 2))"
QUICK = [f"hydra.sweeper.{word}" for word in ("seeds=1", "finalists=0", "confirm_seeds=2", "track=false", "name=a")]


def multirun(*words, returned=SCORE):
    Path("conf/model").mkdir(parents=True, exist_ok=True)
    Path("app.py").write_text(APP.format(returned=returned))
    Path("conf/config.yaml").write_text("defaults: [model: small, _self_]\nrun: {seed: 0}\nx: 0\nsign: 1\nlabel: ''")
    for name, depth in (("small", 1), ("deep", 2)):
        Path(f"conf/model/{name}.yaml").write_text(f"name: {name}\ndepth: {depth}")
    given = ("hydra/sweeper=reinforce", "hydra.sweeper.seed_key=run.seed", 'label="a, b ${model.name}"', *QUICK)
    return subprocess.run([sys.executable, "app.py", "-m", *given, *words], capture_output=True, text=True)


@pytest.mark.parametrize(("sign", "direction"), [(1, "maximize"), (-1, "minimize")])
def test_it_finds_a_known_optimum_among_groups_and_values(sign, direction):
    done = multirun("model=small,deep", "x=0,0.3", f"sign={sign}", f"hydra.sweeper.direction={direction}")
    assert done.returncode == 0, done.stderr
    results = sweeps.load("a")
    assert results.best["params"] == {"params.model": "deep", "params.x": 0.3}
    assert results.records[-1].scores == pytest.approx([sign * (seed % 7) / 1e3 for seed in results.records[-1].seeds])
    assert (results.best_run_folder / ".hydra/config.yaml").is_file()


def test_it_resumes_like_any_sweep_unless_a_config_has_changed():
    assert multirun("x=interval(0,1)", "hydra.sweeper.n_trials=2").returncode == 0
    whole = answer(sweeps.load("a"))
    for name in ("verdict.json", "trials/search-00001.npz"):
        Path("outputs/a", name).unlink()
    assert command("resume", "a").returncode == 0 and answer(sweeps.load("a")) == whole
    Path("conf/model/small.yaml").write_text("name: small\ndepth: 5")
    assert "has changed: conf/model/small.yaml" in command("resume", "a").stderr


def test_what_the_app_reads_from_a_variable_is_kept_out_of_its_logs(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2hunter2")
    logged = "__import__('logging').warning(config.token) or config.run.seed"
    assert multirun("x=0,1", "+token=${oc.env:TOKEN}", returned=logged).returncode == 0
    assert "${oc.env:TOKEN}" in (sweeps.load("a").best_run_folder / "app.log").read_text()
    assert not [path for path in project.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_an_app_with_no_score_or_no_seed_is_told_so():
    assert "The app returned None" in multirun("x=0,1", returned="None").stderr
    assert "has no key sed" in multirun("x=0,1", "hydra.sweeper.seed_key=sed").stderr


def test_other_hydra_programs_load_nothing_of_ours():
    script = "import sys; from hydra.core.plugins import Plugins; Plugins.instance(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "hydra_plugins.reinforce_sweeper" in loaded and not {"reinforce", "sweeps", "numpy"} & set(loaded)
