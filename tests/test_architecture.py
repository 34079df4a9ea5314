"""Who may import what."""

import ast
import json
import subprocess
import sys
import tomllib

import pytest
from running import TESTS

ROOT = TESTS.parent
ALLOWED_IN = {
    "mlflow": ("sweeps/tracking/",),
    "optuna": ("sweeps/search/",),
    "hydra": ("sweeps/config/",),
    "distributed": ("sweeps/execution/cluster.py", "sweeps/execution/hosts.py"),
    "sweeps": ("sweeps/",),
}
# From the bottom up. Each part imports only those before it.
ORDER = [
    *(f"reinforce.{part}" for part in ("errors", "generators", "config", "compiled", "arrays", "files")),
    *(f"reinforce.{part}" for part in ("state", "isolation", "envs")),
    *(f"reinforce.{part}" for part in ("sources", "policies", "rollouts", "learning", "algorithms", "training")),
    "reinforce.export",
    *(f"sweeps.{part}" for part in ("store", "config", "execution", "trainers", "evaluators", "search")),
    *(f"sweeps.{part}" for part in ("analysis", "explanation", "results", "listing")),
    *(f"sweeps.{part}" for part in ("tracking", "report", "driver", "api", "cli")),
]
SOURCES = [*ROOT.glob("reinforce/**/*.py"), *ROOT.glob("sweeps/**/*.py")]
ENGINE = tuple(f"reinforce.{part}" for part in ("envs", "policies", "rollouts", "learning", "algorithms", "training"))


def imports(path):
    """Those inside functions and under TYPE_CHECKING count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(module):
    return ".".join(module.split(".")[:2])


@pytest.mark.parametrize("library", ALLOWED_IN)
def test_each_library_stays_in_its_place(library):
    users = [path for path in SOURCES if library in {name.partition(".")[0] for name in imports(path)}]
    assert users and all(path.relative_to(ROOT).as_posix().startswith(ALLOWED_IN[library]) for path in users), users


def test_each_folder_imports_only_those_under_it():
    upward = []
    for path in SOURCES:
        own = part_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
        if own.endswith("__"):  # the packages' own __init__ and __main__ stand above all
            continue
        ours = {part_of(name) for name in imports(path) if name.startswith(("reinforce.", "sweeps."))}
        upward += [f"{path.relative_to(ROOT)} imports {part}" for part in ours if ORDER.index(part) > ORDER.index(own)]
    assert not upward


def test_every_folder_is_in_the_wheel():
    packaged = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES} == set(packaged) - {
        "reinforce.conf",
        "hydra_plugins",
    }


def test_deciding_needs_nothing_of_the_engine():
    script = "import sys, sweeps.driver.judging; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "sweeps.search.stages" in loaded and "sweeps.analysis.verdict" in loaded
    assert not [name for name in loaded if name.startswith((*ENGINE, "gymnasium", "numba", "torch"))]


def test_deciding_knows_no_key_by_its_name():
    for path in (*ROOT.glob("sweeps/search/*.py"), *ROOT.glob("sweeps/analysis/*.py")):
        constants = {node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)}
        assert not constants & {"gamma", "lr", "ddpg"}, path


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
