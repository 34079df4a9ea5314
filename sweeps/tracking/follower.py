"""The child process that writes MLflow. It takes orders on standard input, and ends when that closes.

Orders and replies are JSON objects, one a line:

    {"follow": folder}, later {"finish": true}    gives {"started": links}, and at last {"done": links}
    {"sync": folders, "trust_stamps": flag}       gives {"kept" or "written": [folder, links]} each, then {"done": {}}

Either may give {"notice": text} or {"failed": reason}.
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
from typing import TYPE_CHECKING, Any, NoReturn

import filelock

from sweeps.store.folder import Store
from sweeps.tracking.address import Address

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from sweeps.tracking.mirror import Mirror

# All in seconds.
_SHORTEST_POLL = 0.05  # between looks at the folder; it doubles while nothing new appears
_LONGEST_POLL = 1.0
_RETRY = 5.0
_QUICK_FAILURE = 3.0  # after a slower one, the driver is not kept waiting for another attempt
_GRACE = 1.5  # to say that the command has stopped, when the driver has gone
_STRICT = {"pace": 0.5, "patience": 6.0}
_LENIENT = {"pace": 60.0, "patience": 60.0}


class Deadline:
    """Work must keep a pace of one step in `pace` seconds, and may fall behind that by `patience` seconds."""

    def __init__(self, pace: float, patience: float) -> None:
        self._pace, self._patience = pace, patience
        self._due = math.inf
        self.last_step = time.monotonic()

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
        self._order: dict[str, Any] = {}  # the first one, which is to follow or to sync
        self._has_order = threading.Event()
        self._is_mirroring = False
        self._finishing = threading.Event()  # no more trials will come
        self._orphaned = threading.Event()  # the driver has gone
        self._deadline = Deadline(**_LENIENT)

    def run(self) -> NoReturn:
        for helper in (self._read_orders, self._watch_deadline):
            threading.Thread(target=helper, daemon=True).start()
        while True:
            is_last_attempt = self._finishing.is_set()
            try:
                self._reply(done=self._obey())
                self._exit()
            except Exception as error:
                self._is_mirroring = False
                self._deadline.stop()
                self._reply(failed=self._address.explain(error))
            if is_last_attempt or not self._may_retry():
                self._exit()
            self._finishing.wait(_RETRY)

    def _may_retry(self) -> bool:
        if "sync" in self._order or self._orphaned.is_set():
            return False
        was_slow = time.monotonic() - self._deadline.last_step > _QUICK_FAILURE
        return not (was_slow and self._finishing.is_set())

    def _obey(self) -> dict[str, str]:
        from sweeps.tracking import database, mirror  # noqa: F401 (loaded while the driver starts)

        self._has_order.wait()
        self._start_clock(_LENIENT)  # a new database needs its tables
        with database.connected(self._address) as client:
            gc.freeze()  # the imports are done, and their objects need never be scanned
            gc.enable()
            if "follow" in self._order:
                return self._follow(client, Store(self._order["follow"]))
            self._sync(client, list(map(Store, self._order["sync"])))
            return {}

    def _follow(self, client: "MlflowClient", store: Store) -> dict[str, str]:
        with _mirror_lock(store):
            # Only a remote MLflow can stall, and only a command that trains must not be held up by it.
            self._start_clock(_LENIENT if self._address.file else _STRICT)
            mirror, pause = self._mirror_of(client, store), _SHORTEST_POLL
            self._reply(started=mirror.links)
            self._is_mirroring = True
            self._run_steps(mirror.survey())
            while not self._finishing.is_set():
                if self._run_steps(mirror.follow()):
                    pause = _SHORTEST_POLL
                else:
                    self._deadline.stop()
                    self._finishing.wait(pause)
                    pause = min(2 * pause, _LONGEST_POLL)
            links = self._conclude(mirror)
            if self._orphaned.is_set():
                list(mirror.stop())
            return links

    def _sync(self, client: "MlflowClient", stores: list[Store]) -> None:
        from sweeps.tracking import stamps

        kept = stamps.mirrored(client, stores) if self._order["trust_stamps"] else {}
        for store in stores:
            if store in kept:
                self._reply(kept=[str(store.folder), kept[store]])
                continue
            self._start_clock(_LENIENT)
            mirror = self._mirror_of(client, store)
            # An unfinished folder is left to the command that has it.
            with contextlib.suppress(filelock.Timeout), _mirror_lock(store, timeout=-1 if store.is_finished() else 1):
                self._run_steps(mirror.survey())
                self._conclude(mirror)
            self._reply(written=[str(store.folder), mirror.links])

    def _mirror_of(self, client: "MlflowClient", store: Store) -> "Mirror":
        from sweeps.tracking import database, experiments
        from sweeps.tracking.mirror import Mirror

        location = database.artifact_location(self._address)
        return Mirror(client, store, experiments.find_or_create(client, store, location))

    def _conclude(self, mirror: "Mirror") -> dict[str, str]:
        self._run_steps(mirror.conclude())
        if mirror.lacks_model:
            self._reply(notice=f"The runs are in MLflow, but no model: that needs version 3 at {self._address}.")
        return mirror.links

    def _start_clock(self, limits: dict[str, float]) -> None:
        self._deadline = Deadline(**limits)
        self._deadline.step()

    def _run_steps(self, steps: Iterator[None]) -> bool:
        """Runs the steps against the deadline, until the driver goes. Returns whether there were any."""
        self._deadline.step()
        if self._orphaned.is_set():
            return False
        found = False
        for _ in steps:
            if self._orphaned.is_set():
                break
            self._deadline.step()
            found = True
        return found

    def _read_orders(self) -> None:
        for order in map(json.loads, sys.stdin):
            self._order = self._order or order
            if "follow" not in order:
                self._finishing.set()
            self._has_order.set()
        self._orphaned.set()
        self._finishing.set()
        time.sleep(_GRACE if self._is_mirroring else 0)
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


def _mirror_lock(store: Store, timeout: float = -1) -> filelock.BaseFileLock:
    """One process at a time mirrors a folder."""
    return filelock.FileLock(store.folder / ".mlflow.lock", timeout=timeout)


if __name__ == "__main__":
    gc.disable()  # importing makes many objects and little garbage
    Follower().run()
