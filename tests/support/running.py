"""Short ways to run the product from a test."""

import os
import subprocess
import sys
import time
from pathlib import Path

import sweeps
from reinforce.config.settings import Settings
from reinforce.training.trainer import Run, Trainer
from sweeps.execution import local
from sweeps.execution.progress import Progress

TESTS = Path(__file__).parents[1]
NO_VIEWS = ("track=false", "report=false")
SMALL_SWEEP = (
    "episodes=20",
    "sweep.trials=12",
    "sweep.first_wave=6",
    "sweep.wave=3",
    "sweep.seeds=2",
    "sweep.finalists=3",
    "sweep.race_seeds=2",
    "sweep.confirm_seeds=4",
    "sweep.explain_runs=0",
)


def train(*overrides):
    return sweeps.train(*NO_VIEWS, "workers=1", *overrides)


def sweep(*overrides):
    return sweeps.sweep(*NO_VIEWS, "workers=1", *overrides)


def population(flat, seeds):
    """A trainer and its starting state, with no Hydra and no store."""
    settings = Settings.of(flat)
    trainer = Trainer(settings)
    return trainer, trainer.start([Run(settings, seed) for seed in seeds])


def start_command(*arguments, env=None, **options):
    """The real command in its own process, which can import the modules in tests/support/."""
    environment = os.environ | {"PYTHONPATH": str(TESTS / "support")} | (env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "sweeps", *arguments], env=environment, **pipes | options)


def command(*arguments, **options):
    process = start_command(*arguments, **options)
    out, err = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def answer(results):
    """Everything that must be the same however a command was interrupted, extended or spread out."""
    trials = [
        (trial.key, trial.params, trial.state, trial.seeds, trial.scores, trial.steps) for trial in results.records
    ]
    return trials, results.verdict


def wait_until(condition, process=None):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline and (process is None or process.poll() is None)
        time.sleep(0.01)


def interrupt_after(slices, monkeypatch):
    """Slices of one update each, and Ctrl-C after that many."""
    left = iter(range(slices - 1, -1, -1))

    def advance(self, runs, seconds):
        if next(left, None) == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(local, "REPORT_SECONDS", 0)
    monkeypatch.setattr(Progress, "advance", advance)
