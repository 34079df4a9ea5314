"""What tracking costs a long command, and the commands that read many results."""

import contextlib
import shutil
import subprocess
import time
import uuid
from dataclasses import replace
from functools import partial

import psutil

from benchmarks.commands import REINFORCE, cpu_seconds_of_children, empty_folder, seconds
from benchmarks.timing import Row, alternate
from sweeps.store.folder import OUTPUTS, Store

LONG = (REINFORCE, "train", "env=cartpole500", "steps=200M", "seeds=4", "report=false")
SWEEPS, TRAININGS = 50, 150


def long_command(*words):
    """Its seconds on the clock, the CPU seconds of all its processes, and those of the one that writes MLflow."""
    with empty_folder():
        began, cpu_before, writing = time.perf_counter(), cpu_seconds_of_children(), 0
        process = psutil.Popen((*LONG, *words), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        follower = None
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                if follower:
                    writing = sum(follower.cpu_times()[:4])
                elif time.perf_counter() < began + 5:  # it starts first, and looking costs time
                    follower = next((c for c in process.children() if "sweeps.tracking.follower" in c.cmdline()), None)
            time.sleep(0.05)
        if process.returncode:
            raise RuntimeError(f"{LONG} exited with {process.returncode}")
        return time.perf_counter() - began, cpu_seconds_of_children() - cpu_before, writing


def many_results():
    """Copies of a default sweep and a default training, each with an id of its own."""
    for kind, count in (("sweep", SWEEPS), ("train", TRAININGS)):
        seconds(REINFORCE, kind, f"name={kind}", "track=false", "report=false", "tags.paper=fig3")
        for number in range(1, count):
            copy = Store(shutil.copytree(OUTPUTS / kind, OUTPUTS / f"{kind}-{number}"))
            copy.save_manifest(replace(copy.manifest(), id=uuid.uuid4().hex))


def rows():
    (wall, cpu, writing), (untracked_wall, untracked_cpu, _) = long_command(), long_command("track=false")
    yield Row("A long training, from start to exit", wall, untracked_wall, "`track=false`", 0.97, "s")
    yield Row("Its CPU time, in all processes", cpu, untracked_cpu, "`track=false`", 0.97, "s")
    yield Row("The same", cpu, cpu - writing, "without the process that writes MLflow", 0.97, "s")
    with empty_folder():
        many_results()
        seconds(REINFORCE, "sync")
        for words, limit in (("list", 1), ("list env=cartpole gamma=0.9,0.99", 1), ("sync", 5)):
            (taken,) = alternate(partial(seconds, REINFORCE, *words.split()))
            yield Row(f"`{words}` with {SWEEPS + TRAININGS} results", taken, limit, "the limit", 1, "s")
