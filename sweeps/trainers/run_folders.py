"""The folder that each run gets for its files."""

import contextlib
import shutil
import tempfile
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from reinforce.config.redaction import knows_secrets, redact
from reinforce.errors import ReinforceError
from reinforce.files import replacing, writing
from sweeps.trainers.output_log import LOG_NAME

_PIECE_BYTES = 2**22


class FilePiece(NamedTuple):
    """Part of a file that a worker on another machine sends home."""

    key: str
    seed: int
    name: str  # its path inside the run's folder
    offset: int
    content: bytes


def emptied(folder: Path) -> Path:
    """A run that starts again must not find what it wrote before it was interrupted."""
    with writing(folder):
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
    return folder


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="reinforce-run-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def redact_logs(folder: Path) -> None:
    """Takes secrets out of logs, such as the one that Hydra writes. The formats of other files are unknown."""
    if not knows_secrets():
        return
    for path in folder.rglob("*.log"):
        if path.is_file() and not path.is_symlink():
            with path.open(errors="surrogateescape", newline="") as log, replacing(path, durable=False) as clean:
                clean.writelines(redact(line).encode(log.encoding, "surrogateescape") for line in log)


def pieces_of(folder: Path, key: str, seed: int) -> Iterator[FilePiece]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                for offset in range(0, max(path.stat().st_size, 1), _PIECE_BYTES):
                    yield FilePiece(key, seed, path.relative_to(folder).as_posix(), offset, file.read(_PIECE_BYTES))


def write_piece(folder: Path, piece: FilePiece) -> None:
    path = folder / piece.name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise ReinforceError(f"A worker sent the file {piece.name}, which lies outside its run's folder.")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("r+b" if piece.offset else "wb") as file:
            file.seek(piece.offset)
            file.write(piece.content)


def keep_only(runs: Path, keys: Container[str]) -> None:
    """Removes the files of all other trials' runs, but not what they printed."""
    with writing(runs):
        for folder in sorted(runs.glob("*/*")):
            if folder.parent.name in keys or not folder.resolve().is_relative_to(runs.parent.resolve()):
                continue
            for path in folder.glob("*"):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                elif path.name != LOG_NAME:
                    path.unlink()
            with contextlib.suppress(OSError):  # only empty ones go
                folder.rmdir()
                folder.parent.rmdir()
