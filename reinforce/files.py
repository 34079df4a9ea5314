"""Reads and writes plain data. Every file appears whole or not at all, and loading never unpickles."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np

from reinforce.arrays import Arrays
from reinforce.errors import ReinforceError

_HEADER = "header.json"


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and, if it is to outlast a power cut, on the disk."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReinforceError(f"Cannot write {path}: {error.strerror or error}. What was saved is intact.") from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(data, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    with _readable(path):
        data: dict[str, Any] = json.loads(path.read_bytes())
    return data


def write_arrays(path: Path, header: Mapping[str, Any], arrays: Arrays, *, durable: bool = True) -> None:
    encoded = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    with replacing(path, durable=durable) as file:
        np.savez(file, allow_pickle=False, **{_HEADER: encoded}, **arrays)


def read_arrays(path: Path, prefixes: tuple[str, ...] = ("",)) -> tuple[dict[str, Any], Arrays]:
    with _readable(path), path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        names = [name for name in archive.files if name.startswith(prefixes) and name != _HEADER]
        return json.loads(archive[_HEADER].tobytes()), {name: archive[name] for name in names}


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, EOFError, BadZipFile) as error:
        raise ReinforceError(f"{path} is damaged, or was not written by reinforce.") from error
    except OSError as error:
        raise ReinforceError(f"Cannot read {path}: {error.strerror or error}.") from error
