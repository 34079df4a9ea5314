"""What a sweep adds to a user's function: whole commands with `sweep=random track=false report=false`."""

import subprocess
import time

from benchmarks.commands import NO_VIEWS, REINFORCE, ROOT, empty_folder
from benchmarks.timing import Row

ALLOWANCE = 0.005  # seconds a run
SEARCH = ("params.x=interval(0,1)", "sweep=random", "sweep.finalists=0", "sweep.confirm_seeds=0", *NO_VIEWS)


def sweep_seconds(function, *overrides):
    command = [REINFORCE, "sweep", f"trainer={ROOT}/benchmarks/own_trainers.py:{function}", *SEARCH, *overrides]
    with empty_folder():
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began


def rows():
    for runs in (1000, 10_000):
        for seeds in (1, 4):
            seconds = sweep_seconds("instant", f"sweep.trials={runs // seeds}", f"sweep.seeds={seeds}")
            yield Row(f"{runs:,} instant runs, {seeds} a trial", seconds, runs * ALLOWANCE, "5 ms a run", 1, "s")
    two, one = (sweep_seconds("busy_for_a_second", "sweep.trials=20", "sweep.seeds=2", f"workers={n}") for n in (2, 1))
    yield Row("40 runs of a second, two workers", two, one, "one worker", 1.8, "s")
