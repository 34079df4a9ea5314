"""Reads MLflow back, and starts the servers that tests write to. All of them listen on 127.0.0.1."""

import contextlib
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import alembic.command
import sqlalchemy
from mlflow import MlflowClient
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels import initial_models
from running import SMALL_SWEEP

from sweeps.store.folder import Store
from sweeps.tracking import database, experiments, mirror, notes
from sweeps.tracking.address import Address
from sweeps.tracking.ui import is_ready

# Stops after its first six trials, until the file `open` exists.
GATED_SWEEP = (*SMALL_SWEEP, "env=gated_env:Gated-v0", "name=s", "workers=1", "report=false")
TINY_SWEEP = (
    "gamma=0.5,0.9",
    "lr=0.00005",
    "episodes=20",
    "sweep.race_seeds=2",
    "sweep.confirm_seeds=2",
    "sweep.explain_runs=0",
)


def client(uri=None):
    return MlflowClient(uri or Address.current().uri)


def experiment_names(uri=None):
    return sorted(experiment.name for experiment in client(uri).search_experiments() if experiment.name != "Default")


def runs(experiment, kind=None, uri=None):
    found = client(uri).get_experiment_by_name(experiment)
    if found is None:
        return []
    return client(uri).search_runs([found.experiment_id], f"tags.kind = '{kind}'" if kind else "")


def write(store, wrap=lambda real: real):
    """Runs the mirror in this process, which spares an import of MLflow."""
    address = Address.current()
    with database.connected(address) as real:
        wrapped = wrap(real)
        experiment = experiments.find_or_create(wrapped, store, database.artifact_location(address))
        view = mirror.Mirror(wrapped, store, experiment)
        list(view.survey())
        list(view.conclude())
    return view.links


def written(results):
    store = Store(results.folder)
    write(store)
    return store


def curve(run, name="return"):
    return sorted(client().get_metric_history(run.info.run_id, f"curve/{name}"), key=lambda point: point.step)


def banner(name):
    return client().get_experiment_by_name(name).tags[notes.DESCRIPTION]


def dump():
    connection = sqlite3.connect("mlflow.db")
    try:
        return list(connection.iterdump())
    finally:
        connection.close()


def assert_mirrored(store, experiment=None, uri=None):
    """MLflow has each trial of this finished sweep exactly once, with its scores and its whole curve, and no other."""
    found = [run for run in runs(experiment or store.name, uri=uri) if run.data.tags["kind"] != "superseded"]
    trials = {trial.label: trial for trial in store.trials() if trial.stage in ("search", "confirm")}
    assert sorted(run.info.run_name for run in found) == sorted([*trials, "REPORT"])
    assert {run.info.status for run in found} <= {"FINISHED", "KILLED"}
    later = {(t.number, t.stage): t.score for t in store.trials() if t.stage != "search" and not t.explains}
    shown = {}
    for run in found:
        if trial := trials.get(run.info.run_name):
            assert run.data.metrics.get("score") == (trial.score and float(f"{trial.score:.6g}"))
            steps = [point.step for point in client(uri).get_metric_history(run.info.run_id, "curve/return")]
            assert len(set(steps)) == len(steps) > 0
            stages = [tag for tag in run.data.tags if tag.startswith(("race", "confirm"))]
            shown |= {(trial.number, stage): float(run.data.tags[stage]) for stage in stages}
    assert shown == {key: float(f"{score:.6g}") for key, score in later.items()}
    winners = [int(run.data.tags["trial"]) for run in found if run.data.tags.get("mlflow.runColor") == "#e0282e"]
    assert winners == [store.verdict().best.trial]


def make_old_database(uri):
    """With one experiment, and the tables of MLflow 3.1: MLflow's own migrations are run up to that version."""
    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    initial_models.Base.metadata.create_all(engine)
    config = _get_alembic_config(uri)
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        alembic.command.upgrade(config, "bda7b8c39065")
        row = "0, 'Default', 'mlruns/0', 'active'"
        connection.exec_driver_sql(
            f"INSERT INTO experiments (experiment_id, name, artifact_location, lifecycle_stage) VALUES ({row})"
        )


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def closed_port():
    """Ours, so that nothing else can take it, but not listening."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


class MlflowServer:
    """A real `mlflow server` that keeps its database and artifacts in a folder of its own."""

    def __init__(self, folder, *options, **variables):
        self.folder, self.port, self.options, self.variables = folder, free_port(), options, variables
        self.uri = f"http://127.0.0.1:{self.port}"
        folder.mkdir(exist_ok=True)

    def start(self):
        options = ["--host", "127.0.0.1", "--port", str(self.port), "--workers", "1", *self.options]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *options, "--backend-store-uri", "sqlite:///server.db"],
            cwd=self.folder,
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": ""} | self.variables,  # no Docker
            start_new_session=True,
        )
        wait_for(lambda: is_ready(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None

    def send(self, number):
        os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.poll() is None:
            self.send(signal.SIGKILL)
            self.process.wait()
            wait_for(lambda: not is_ready(self.port))


@contextlib.contextmanager
def postgres(user, password):
    """A new cluster from Debian's package, with an empty database `postgres`. Yields its port."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
    owner = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        Path(folder, "password").write_text(password)
        for path in (folder, Path(folder, "password")) if owner else ():
            shutil.chown(path, **owner)
        create = [programs / "initdb", "-D", "data", "-U", user, "--pwfile=password", "-A", "scram-sha-256"]
        subprocess.run([*create, "-E", "UTF8", "--no-locale", "--no-sync"], cwd=folder, check=True, **owner)
        port = free_port()
        where = ["-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([programs / "postgres", "-D", "data", *where, "-k", "", "-F"], cwd=folder, **owner) as pg:
            try:
                wait_for(lambda: subprocess.run([programs / "pg_isready", "-q", *where, "-U", user]).returncode == 0)
                yield port
            finally:
                pg.send_signal(signal.SIGQUIT)
