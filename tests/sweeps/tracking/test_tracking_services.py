"""Against a real tracking server and a real PostgreSQL."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

import pytest
import sqlalchemy
from mlflow_support import (
    GATED_SWEEP,
    MlflowServer,
    assert_mirrored,
    client,
    experiment_names,
    make_old_database,
    postgres,
    runs,
    wait_for,
)
from running import SMALL_SWEEP, command, start_command, train

from sweeps.store.folder import Store

pytestmark = pytest.mark.services

LOAD_MODEL = "import sys, mlflow, numpy; print(len(mlflow.pyfunc.load_model(sys.argv[1]).predict(numpy.zeros((3, 4)))))"


@pytest.fixture
def server(project, monkeypatch):
    server = MlflowServer(project / "server")
    server.start()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri.replace("//", "//ann:hunter2@"))
    yield server
    server.kill()


def assert_kept_secret(secret, texts):
    assert not any(secret in text for text in texts)
    assert not any(secret.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def assert_model_loads(experiment):
    uri = runs(experiment, "report")[0].data.tags["model_uri"]
    assert subprocess.check_output([sys.executable, "-c", LOAD_MODEL, uri], text=True).split()[-1] == "3"


def test_a_sweep_reaches_a_server_with_its_report_and_model(server):
    swept, ui = command("sweep", *SMALL_SWEEP, "workers=1", "name=s", "--json"), command("ui")
    links = json.loads(swept.stdout)["links"]
    assert all(links[name].startswith(f"{server.uri}/#/") for name in ("Charts", "Table", "Report"))
    assert ui.returncode == 0 and links["Charts"] in ui.stdout
    assert_mirrored(Store("outputs/s"))
    assert "report.html" in {file.path for file in client().list_artifacts(runs("s", "report")[0].info.run_id)}
    assert_model_loads("s")
    assert_kept_secret("hunter2", [swept.stdout, swept.stderr, ui.stdout, ui.stderr])
    assert not Path("mlflow.db").exists()


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_a_server_that_fails_midway_leaves_a_gap_that_sync_fills(server, fate):
    process = start_command("sweep", *GATED_SWEEP)
    try:
        wait_for(lambda: runs("s"))
        server.send(fate)
    finally:
        Path("open").touch()
    _, err = process.communicate(timeout=120)
    assert process.returncode == 0 and "reinforce sync s" in err
    server.kill()
    server.start()
    assert runs("s") and sum(run.info.status == "FINISHED" for run in runs("s")) <= 6
    for _ in range(2):
        assert command("sync", "s").returncode == 0
        assert_mirrored(Store("outputs/s"))


def test_a_server_that_answers_every_request_slowly_is_left_behind(server):
    process = start_command("sweep", *GATED_SWEEP)
    wait_for(lambda: runs("s"))
    Path("open").touch()
    while process.poll() is None:
        for number, seconds in ((signal.SIGSTOP, 0.6), (signal.SIGCONT, 0.02)):
            server.send(number)
            time.sleep(seconds)
    _, err = process.communicate()
    assert process.returncode == 0 and "reinforce sync s" in err
    assert command("sync", "s").returncode == 0
    assert_mirrored(Store("outputs/s"))


def test_commands_share_a_new_postgresql_database(monkeypatch):
    password = "hunter2@/%"
    with postgres("ann", password) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql://ann:{quote(password, '')}@127.0.0.1:{port}/postgres")
        processes = [start_command("sweep", *SMALL_SWEEP, "workers=1", f"name={name}") for name in "ab"]
        texts = [text for process in processes for text in process.communicate(timeout=300)]
        assert not any("Cannot" in text for text in texts)
        assert command("sync").returncode == 0
        assert experiment_names() == ["a", "b"]
        for name in "ab":
            assert_mirrored(Store.find(name))

        refused = command("sync", env={"MLFLOW_TRACKING_URI": f"postgresql://ann:hunter2x@127.0.0.1:{port}/postgres"})
        assert refused.returncode == 1 and "password authentication failed" in refused.stderr
    assert_kept_secret("hunter2", [*texts, refused.stderr])


def test_the_postgresql_database_of_an_older_mlflow_is_left_alone():
    train("episodes=5")
    with postgres("ann", "hunter2") as port:
        uri = f"postgresql+psycopg2://ann:hunter2@127.0.0.1:{port}/postgres"
        make_old_database(uri)
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
        tables = sqlalchemy.inspect(engine).get_table_names()
        refused = command("sync", env={"MLFLOW_TRACKING_URI": uri})
        assert sqlalchemy.inspect(engine).get_table_names() == tables
    assert refused.returncode == 1 and "older MLflow" in refused.stderr and "hunter2" not in refused.stderr
