"""Watches children for hangs, and runs single jobs in them."""

import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from reinforce.errors import ReinforceError
from reinforce.generators import seeded
from reinforce.isolation import pulse
from reinforce.isolation.child import FINISHED, Child, Died, Job, can_fork

T = TypeVar("T")

POLL_SECONDS = 0.2
# The shortest silence, in seconds, that counts as a hang.
_LEAST_AT_FIRST = 300.0  # before anything is known of the code's pace
_LEAST_IN_DOUBT = 60.0  # until it has hung once, so that a rare slow call gets the chance to end
_LEAST_AFTER_A_HANG = 10.0
_LONGEST_WAITS = 20  # a hang is this many times the longest wait that ended well


@dataclass
class Supervisor:
    """How one command treats users' code."""

    in_process: bool = False  # for a debugger: no children, and exceptions are not caught
    timeout: float | None = None  # None follows the times seen so far
    longest_wait: float = 0.0
    least_timeout: float = _LEAST_AT_FIRST
    patience: float = 0.0  # a second lower bound, for code that may rightly be silent for long

    @property
    def seconds_allowed(self) -> float:
        return self.timeout or max(self.least_timeout, self.patience, round(_LONGEST_WAITS * self.longest_wait))


_supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


def supervisor() -> Supervisor:
    return _supervisor.get() or Supervisor()


@contextlib.contextmanager
def supervised_by(chosen: Supervisor) -> Iterator[None]:
    token = _supervisor.set(chosen)
    try:
        yield
    finally:
        _supervisor.reset(token)


class Watchdog:
    """Takes a child's items, and ends the child if its pulse stands still in users' code."""

    def __init__(self, child: Child, chosen: Supervisor) -> None:
        self.child, self._supervisor = child, chosen
        self._last_pulse, self._looked, self._waited = child.pulse.tolist(), time.monotonic(), 0.0

    def items(self) -> Iterator[Any]:
        """The next item, if it has arrived. A job's last is FINISHED. Call it about every POLL_SECONDS."""
        has_exited = self.child.has_exited()  # asked first, so that its last items are still read
        if self.child.connection.poll():
            item = self.child.receive()
            self._supervisor.least_timeout = min(self._supervisor.least_timeout, _LEAST_IN_DOUBT)
            yield item
        elif has_exited:  # and something that it started keeps the connection open
            raise self.child.death()
        else:
            self._take_the_pulse()

    def _take_the_pulse(self) -> None:
        now, beat = time.monotonic(), self.child.pulse.tolist()
        elapsed = min(now - self._looked, 5 * POLL_SECONDS)  # any more, and it was this machine that slept
        self._looked = now
        if beat != self._last_pulse or beat[pulse.SEED] == pulse.OURS:
            self._supervisor.longest_wait = max(self._supervisor.longest_wait, self._waited)
            self._last_pulse, self._waited = beat, 0.0
            return
        self._waited += elapsed
        if self._waited > (allowed := self._supervisor.seconds_allowed):
            self._supervisor.least_timeout = _LEAST_AFTER_A_HANG
            raise self.child.end_as_hung(allowed)


def items_of(child: Child) -> Iterator[Any]:
    """The items of the child's current job. Raises what the job raises, or Died."""
    watchdog = Watchdog(child, supervisor())
    while True:
        child.connection.poll(POLL_SECONDS)
        for item in watchdog.items():
            if item is FINISHED:
                return
            yield item


def isolated(job: Job, *, trusted: bool = False) -> Iterator[Any]:
    """The job's items, from a new process. One that runs no user's code is `trusted`, and stays in this process."""
    if trusted or supervisor().in_process:
        with seeded(0):
            yield from job()
    else:
        with contextlib.closing(Child(job, fork=can_fork())) as child:
            yield from items_of(child)


def call_isolated(whose: str, function: Callable[[], T], *, trusted: bool = False) -> T:
    """The function's result. `whose` names the code in the message of a hang or a crash."""
    try:
        (result,) = isolated(lambda: iter([function()]), trusted=trusted)
    except Died as death:
        raise ReinforceError(f"{whose} {death.what}") from None
    typed: T = result
    return typed
