import os

import pytest

# Before anything imports MLflow, which happens while pytest collects.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ["SDL_VIDEODRIVER"] = "dummy"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Each test runs in an empty project folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
