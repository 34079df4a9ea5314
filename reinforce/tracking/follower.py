"""The child process that writes MLflow. It takes orders on standard input, and ends when that closes.

Orders and replies are JSON objects, one a line:

    {"follow": folder}   {"finish": true}
    {"started": links}   {"failed": reason}   {"done": links}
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

from reinforce.store import Store
from reinforce.tracking.address import Address

_POLL = 0.1  # seconds between looks at the folder
_RETRY = 5.0  # between attempts after a failure
_PATIENCE = 7.0  # how far a server may fall behind the pace
_PACE = 0.4  # for one piece of work, such as a trial
_LOCAL_PATIENCE = 60.0  # for what only a busy machine delays: SQLite, and making tables
_LAST_WORDS = 0.3  # to finish the run in hand when the driver has gone


class Follower:
    def __init__(self) -> None:
        self._address = Address.current()
        self._replies = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)  # what libraries print is no reply
        self._folder = ""
        self._following, self._finishing, self._orphaned = threading.Event(), threading.Event(), threading.Event()
        self._due = math.inf  # when MLflow counts as too slow

    def run(self) -> NoReturn:
        for helper in (self._listen, self._watch):
            threading.Thread(target=helper, daemon=True).start()
        while True:
            began, is_last = time.monotonic(), self._finishing.is_set()
            try:
                self._reply(done=self._mirror())
                self._exit()
            except Exception as error:
                self._due = math.inf
                self._reply(failed=_reason(error, self._address))
            if is_last or (self._finishing.is_set() and _timed_out(self._stepped or began)):
                self._exit()
            self._finishing.wait(_RETRY)

    _stepped = 0.0

    def _mirror(self) -> dict[str, str]:
        from reinforce.tracking import database
        from reinforce.tracking.mirror import Mirror

        self._following.wait()
        store, address = Store(self._folder), self._address
        with filelock.FileLock(store.folder / ".mlflow.lock", timeout=_PATIENCE):
            self._allow(_LOCAL_PATIENCE)
            client = database.connect(address)
            gc.freeze()
            gc.enable()
            self._allow(self._patience)
            mirror = Mirror(client, store, database.artifact_location(address))
            self._reply(started=mirror.links)
            self._work(mirror.survey())
            while not self._finishing.is_set():
                self._work(mirror.add_trials())
                self._finishing.wait(_POLL)
            self._work(mirror.conclude())
            database.flush(address)
        return mirror.links

    @property
    def _patience(self) -> float:
        return _LOCAL_PATIENCE if self._address.file else _PATIENCE

    def _allow(self, seconds: float) -> None:
        self._stepped = time.monotonic()
        self._due = self._stepped + seconds

    def _work(self, steps: Iterator[None]) -> None:
        self._allow(self._patience)
        for _ in steps:
            if self._orphaned.is_set():
                self._exit()
            self._allow(min(self._due - time.monotonic() + _PACE, self._patience))
        self._due = math.inf

    def _listen(self) -> None:
        for line in sys.stdin:
            order = json.loads(line)
            if "follow" in order:
                self._folder = order["follow"]
                self._following.set()
            else:
                self._finishing.set()
        self._orphaned.set()
        time.sleep(_LAST_WORDS if self._due < math.inf else 0)
        self._exit()

    def _watch(self) -> None:
        """A call may hang where no timeout reaches, or a server may answer every call just in time."""
        while True:
            time.sleep(_POLL * 2)
            if time.monotonic() > self._due:
                self._reply(failed="it is too slow to keep up")
                if self._finishing.is_set():
                    self._exit()

    def _reply(self, **reply: Any) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._replies.write(json.dumps(reply) + "\n")

    def _exit(self) -> NoReturn:
        os._exit(0)  # all is committed, and unloading MLflow is slow


def _timed_out(since: float) -> bool:
    return time.monotonic() - since > _PATIENCE / 2


def _reason(error: BaseException, address: Address) -> str:
    """The first line of the innermost error: the outer ones add only URLs and SQL."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return address.redact(str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")


if __name__ == "__main__":
    gc.disable()  # importing makes many objects and little garbage
    Follower().run()
