"""Keeps a process going when nobody reads what it prints: after `| head -1`, or when its terminal was closed."""

import errno
import os
import stat
import sys
from typing import Any, TextIO

_READER_GONE = (errno.EPIPE, errno.EIO, errno.EINVAL)  # a pipe, a terminal, and a pipe on Windows


def outlive_readers() -> None:
    """Only the owner of a process may call this, since it replaces `sys.stdout` and `sys.stderr`."""
    if sys.stdout is not None:
        sys.stdout = _Output(sys.stdout)
    if sys.stderr is not None:
        sys.stderr = _Output(sys.stderr)


class _Output:
    """A stream that turns to the null device once its reader has gone. A file that cannot be written still raises."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._discard_or_raise(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._discard_or_raise(error)

    def _discard_or_raise(self, error: OSError) -> None:
        descriptor = self._stream.fileno()
        if error.errno not in _READER_GONE or stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise error
        null = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null, descriptor)
        os.close(null)
