"""Side-by-side timing."""

import contextlib
import os
import statistics
import time
from typing import NamedTuple

from threadpoolctl import threadpool_limits


class Row(NamedTuple):
    """One line of `make bench`. A module of timings has `rows()`, which yields these."""

    measure: str
    ours: float
    peer: float
    peer_name: str
    target: float | None = None  # the least ratio that is wanted
    unit: str = "steps/s"  # or "s", where less is better

    @property
    def ratio(self):
        return self.peer / self.ours if self.unit == "s" else self.ours / self.peer


def alternate(*measurements, repeats=3):
    """The median of each measurement, taken in turns so that a change in the machine's load hits all alike."""
    rounds = [[measure() for measure in measurements] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def rate(train):
    """Steps a second of a function that returns how many steps it made."""
    began = time.perf_counter()
    steps = train()
    return steps / (time.perf_counter() - began)


@contextlib.contextmanager
def one_core():
    """Pins this process, and those that it starts."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, allowed)


def print_rows(rows):
    print("| Measure | reinforce | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for row in rows:
        ours, peer = (f"{value:.2f} s" if row.unit == "s" else f"{value:,.0f}" for value in (row.ours, row.peer))
        target = "" if row.target is None else f"{row.target:g}x{'' if row.ratio >= row.target else ', missed'}"
        print(f"| {row.measure} | {ours} | {peer} ({row.peer_name}) | {row.ratio:.3g}x | {target} |", flush=True)
