"""Keeps what one run of a command prints, up to a limit, and with no secret in it."""

from collections import deque
from pathlib import Path

from reinforce.config.redaction import redact

LOG_NAME = "output.log"
MOST_BYTES = 2**20
_SHOWN_LINES, _SHOWN_WIDTH = 12, 300


class OutputLog:
    """The first half of the limit is written as it arrives. The other half is the output's end."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self._written = self._held = self._dropped = 0
        self._end: deque[bytes] = deque()
        self._last: deque[str] = deque(maxlen=_SHOWN_LINES)

    def write(self, line: str) -> None:
        line = redact(line)
        if line.strip():
            self._last.append(line.rstrip()[:_SHOWN_WIDTH])
        encoded = line.encode()
        if not self._end and self._written + len(encoded) <= MOST_BYTES // 2:
            self._written += self._file.write(encoded)
            return
        self._end.append(encoded)
        self._held += len(encoded)
        while self._held > MOST_BYTES // 2 - 100:  # with room for the line that says what was dropped
            size = len(self._end.popleft())
            self._held, self._dropped = self._held - size, self._dropped + size

    def last_lines(self) -> str:
        return "\n".join(["Its output ends with:", *self._last]) if self._last else "It printed nothing."

    def close(self) -> None:
        with self._file:
            if self._dropped:
                self._file.write(f"[{self._dropped:,} bytes are left out here]\n".encode())
            self._file.write(b"".join(self._end))
