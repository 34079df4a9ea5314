"""Where work runs. Results never depend on it."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from multiprocessing import resource_tracker
from typing import Any, Protocol

from reinforce.config.settings import Settings
from sweeps.execution.output import outlive_readers
from sweeps.execution.work import Context, Done, Work, perform, trainer_for

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class Executor(Protocol):
    def slots(self, seconds_left: float) -> int:
        """How much work can run at once now, given an estimate of the training that the command has left."""

    def submit(self, work: Work) -> Future[Done]:
        """The future holds `perform(work)` or its exception."""

    def close(self) -> None:
        """Abandons what is still running, at once."""


class LocalExecutor:
    """Trains in this process until a pool is worth its start, and while it starts.

    The pool has processes on both paths: between kernels an update runs Python, and threads would queue for it.
    """

    WORTH_A_POOL = 2.5  # seconds of training left; a worker takes about 0.7 s to import and load its kernels

    def __init__(self, workers: int | None, context: Context, structures: list[Settings]) -> None:
        self._workers, self._context, self._structures = workers, context, structures
        self._pool: Any = None
        self._started: Future[None] = Future()

    def slots(self, seconds_left: float) -> int:
        if self._pool is None and self._workers != 1 and seconds_left >= self.WORTH_A_POOL:
            self._start_pool()
        return int(self._workers or 1) if self._started.done() else 1

    def submit(self, work: Work) -> Future[Done]:
        if self._started.done():
            pooled: Future[Done] = self._pool.submit(perform, work)
            return pooled
        future: Future[Done] = Future()
        try:
            future.set_result(perform(work))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)

    def _start_pool(self) -> None:
        import loky  # unlike multiprocessing, it does not run the user's script again in each worker

        self._workers = self._workers or loky.cpu_count()
        if any("__main__" in settings.structure for settings in self._structures):  # no worker could import that
            self._workers = 1
        if self._workers > 1:
            single_threaded = dict.fromkeys(_THREAD_VARIABLES, "1")
            self._pool = loky.ProcessPoolExecutor(
                self._workers, initializer=_follow_the_driver, initargs=(os.getpid(),), env=single_threaded
            )
            with _ctrl_c_held_back() if os.name == "posix" else nullcontext():
                self._started = self._pool.submit(warm_up, self._structures[:1], self._context)


def warm_up(structures: list[Settings], context: Context) -> None:
    for settings in structures:
        trainer_for(settings, context)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Processes started meanwhile inherit this, and so print no traceback if Ctrl-C comes while they import."""
    resource_tracker.ensure_running()  # starting it later would let the signal through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow_the_driver(driver: int) -> None:
    """Ctrl-C is the driver's to handle, and a worker must not outlive a driver that was killed."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    outlive_readers()  # an environment may print
    threading.Thread(target=watch, daemon=True).start()
