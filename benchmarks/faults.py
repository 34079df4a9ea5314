"""Kills a real sweep at random moments, and checks that each resume gives the uninterrupted result.

usage: python -m benchmarks.faults [KILLS] [OVERRIDE ...]
"""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

import sweeps
from benchmarks.commands import empty_folder
from reinforce.config.cache import CACHE

SWEEP = [sys.executable, "-m", "sweeps", "sweep", "experiment=textbook", "name=victim"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
MLFLOW_RUNS = """
    SELECT name, status, (SELECT count(*) FROM metrics WHERE metrics.run_uuid = runs.run_uuid)
    FROM runs WHERE lifecycle_stage = 'active'
"""


def outcome():
    """All that a user can see of the sweep in the current folder: its results, Optuna's study, and MLflow's runs."""
    results = sweeps.load("victim")
    study = optuna.load_study(
        study_name="victim", storage=JournalStorage(JournalFileBackend(f"{results.folder}/optuna.journal"))
    )
    with closing(sqlite3.connect("mlflow.db")) as database:
        runs = sorted(database.execute(MLFLOW_RUNS))
        experiments = database.execute("SELECT name FROM experiments ORDER BY name").fetchall()
    assert runs and all(status != "RUNNING" for _, status, _ in runs)
    return {
        "trials": [(trial.key, trial.params, trial.scores) for trial in results.records],
        "verdict": json.dumps(results.verdict.to_data()),
        "optuna": [(trial.state.name, trial.params, trial.value) for trial in study.trials],
        "mlflow": (experiments, runs),
    }


def uninterrupted(command, env=None):
    """Its outcome, and how long it takes."""
    with empty_folder():
        began = time.perf_counter()
        subprocess.run(command, check=True, env=env, **QUIET)
        seconds = time.perf_counter() - began
        return outcome(), seconds


def killed_and_resumed(command, after_seconds, *, with_children, env=None):
    """The outcome, and how far the sweep had come."""
    with empty_folder() as folder:
        process = subprocess.Popen(command, start_new_session=True, env=env, **QUIET)
        time.sleep(after_seconds)
        (os.killpg if with_children else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
        marks = {
            "verdict written": "outputs/*/verdict.json",
            "training": "outputs/*/trials",
            "folder made": "outputs/*/manifest.json",
        }
        reached = next((name for name, pattern in marks.items() if any(folder.glob(pattern))), "starting")
        reached += ", with the database" if (folder / "mlflow.db").exists() else ", before the database"
        subprocess.run(
            command if reached.startswith("starting") else [*command[:3], "resume"], check=True, env=env, **QUIET
        )
        return outcome(), reached


def without_cached_database(cache):
    """An environment whose cache has the kernels, and in which MLflow's database must be built anew."""
    (cache / "kernels").symlink_to(CACHE / "kernels")
    return os.environ | {"REINFORCE_CACHE_DIR": str(cache)}


if __name__ == "__main__":
    kills, chance, phases, wrong = int(sys.argv[1]) if sys.argv[1:] else 100, random.Random(0), Counter(), 0
    command = [*SWEEP, *sys.argv[2:]]
    uninterrupted(command)  # warms the cache
    expected, warm_seconds = uninterrupted(command)
    with empty_folder() as cache:
        _, cold_seconds = uninterrupted(command, without_cached_database(cache))
    for kill in range(kills):
        with empty_folder() as cache:
            env, seconds = (without_cached_database(cache), cold_seconds) if kill % 4 == 0 else (None, warm_seconds)
            moment = chance.uniform(0, seconds)
            got, reached = killed_and_resumed(command, moment, with_children=chance.random() < 0.5, env=env)
        phases[reached] += 1
        if got != expected:
            wrong, changed = wrong + 1, [key for key in got if got[key] != expected[key]]
            print(
                f"Kill {kill} at {moment:.2f} s ({reached}) changed {changed}",
                flush=True,
            )
    print(f"{kills - wrong} of {kills} resumes equal the uninterrupted sweep. Killed while: {dict(phases)}")
    sys.exit(wrong > 0)
