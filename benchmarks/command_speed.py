"""Whole commands, from start to exit, on all cores."""

import sys
from functools import partial

from benchmarks.commands import REINFORCE, empty_folder, fresh_seconds, peer, seconds
from benchmarks.timing import Row, alternate

SWEEP = (REINFORCE, "sweep", "experiment=textbook")
IN_PYTHON = (sys.executable, "-c", "import sweeps; sweeps.sweep('experiment=textbook')")


def first_sweep():
    with empty_folder() as folder:
        return seconds(*SWEEP, env={"REINFORCE_CACHE_DIR": str(folder / "cache")})


def rows():
    fresh_seconds(*SWEEP)  # warms the cache
    ours, jax = alternate(partial(fresh_seconds, *SWEEP), partial(fresh_seconds, *peer("jax_vmap.py", 320, "mixed")))
    yield Row("The whole sweep, with MLflow and report", ours, jax, "JAX, 320 mixed runs", 2, "s")
    yield Row("The same", ours, fresh_seconds(*peer("glue_sweep.py")), "Optuna, torch and MLflow glued", 40, "s")
    yield Row("The same with an empty cache", first_sweep(), ours + 15, "warm, plus 15 s", 1, "s")

    quick = {"`--help`": ["--help"], "`--cfg job`": ["sweep", "--cfg", "job"], "A misspelt key": ["sweep", "gama=1"]}
    commands = [(REINFORCE, *arguments) for arguments in quick.values()] + [(sys.executable, "-c", "import torch")]
    *times, import_torch = alternate(*(partial(fresh_seconds, *command) for command in commands))
    for name, time in zip(quick, times, strict=True):
        yield Row(name, time, import_torch, "`import torch`", 1, "s")

    with empty_folder():
        yield Row("The whole sweep through the Python API", seconds(*IN_PYTHON), ours, "the sweep", None, "s")
        yield Row("The whole `reinforce train`", seconds(REINFORCE, "train"), ours, "the sweep", None, "s")
        seconds(*SWEEP, "name=stored")
        for command in ("report", "resume", "sync", "evaluate"):
            yield Row(f"`{command}` of that sweep", seconds(REINFORCE, command, "stored"), ours, "the sweep", None, "s")
