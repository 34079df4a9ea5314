"""Turns `sweep.minutes` into runs, anew before each wave. Each wave stores the time used before it."""

import time
from collections.abc import Sequence

from sweeps.store.wave import Wave

OVERHEAD_SECONDS = 3.0  # starting, and writing the verdict and the views
_MEMORY = 0.4  # the weight of all earlier waves beside the latest


class Clock:
    """It goes on from the last stored wave, so the time between two commands does not count."""

    def __init__(self, stored: Sequence[Wave]) -> None:
        self._last_wave = time.monotonic()
        self._zero = self._last_wave - max((wave.seconds_used for wave in stored), default=OVERHEAD_SECONDS)
        self._runs = self._seconds = 0.0

    @property
    def seconds_used(self) -> float:
        return time.monotonic() - self._zero

    def forget_the_pace(self) -> None:
        self._runs = self._seconds = 0.0

    def measure(self, runs: float, training_seconds: float) -> None:
        """After each wave. Recent and large ones count most: good settings may train longer, and small waves idle.

        A replayed wave takes no wall time, and the first may have had to compile, so those count by their training.
        """
        now = time.monotonic()
        seconds = max(now - self._last_wave, training_seconds) if self._runs else training_seconds
        self._runs, self._seconds = _MEMORY * self._runs + runs, _MEMORY * self._seconds + seconds
        self._last_wave = now

    def runs_until(self, deadline: float) -> float:
        return max(deadline - self.seconds_used, 0) * self._runs / max(self._seconds, 1e-6)
