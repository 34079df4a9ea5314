"""Tells whether a process is alive by the lock that it holds, which the system releases however it ends."""

from pathlib import Path

import filelock

LOOK_SECONDS = 0.5  # looking takes the lock for a moment, so whoever wants it waits this long


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with filelock.FileLock(path, timeout=0.05, poll_interval=0.01):  # someone else may be looking
            return False
    except OSError as error:  # or else the folder is not ours to write
        return isinstance(error, filelock.Timeout)
