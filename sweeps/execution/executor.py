"""Where jobs run. Results never depend on it."""

from collections.abc import Iterator
from typing import Any, Protocol


class Job(Protocol):
    """It touches no file of the results, and neither Optuna nor MLflow."""

    @property
    def runs_users_code(self) -> bool:
        """If so it gets a new process, which it may crash, hang or leave changed."""

    def prepare(self) -> None:
        """Loads what the job needs, without changing anything that a user's code can see."""

    def __call__(self) -> Iterator[Any]:
        """Does the work, and yields reports of it."""


class Executor(Protocol):
    report_seconds: float  # how often it is worth a job's while to report

    def slots(self, seconds_left: float) -> int:
        """How many jobs it wants at once, given an estimate of the training that the command has left."""

    def submit(self, job: Job) -> None: ...

    def events(self) -> Iterator[tuple[Job, Any]]:
        """The reports that come within a moment. A job's last is FINISHED or a Died. It raises what a job raises."""

    def close(self) -> None:
        """Abandons what is still running, at once."""
