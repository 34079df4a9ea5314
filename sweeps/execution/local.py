"""Runs jobs on this machine."""

from collections.abc import Iterator
from multiprocessing.connection import wait
from typing import Any

from reinforce.isolation.child import FINISHED, Child, Died, can_fork
from reinforce.isolation.supervision import POLL_SECONDS, Watchdog, isolated, supervisor
from sweeps.execution.executor import Job

REPORT_SECONDS = 0.4
WORTH_WORKERS = 2.5  # seconds of training left; until then the other cores are MLflow's


class LocalExecutor:
    """Our own compiled code runs in this process until workers are worth their start. Users' code always has workers.

    Workers are processes, since between kernels an update runs Python, and threads would queue for it.
    """

    def __init__(self, workers: int | None, runs_users_code: bool, forks: bool = True) -> None:
        self.report_seconds = REPORT_SECONDS
        self._workers, self._forks = workers, forks
        self._uses_workers = runs_users_code and workers != 0
        self._here: tuple[Job, Iterator[Any]] | None = None
        self._busy: dict[Job, Watchdog] = {}
        self._idle: list[Child] = []

    def slots(self, seconds_left: float) -> int:
        if not self._uses_workers and (seconds_left < WORTH_WORKERS or self._here is not None):
            return 1
        if self._workers is None:
            import loky  # it knows the limits of a container

            self._workers = loky.cpu_count()
        self._uses_workers |= self._workers > 1
        return max(self._workers, 1)

    def submit(self, job: Job) -> None:
        if not self._uses_workers:
            self._here = job, isolated(job, trusted=True)
        elif self._idle and not job.runs_users_code:
            self._busy[job] = Watchdog(self._idle.pop(), supervisor())
            self._busy[job].child.start(job)
        else:
            job.prepare()  # here, so that each forked worker finds it done
            self._busy[job] = Watchdog(Child(job, fork=self._forks and can_fork()), supervisor())

    def events(self) -> Iterator[tuple[Job, Any]]:
        if self._here is not None:
            job, reports = self._here
            report = next(reports, FINISHED)
            if report is FINISHED:
                self._here = None
            yield job, report
            return
        wait([watchdog.child.connection for watchdog in self._busy.values()], POLL_SECONDS)
        for job, watchdog in list(self._busy.items()):
            try:
                arrived = list(watchdog.items())
            except Died as death:
                self._busy.pop(job).child.close()
                arrived = [death]
            for report in arrived:
                if report is FINISHED:
                    self._release(job)
                yield job, report

    def close(self) -> None:
        self._here = None
        for child in (*self._idle, *(watchdog.child for watchdog in self._busy.values())):
            child.close()

    def _release(self, job: Job) -> None:
        child = self._busy.pop(job).child
        if job.runs_users_code:
            child.close()
        else:
            self._idle.append(child)
