"""Shows how far a command is, on standard error: a bar on a terminal, and a plain line now and then elsewhere."""

import sys
import time
from datetime import timedelta
from typing import Any

_LINE_SECONDS = 10.0


class Progress:
    """Counts in runs, with fractions. The time left is estimated from the training done by this process."""

    def __init__(self, total_runs: int, *, shown: bool) -> None:
        self._total = total_runs
        self._shown = shown
        self._done = 0.0  # trained or skipped
        self._trained = 0.0
        self._seconds = 0.0  # spent on those that were trained
        self._stage = ""
        self._printed_at = time.monotonic()
        self._bar: Any = None

    @property
    def seconds_left(self) -> float:
        if not self._trained:
            return 0.0
        runs_left = max(self._total - self._done, 0)
        return runs_left * self._seconds / self._trained

    def stage(self, description: str) -> None:
        self._stage = description
        if self._shown and sys.stderr.isatty() and self._bar is None:
            self._bar = _start_bar(self._total)
        self._show(line_is_due=True)

    def advance(self, runs: float, seconds: float) -> None:
        self._trained += runs
        self._seconds += seconds
        self._done += runs
        self._show(line_is_due=time.monotonic() - self._printed_at > _LINE_SECONDS)

    def skip(self, runs: float) -> None:
        """For runs that were stored before, or pruned."""
        self._done += runs

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _show(self, *, line_is_due: bool) -> None:
        left = f"about {timedelta(seconds=round(self.seconds_left + 0.5))} left" if self._trained else ""
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=self._stage, completed=self._done, left=left)
        elif self._shown and line_is_due:
            self._printed_at = time.monotonic()
            line = f"[{self._done / self._total:4.0%}] {self._stage}"
            print(f"{line}, {left}" if left else line, file=sys.stderr)


def _start_bar(total: int) -> Any:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[left]}"),
    )
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=total, left="")
    bar.start()
    return bar
