"""Shows how far a command is, on standard error: a bar on a terminal, and a plain line now and then elsewhere."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

_LINE_SECONDS = 10.0
_LONG_SECONDS = 30.0  # the expected time of a longer command is said as soon as it is known
_STOPWATCH_SECONDS = 3.0


class Progress:
    """Counts in runs, with fractions. The time left is estimated from the training done by this process.

    With `total_seconds` it follows the clock instead.
    """

    def __init__(self, total_runs: float, *, shown: bool, total_seconds: float | None = None) -> None:
        self._total, self._total_seconds = total_runs, total_seconds
        self._shown = shown
        self._done = 0.0  # trained or skipped
        self._trained = 0.0
        self._seconds = 0.0  # spent on those that were trained
        self.description = ""  # of the stage
        self.current_score = self.top_score = ""  # in words: of the runs under way, and of the search so far
        self.on_tick: Callable[[], None] = lambda: None
        self._began = self._printed_at = time.monotonic()
        self._has_said_the_time = False
        self._bar: Any = None

    @property
    def seconds_left(self) -> float:
        if self._total_seconds is not None:
            return max(self._total_seconds - (time.monotonic() - self._began), 0)
        return max(self._total - self._done, 0) * (self.seconds_per_run or 0)

    @property
    def time_left(self) -> float | None:
        """In seconds, once there is a pace to tell it by."""
        return self.seconds_left if self._trained else None

    @property
    def share(self) -> float:
        if self._total_seconds:
            return 1 - self.seconds_left / self._total_seconds
        return min(self._done / self._total, 1)

    @property
    def seconds_per_run(self) -> float | None:
        return self._seconds / self._trained if self._trained else None

    def add(self, runs: float) -> None:
        """Adds to the runs that the command is expected to have."""
        self._total += runs

    def stage(self, description: str) -> None:
        self.description = description
        if self._shown and sys.stderr.isatty() and self._bar is None:
            self._bar = _start_bar()
        self._show(line_is_due=True)

    def advance(self, runs: float, seconds: float) -> None:
        self._trained += runs
        self._seconds += seconds
        self._done += runs

    def tick(self) -> None:
        """Whoever waits for runs calls it often."""
        self.on_tick()
        self._show(line_is_due=time.monotonic() - self._printed_at > _LINE_SECONDS)

    def skip(self, runs: float) -> None:
        """Counts runs that need no training, since they were stored before or pruned."""
        self._done += runs

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _show(self, *, line_is_due: bool) -> None:
        seconds_left = self.seconds_left
        is_known = self._total_seconds is not None or self._seconds > 1
        if self._shown and is_known and seconds_left > _LONG_SECONDS and not self._has_said_the_time:
            self._has_said_the_time = True
            print(f"Expected time: {duration(seconds_left)}", file=sys.stderr)
        left = f"about {timedelta(seconds=round(seconds_left + 0.5))} left" if self._trained else ""
        details = ", ".join(filter(None, [self.current_score or self.top_score, left]))
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=self.description, completed=self.share, details=details)
        elif self._shown and line_is_due:
            self._printed_at = time.monotonic()
            line = f"[{self.share:4.0%}] {self.description}"
            print(f"{line}, {details}" if details else line, file=sys.stderr)


class Stopwatch(Progress):
    """Ends the training as soon as its pace is known."""

    class Enough(Exception):
        pass

    def __init__(self, total_runs: int) -> None:
        super().__init__(total_runs, shown=False)

    def advance(self, runs: float, seconds: float) -> None:
        super().advance(runs, seconds)
        if self._seconds > _STOPWATCH_SECONDS and self._trained:
            raise self.Enough


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"about {seconds / size:,.0f} {unit}"
    return f"about {max(seconds, 2):.0f} seconds"


def _start_bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[details]}"),
    )
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1, details="")
    bar.start()
    return bar
