"""Times work without numba's compiling, which only a first call pays for."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from numba.core import event


@dataclass
class Timing:
    seconds: float = 0.0  # known once the block has ended


@contextmanager
def timed() -> Iterator[Timing]:
    timing, began = Timing(), time.perf_counter()
    compiling: list[float] = []
    with event.install_timer("numba:compiler_lock", compiling.append):  # loading a cached kernel takes this lock too
        yield timing
    timing.seconds = time.perf_counter() - began - sum(compiling)
