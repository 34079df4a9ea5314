"""Notices an edit of the user's code while a command runs, where workers could pick it up."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from reinforce.config.settings import Settings
from reinforce.errors import ReinforceError
from reinforce.sources.digests import file_digest, sources_of
from reinforce.sources.loaded import loaded_from


class EditWatch:
    """A worker that `inherits` this process's modules is safe from edits to those, but imports the others itself."""

    def __init__(self, structures: Iterable[Settings], *, inherits: bool) -> None:
        sources = sources_of(structures)
        paths = {path.resolve() for path in sources.files}
        if inherits and paths:
            paths -= {Path(str(module.__file__)).resolve() for module in loaded_from(paths)}
        self._programs = {path.resolve() for path in sources.programs}
        paths |= self._programs
        self._digests = {path: file_digest(path, path in self._programs) for path in paths}
        self._times = {path: path.stat().st_mtime_ns for path in paths}

    def check(self) -> None:
        for path, digest in self._digests.items():
            with contextlib.suppress(OSError):  # an editor may be replacing it just now
                written = path.stat().st_mtime_ns
                if written != self._times[path] and file_digest(path, path in self._programs) != digest:
                    raise ReinforceError(
                        f"{path.name} was edited while this command ran, so runs could mix old and new code. "
                        "Undo the edit, or resume with code_changed=harmless if it affects no result."
                    )
                self._times[path] = written
