"""Turns Ctrl-C, SIGTERM and SIGHUP into one KeyboardInterrupt that reaches the command, wherever they land."""

import _thread
import signal
import sys
import threading
import time
from typing import Any

_SAVING_SECONDS = 1.5  # further signals are ignored for this long, so that an impatient one does not cut saving short

_raised_at: float | None = None


def install() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    # Windows has no SIGHUP, and `nohup` starts a command with it ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _interrupt)
    sys.unraisablehook = _try_again


def was_interrupted() -> bool:
    """Compiled code can pass an interrupt on as another kind of exception."""
    return _raised_at is not None


def _interrupt(*_: Any) -> None:
    global _raised_at
    if _raised_at is None or time.monotonic() - _raised_at > _SAVING_SECONDS:
        _raised_at = time.monotonic()
        raise KeyboardInterrupt


def _try_again(unraisable: Any) -> None:
    """Python drops an exception that is raised in a finaliser or in a callback from C, as the compiler has many."""
    global _raised_at
    if unraisable.exc_type is KeyboardInterrupt:
        _raised_at = None
        threading.Timer(0.02, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)
