"""What a result was computed with. Replay is exact while `numerics` stays the same."""

import platform
import subprocess
from importlib.metadata import version

from llvmlite.binding import get_host_cpu_name

_NUMERICAL = ("reinforce", "numpy", "numba", "gymnasium", "torch")
_OTHERS = ("optuna", "hydra-core", "mlflow", "pandas")


def numerics() -> dict[str, str]:
    return {name: version(name) for name in _NUMERICAL} | {"cpu": get_host_cpu_name()}


def versions() -> dict[str, str]:
    return numerics() | {name: version(name) for name in _OTHERS} | {"python": platform.python_version()}


def differences(before: dict[str, str], now: dict[str, str]) -> str:
    return ", ".join(
        f"{name} {before[name]} and {now[name]}" for name in now if before.get(name, now[name]) != now[name]
    )


def git_commit() -> str | None:
    """Of the current folder, marked when tracked files have changed."""
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
