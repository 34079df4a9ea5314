"""Starts the process that mirrors a folder in MLflow. This process never imports MLflow, nor waits on a server."""

import contextlib
import json
import logging
import os
import shlex
import subprocess
import sys
import threading
from typing import Any

from reinforce.errors import ReinforceError
from reinforce.store import OUTPUTS, Store
from reinforce.tracking.address import Address, environment

log = logging.getLogger(__name__)

_IMPATIENT = {  # MLflow's defaults wait four minutes on a closed port
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "PGCONNECT_TIMEOUT": "5",
}
_LEAN = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "OPENBLAS_NUM_THREADS": "1"}


class Tracker:
    """Enter it early, so that MLflow loads while the caller does. Nothing is written before `follow`."""

    def __init__(self, *, enabled: bool, quiet: bool = False) -> None:
        self._enabled, self._quiet, self._address = enabled, quiet, Address.current()
        self._reader: threading.Thread | None = None
        self._links: dict[str, str] = {}
        self.failure: str | None = None

    def __enter__(self) -> "Tracker":
        if self._enabled:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "reinforce.tracking.follower"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # libraries log the URI, credentials and all
                bufsize=0,
                env=environment(**_IMPATIENT, **_LEAN),
                start_new_session=True,  # Ctrl-C is for the driver
            )
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._enabled:
            return
        self._quiet = True
        with self._child:
            assert self._child.stdin
            self._child.stdin.close()
            if self._reader:
                self._reader.join(0.4)
            self._child.kill()
            if self._reader:
                self._reader.join()

    def follow(self, store: Store) -> None:
        if self._enabled:
            self._order(follow=str(store.folder))
            self._reader = threading.Thread(target=self._read, args=[store], daemon=True)
            self._reader.start()

    def finish(self) -> dict[str, str]:
        """Waits until MLflow has the whole folder. Returns the links into its UI, or none if that failed."""
        if self._reader:
            self._order(finish=True)
            self._reader.join()
        return self._links

    def _order(self, **order: Any) -> None:
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):  # the reader reports a child that died
            self._child.stdin.write(json.dumps(order).encode() + b"\n")

    def _read(self, store: Store) -> None:
        assert self._child.stdout
        announced = False
        for reply in map(json.loads, self._child.stdout):
            if "failed" in reply:
                self._fail(store, reply["failed"])
            elif "done" in reply:
                if self.failure:
                    self._say(logging.INFO, "MLflow has caught up.")
                self._links, self.failure = self._absolute(reply["done"]), None
                return
            elif not announced:
                announced = True
                where = "" if self._address.is_server else " (after `reinforce ui`)"
                self._say(logging.INFO, f"Charts{where}: {self._absolute(reply['started'])['Charts']}")
        if not self.failure:
            self._fail(store, f"its process ended with status {self._child.wait()}")

    def _fail(self, store: Store, reason: str) -> None:
        is_news, self.failure = not self.failure, f"Cannot write to MLflow at {self._address}: {reason}."
        if is_news:
            name = store.name if Store(OUTPUTS / store.name).folder == store.folder else os.fspath(store.folder)
            later = shlex.join(["reinforce", "sync", name])
            self._say(logging.WARNING, f"{self.failure} Going on: the results are saved, and `{later}` fills the gap.")

    def _say(self, level: int, message: str) -> None:
        if not self._quiet:
            log.log(level, "%s", message)

    def _absolute(self, links: dict[str, str]) -> dict[str, str]:
        return {name: f"{self._address.site()}/{link}" for name, link in links.items()}


def sync_now(store: Store) -> dict[str, str]:
    """Writes to MLflow whatever it lacks of this folder, and returns the links."""
    store.manifest()  # refuses a newer format
    with Tracker(enabled=True, quiet=True) as tracker:
        tracker.follow(store)
        links = tracker.finish()
    if tracker.failure:
        raise ReinforceError(tracker.failure)
    return links
