"""How a child process shows its parent whose code it is in, and that it gets on. A write costs some nanoseconds."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

OURS = -1  # no user's code is running, so taking long is no hang
ANY_RUN = -2  # a user's code is running, for no one run in particular
SEED, BEATS = range(2)
BYTES = 16

# Two int64: the seed of the run whose code is running, and a count that rises with each call into users' code.
# A child process replaces it by memory that its parent can read.
cells: Any = memoryview(bytearray(BYTES)).cast("q")


def beat() -> None:
    cells[BEATS] += 1


@contextmanager
def running(seed: int) -> Iterator[None]:
    before = cells[SEED]
    cells[SEED] = seed
    cells[BEATS] += 1
    try:
        yield
    finally:
        cells[SEED] = before
