import os
import sys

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


@pytest.fixture
def own_project(project, monkeypatch):
    """The project of `own_code`. Calling it forgets the project's modules."""
    import own_code

    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # Python misses an edit of the same size and second
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    own_code.write(own_code.FILES)
    yield lambda: own_code.forget(project)
    own_code.forget(project)
