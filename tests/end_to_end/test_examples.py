"""The files in examples/, on small budgets."""

import subprocess
import sys

from running import TESTS, sweep, train

import sweeps

EXAMPLES = TESTS.parent / "examples"


def test_sac_gives_a_curve_and_saves_its_model():
    results = train(f"trainer={EXAMPLES}/sac.py:train", "params.steps=110", "params.width=8")
    assert results.curves.steps.tolist() == list(range(11, 111, 11)) and -2000 < results.best["score"] < 0
    assert (results.best_run_folder / "model.zip").is_file()


def test_the_bandit_does_better_with_a_little_exploration_than_with_nothing_else():
    script = f"script={sys.executable} {EXAMPLES}/bandit.py --seed {{seed}} --epsilon {{epsilon}}"
    results = sweep(script, "params.epsilon=0.1,1", "sweep.finalists=0", "sweep.confirm_seeds=2")
    assert results.best["params"] == {"params.epsilon": 0.1}


def test_the_hydra_app_prefers_the_middle_rate():
    options = ("direction=minimize", "seeds=1", "finalists=0", "confirm_seeds=0", "track=false")
    words = ["hydra/sweeper=reinforce", "optimizer.lr=0.001,0.03,0.9", *(f"hydra.sweeper.{each}" for each in options)]
    subprocess.run([sys.executable, EXAMPLES / "hydra_app/app.py", "-m", *words], check=True)
    assert sweeps.load().best["params"] == {"params.optimizer.lr": 0.03}


def test_the_study_compares_three_methods_on_three_environments(project):
    (project / "examples").symlink_to(EXAMPLES)
    sizes = ("episodes=8", "sweep.runs=6", "sweep.confirm_seeds=2")
    study = sweep("examples/study/study.yaml", *sizes).to_json()["study"]
    assert {method["name"] for method in study["methods"]} == {"no_baseline", "value_baseline", "grpo"}
    assert [scale["reference"] for scale in study["scales"].values()] == [195, -100, -150]
