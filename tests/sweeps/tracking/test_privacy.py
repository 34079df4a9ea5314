import os

from running import SMALL_SWEEP, command

WATCH = """
import os, sys

def note(text):
    with open(os.environ["WATCH_LOG"], "a") as log:
        print(text, file=log)

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        note(f"{event} {arguments}")
        raise OSError("refused by the test")
    if event == "import" and arguments[0] == "mlflow":
        note("saw mlflow")

sys.addaudithook(watch)
"""


def test_a_default_sweep_opens_no_network_connection(project, monkeypatch):
    (project / "sitecustomize.py").write_text(WATCH)
    for name in list(os.environ):  # MLflow keeps quiet under these, which would hide a missing opt-out
        if name in ("CI", "PYTEST_CURRENT_TEST", "GITHUB_ACTIONS", "DO_NOT_TRACK") or name.startswith("MLFLOW_"):
            monkeypatch.delenv(name)
    done = command("sweep", *SMALL_SWEEP, env={"PYTHONPATH": str(project), "WATCH_LOG": str(project / "log")})
    assert done.returncode == 0, done.stderr
    assert (project / "mlflow.db").exists()
    assert set((project / "log").read_text().splitlines()) == {"saw mlflow"}
