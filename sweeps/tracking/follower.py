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
_SHORTEST_POLL = 0.05  # between looks at the folder; it doubles while nothing new appears
_LONGEST_POLL = 1.0
_RETRY = 5.0
_QUICK_FAILURE = 3.0  # after a slower one, the driver is not kept waiting for another attempt
_GRACE = 0.3  # to finish the run in hand when the driver has gone
_STRICT = {"pace": 0.5, "patience": 6.0}
_LENIENT = {"pace": 60.0, "patience": 60.0}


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
        os.dup2(2, 1)  # so that what libraries print cannot be taken for a reply
        self._folder = ""
        self._is_sync = False
        self._has_folder = threading.Event()
        self._finishing = threading.Event()  # no more trials will come
        self._orphaned = threading.Event()  # the driver has gone
        self._deadline = Deadline(**_LENIENT)

    def run(self) -> NoReturn:
        for helper in (self._read_orders, self._watch_deadline):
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

        self._has_folder.wait()
        store, address = Store(self._folder), self._address
        self._start_clock(_LENIENT)  # a new database needs its tables
        with database.connected(address) as client, self._mirror_lock(store) as has_lock:
            gc.freeze()  # the imports are done, and their objects need never be scanned
            gc.enable()
            # Only a remote MLflow can stall, and only a command that trains must not be held up by it.
            self._start_clock(_LENIENT if self._is_sync or address.file else _STRICT)
            experiment = experiments.find_or_create(client, store, database.artifact_location(address))
            self._reply(started=pages.links(experiment.experiment_id))
            if not has_lock:
                return pages.links(experiment.experiment_id)
            mirror = Mirror(client, store, experiment)
            pause = _SHORTEST_POLL
            self._run_steps(mirror.survey())
            while not self._finishing.is_set():
                if self._run_steps(mirror.follow()):
                    pause = _SHORTEST_POLL
                else:
                    self._deadline.stop()
                    self._finishing.wait(pause)
                    pause = min(2 * pause, _LONGEST_POLL)
            self._run_steps(mirror.conclude())
            return mirror.links

    @contextlib.contextmanager
    def _mirror_lock(self, store: Store) -> Iterator[bool]:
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

    def _run_steps(self, steps: Iterator[None]) -> bool:
        """Runs the steps against the deadline. Returns whether there were any."""
        found = False
        self._deadline.step()
        for _ in steps:
            if self._orphaned.is_set():
                self._exit()
            self._deadline.step()
            found = True
        return found

    def _read_orders(self) -> None:
        for order in map(json.loads, sys.stdin):
            self._folder = order.get("follow") or order.get("sync") or self._folder
            self._is_sync = "sync" in order
            if "follow" not in order:
                self._finishing.set()
            self._has_folder.set()
        self._orphaned.set()
        time.sleep(_GRACE if self._deadline.is_running else 0)
        self._exit()

    def _watch_deadline(self) -> None:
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
