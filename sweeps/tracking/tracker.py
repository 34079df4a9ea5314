"""Starts the process that mirrors a folder in MLflow. This process never imports MLflow, nor waits on a server."""

import contextlib
import json
import logging
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

from reinforce.errors import ReinforceError
from sweeps.store.annotations import read_annotations
from sweeps.store.completeness import warn_of_missing_files
from sweeps.store.folder import Store
from sweeps.tracking.address import Address, environment, fail_fast

log = logging.getLogger(__name__)

_GRACE = 1.5  # seconds for the child to say in MLflow that the command has stopped
_CHILD_SETTINGS = {
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",  # the child takes a call that returned for one that is stored
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # saves a request for each run
    "OPENBLAS_NUM_THREADS": "1",
}


class TrackingError(ReinforceError):
    """MLflow could not be written, through no fault of the folder."""


class Tracker:
    """Enter it early, so that MLflow loads while the caller does. Nothing is written before `follow`."""

    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._child: _Child | None = None
        # Set while no thread reads replies. Thread.join would not do: once Ctrl-C interrupts it, it stops waiting.
        self._idle = threading.Event()
        self._idle.set()
        self._links: dict[str, str] = {}
        self._is_leaving = False

    def __enter__(self) -> "Tracker":
        self._child = _Child(fail_fast(5, retries=3)) if self._enabled else None
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_leaving = True
        if self._child:
            self._child.hang_up()
            self._idle.wait(_GRACE)
            self._child.kill()
            self._idle.wait(0.4)
            self._child.close()

    def follow(self, store: Store) -> None:
        if self._child:
            self._child.order(follow=str(store.folder))
            self._idle.clear()
            threading.Thread(target=self._read, args=[self._child, store], daemon=True).start()

    def finish(self) -> dict[str, str]:
        """Waits until MLflow has the whole folder. Returns the links into its UI, or none if that failed."""
        if self._child:
            self._child.order(finish=True)
            self._idle.wait()
        return self._links

    def _read(self, child: "_Child", store: Store) -> None:
        try:
            self._report(child, store)
        finally:
            self._idle.set()

    def _report(self, child: "_Child", store: Store) -> None:
        """Says each thing once, however often the child tries again."""
        said = set()
        for kind, content in child.replies():
            if kind == "done" and not self._is_leaving:
                self._links = child.absolute(content)
            if kind in said or self._is_leaving:
                continue
            said.add(kind)
            if kind == "started":
                heading = "Charts" if child.address.has_ui() else "Charts (after `reinforce ui`)"
                log.info("%s: %s", heading, child.absolute(content)["Charts"])
            elif kind == "notice":
                log.warning("%s", content)
            elif kind == "failed":
                log.warning("%s The results are safe on disk, and `%s` fills the gap.", content, store.command("sync"))
            elif kind == "done" and "failed" in said:
                log.info("MLflow has caught up, so no sync is needed.")


def sync_now(store: Store) -> dict[str, str]:
    """Writes to MLflow whatever it lacks of this folder, and returns the links."""
    ((_, links),) = sync([store], trust_stamps=False)
    return links


def sync(stores: list[Store], *, trust_stamps: bool) -> Iterator[tuple[Store, dict[str, str]]]:
    """Yields each folder with its links, once MLflow has it. One that cannot be read fails only after the others.

    With `trust_stamps`, a folder whose files are as they were at its last writing is not compared run by run.
    """
    with contextlib.closing(_Child(fail_fast(30, retries=7))) as child:  # first: MLflow loads meanwhile
        readable, errors = _readable(stores)
        child.order(sync=[str(store.folder) for store in readable], trust_stamps=trust_stamps)
        notices, site = set(), child.address.site()
        for kind, content in child.replies() if readable else ():
            if kind == "failed":
                raise TrackingError(content)
            if kind == "notice" and content not in notices:
                notices.add(content)
                log.warning("%s", content)
            if kind in ("kept", "written"):
                store = Store(content[0])
                if kind == "written":
                    warn_of_missing_files(store)
                yield store, child.absolute(content[1], site)
    if errors:
        for other in errors[1:]:
            errors[0].add_note(str(other))
        raise errors[0]


def _readable(stores: list[Store]) -> tuple[list[Store], list[ReinforceError]]:
    """A newer format or a damaged file is refused here, where it cannot be blamed on MLflow."""
    readable, errors = [], []
    for store in stores:
        try:
            store.manifest(), store.verdict(), read_annotations(store)
        except ReinforceError as error:
            errors.append(error)
        else:
            readable.append(store)
    return readable, errors


class _Child:
    """A running `follower`."""

    def __init__(self, patience: dict[str, str]) -> None:
        self.address = Address.current()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sweeps.tracking.follower"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # libraries log the URI, credentials and all
            bufsize=0,
            env=environment(**patience) | _CHILD_SETTINGS,
            # Ctrl-C is for the driver. POSIX ignores the second of these, and Windows the first.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._orders, self._replies = self._process.stdin, self._process.stdout

    def order(self, **order: Any) -> None:
        with contextlib.suppress(BrokenPipeError):  # `replies` reports a child that died
            self._orders.write(json.dumps(order).encode() + b"\n")

    def replies(self) -> Iterator[tuple[str, Any]]:
        """Each reply's kind, with its content. The last is always "done" or "failed"."""
        for line in self._replies:
            ((kind, content),) = json.loads(line).items()
            yield self._failure(content) if kind == "failed" else (kind, content)
            if kind == "done":
                return
        yield self._failure(f"the process that writes it ended with status {self._process.wait()}")

    def absolute(self, links: dict[str, str], site: str | None = None) -> dict[str, str]:
        site = site or self.address.site()
        return {name: f"{site}/{link}" for name, link in links.items()}

    def hang_up(self) -> None:
        self._orders.close()

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.hang_up()
        self.kill()
        self._process.wait()
        self._replies.close()

    def _failure(self, reason: str) -> tuple[str, str]:
        return "failed", f"Cannot write to MLflow at {self.address}: {reason}."
