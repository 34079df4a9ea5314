"""The child process that writes MLflow. It takes orders on standard input, and ends when that closes.

Orders and replies are JSON objects, one a line:

    {"follow": folder}, later {"finish": true}; or {"sync": folder}
    {"started": links}    {"failed": reason}    {"done": links}
"""

import contextlib
import gc
import json
import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NoReturn

import filelock

from sweeps.store.folder import Store
from sweeps.tracking import pages
from sweeps.tracking.address import Address

# All in seconds.
_POLLS = (0.05, 1.0)  # between looks at the folder: when it is busy, and when it is quiet
_RETRY = 5.0
_QUICK_FAILURE = 3.0  # after a slower one, the driver is not kept waiting for another attempt
_LAST_WORDS = 0.3  # to finish the run in hand when the driver has gone
_BRISK = {"pace": 0.5, "patience": 6.0}
_PATIENT = {"pace": 60.0, "patience": 60.0}


class Deadline:
    """Work must keep a pace of one step in `pace` seconds, and may fall behind that by `patience` seconds."""

    def __init__(self, pace: float, patience: float) -> None:
        self._pace, self._patience = pace, patience
        self._due = math.inf
        self.last_step = time.monotonic()

    @property
    def is_running(self) -> bool:
        return self._due < math.inf

    @property
    def has_passed(self) -> bool:
        return time.monotonic() > self._due

    def step(self) -> None:
        """Starts the clock if it is stopped."""
        self.last_step = time.monotonic()
        self._due = min(self._due + self._pace, self.last_step + self._patience)

    def stop(self) -> None:
        self._due = math.inf


class Follower:
    def __init__(self) -> None:
        self._address = Address.current()
        self._replies = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)  # what libraries print is no reply
        self._folder, self._is_sync = "", False
        self._following, self._finishing, self._orphaned = threading.Event(), threading.Event(), threading.Event()
        self._deadline = Deadline(**_PATIENT)

    def run(self) -> NoReturn:
        for helper in (self._listen, self._watch):
            threading.Thread(target=helper, daemon=True).start()
        while True:
            is_last = self._finishing.is_set()
            try:
                self._reply(done=self._mirror())
                self._exit()
            except Exception as error:
                self._deadline.stop()
                self._reply(failed=self._address.explain(error))
            was_slow = time.monotonic() - self._deadline.last_step > _QUICK_FAILURE
            if is_last or self._is_sync or (was_slow and self._finishing.is_set()):
                self._exit()
            self._finishing.wait(_RETRY)

    def _mirror(self) -> dict[str, str]:
        from sweeps.tracking import database, experiments
        from sweeps.tracking.mirror import Mirror

        self._following.wait()
        store, address = Store(self._folder), self._address
        self._start_clock(_PATIENT)  # a new database needs its tables
        with database.connected(address) as client, self._turn(store) as is_mine:
            gc.freeze()
            gc.enable()
            is_patient = self._is_sync or address.file  # nobody waits to train, or only a busy machine delays it
            self._start_clock(_PATIENT if is_patient else _BRISK)
            experiment = experiments.find_or_create(client, store, database.artifact_location(address))
            self._reply(started=pages.links(experiment.experiment_id))
            if not is_mine:
                return pages.links(experiment.experiment_id)
            mirror, pause = Mirror(client, store, experiment), _POLLS[0]
            self._work(mirror.survey())
            while not self._finishing.is_set():
                if self._work(mirror.add_trials()):
                    pause = _POLLS[0]
                else:
                    self._deadline.stop()
                    self._finishing.wait(pause)
                    pause = min(2 * pause, _POLLS[1])
            self._work(mirror.conclude())
            return mirror.links

    @contextlib.contextmanager
    def _turn(self, store: Store) -> Iterator[bool]:
        """One process at a time mirrors a folder. A sync leaves an unfinished one to the command that has it."""
        lock = filelock.FileLock(store.folder / ".mlflow.lock")
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(timeout=1 if self._is_sync and not store.is_finished() else -1)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def _start_clock(self, limits: dict[str, float]) -> None:
        self._deadline = Deadline(**limits)
        self._deadline.step()

    def _work(self, steps: Iterator[None]) -> bool:
        """Returns whether there was any."""
        found = False
        self._deadline.step()
        for _ in steps:
            if self._orphaned.is_set():
                self._exit()
            self._deadline.step()
            found = True
        return found

    def _listen(self) -> None:
        for order in map(json.loads, sys.stdin):
            self._folder = order.get("follow") or order.get("sync") or self._folder
            self._is_sync = "sync" in order
            if "follow" not in order:
                self._finishing.set()
            self._following.set()
        self._orphaned.set()
        time.sleep(_LAST_WORDS if self._deadline.is_running else 0)
        self._exit()

    def _watch(self) -> None:
        """A call may hang where no timeout reaches, or a server may answer every call just in time."""
        while True:
            time.sleep(0.25)
            if self._deadline.has_passed:
                self._reply(failed="it answers too slowly")
                if self._finishing.is_set():
                    self._exit()

    def _reply(self, **reply: Any) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._replies.write(json.dumps(reply) + "\n")

    def _exit(self) -> NoReturn:
        os._exit(0)  # all is committed, and unloading MLflow is slow


if __name__ == "__main__":
    gc.disable()  # importing makes many objects and little garbage
    Follower().run()
