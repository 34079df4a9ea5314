"""Who may import what."""

import ast
import json
import subprocess
import sys

import pytest
from running import TESTS

ROOT = TESTS.parent
ALLOWED_IN = {
    "mlflow": ("sweeps/tracking/",),
    "optuna": ("sweeps/search/",),
    "hydra": ("sweeps/config/",),
    "distributed": ("sweeps/execution/cluster.py",),
    "sweeps": ("sweeps/",),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("library", ALLOWED_IN)
def test_each_library_stays_in_its_place(library):
    sources = [*ROOT.glob("reinforce/**/*.py"), *ROOT.glob("sweeps/**/*.py")]
    users = [path.relative_to(ROOT).as_posix() for path in sources if library in imports(path)]
    assert users and all(user.startswith(ALLOWED_IN[library]) for user in users), users


def loaded_by(*commands):
    script = f"import sys, json, sweeps.cli\nfor c in {commands}: sweeps.cli.main(c)\nprint(json.dumps([*sys.modules]))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(json.loads(done.stdout.splitlines()[-1]))


def test_help_and_bad_input_import_nothing_heavy():
    loaded = loaded_by(["--help"], ["sweep", "--help"], ["sweep", "--cfg", "job"], ["train", "gama=1"])
    assert "hydra" in loaded and not loaded & {"torch", "numba", "mlflow", "optuna", "pandas"}


def test_the_driver_loads_neither_torch_nor_mlflow():
    loaded = loaded_by(["train", "episodes=2"])
    assert "numba" in loaded and not loaded & {"torch", "mlflow"}
