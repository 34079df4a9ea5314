"""A team's server: several users, rate limits, an older version, and serving a registered model."""

import contextlib
import http.server
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import mlflow
import numpy as np
import pytest
import requests
from mlflow_support import TINY_SWEEP, MlflowServer, assert_mirrored, experiment_names, free_port, runs, wait_for
from running import TESTS, command, sweep, train

pytestmark = pytest.mark.services

MLFLOW_2 = TESTS.parent / ".venv" / "mlflow-2"  # `make test-services` installs it


@contextlib.contextmanager
def serving(monkeypatch, *options, **variables):
    server = MlflowServer(Path("server").absolute(), *options, **variables)
    try:
        server.start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
        yield server
    finally:
        server.kill()


def test_a_second_user_logs_beside_the_first(monkeypatch):
    password = "a long enough password"
    secrets = {"MLFLOW_FLASK_SERVER_SECRET_KEY": "for this test", "MLFLOW_AUTH_ADMIN_PASSWORD": password}
    with serving(monkeypatch, "--app-name", "basic-auth", **secrets) as server:
        for user in ("first", "second"):
            account = {"username": user, "password": password}
            url = f"{server.uri}/api/2.0/mlflow/users/create"
            requests.post(url, json=account, auth=("admin", password)).raise_for_status()
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)
        for name, user in (("a", "first"), ("b", "second"), ("c", "second")):
            train("episodes=5", f"name={name}")
            synced = command("sync", name, env={"MLFLOW_TRACKING_USERNAME": user, "LOGNAME": user})
            assert synced.returncode == 0, synced.stderr
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        found = {name: sorted(run.info.run_name for run in runs(name)) for name in experiment_names()}
    assert found == {"CartPole-v1 runs": ["a"], "CartPole-v1 runs (second)": ["b", "c"]}


def test_requests_that_a_rate_limit_turns_away_are_sent_again(monkeypatch):
    store, count = sweep(*TINY_SWEEP, "name=s").store, itertools.count()

    class Limiter(http.server.BaseHTTPRequestHandler):
        """Passes on two requests in three."""

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = 429, b"slow down"
            if next(count) % 3:
                kind = {"Content-Type": self.headers.get("Content-Type")}
                reply = requests.request(self.command, server.uri + self.path, data=body, headers=kind)
                status, content = reply.status_code, reply.content
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    with serving(monkeypatch) as server, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Limiter) as limiter:
        threading.Thread(target=limiter.serve_forever, daemon=True).start()
        synced = command("sync", env={"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{limiter.server_port}"})
        limiter.shutdown()
        assert synced.returncode == 0, synced.stderr
        assert_mirrored(store)


def test_a_server_of_version_2_gets_the_runs_and_no_model(monkeypatch):
    store = sweep(*TINY_SWEEP, "name=s").store
    assert MLFLOW_2.is_dir()
    with serving(monkeypatch, PYTHONPATH=str(MLFLOW_2)) as server:
        assert requests.get(f"{server.uri}/version").text.startswith("2.")
        for _ in range(2):
            synced = command("sync")
            assert synced.returncode == 0 and "needs version 3" in synced.stderr and "<" not in synced.stderr
        assert_mirrored(store)


def test_a_registered_model_is_served(monkeypatch):
    results, port = train("episodes=30"), free_port()
    assert command("sync").returncode == 0
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('mlflow.db').absolute()}")
    uri = runs("CartPole-v1 runs")[0].data.tags["model_uri"]
    subprocess.run([sys.executable, "-c", f"import mlflow; mlflow.register_model({uri!r}, 'pole')"], check=True)
    # The default manager reads the same entries of MLmodel, and then installs a Python of its own.
    flavor = mlflow.models.get_model_info("models:/pole/1").flavors["python_function"]
    assert flavor["env"] == {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
    serve = ["models", "serve", "-m", "models:/pole/1", "-h", "127.0.0.1", "-p", str(port), "--env-manager", "local"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    process = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *serve], env=os.environ | {"PATH": path}, start_new_session=True
    )
    rows = np.random.default_rng(0).normal(size=(20, 4))

    def ask():
        assert process.poll() is None
        with contextlib.suppress(requests.ConnectionError):
            return requests.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": rows.tolist()}).text

    try:
        reply = json.loads(wait_for(ask))
    finally:
        os.killpg(process.pid, signal.SIGKILL)
    assert reply["predictions"] == [results.policy().act(row, greedy=True) for row in rows]
