"""Opens MLflow's database safely. MLflow's own first open survives neither a kill nor a second process."""

import contextlib
import os
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock
import mlflow
import platformdirs
import sqlalchemy
from mlflow import MlflowClient

from reinforce.errors import ReinforceError
from reinforce.store import replacing
from reinforce.tracking.address import Address

CACHE = Path(os.environ.get("REINFORCE_CACHE_DIR") or platformdirs.user_cache_path("reinforce")) / "mlflow"
_OURS = "/mlruns/reinforce-"  # in the artifact paths that follow the database when it moves
_ARTIFACT_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}
_POSTGRES_LOCK = 0x5245494E  # any number that all our processes agree on


def connect(address: Address) -> MlflowClient:
    if address.file:
        _prepare_file(address.file)
    with _alone(address):
        return MlflowClient(address.uri)


def artifact_location(address: Address) -> str | None:
    """For a new experiment: beside a SQLite database, and otherwise wherever MLflow chooses."""
    return f"{address.file.parent}{_OURS}{uuid.uuid4().hex[:12]}" if address.file else None


def flush(address: Address) -> None:
    """Moves SQLite's log into the database, so that a copy of that one file is complete."""
    if address.file:
        with contextlib.closing(sqlite3.connect(address.file)) as database:
            database.execute("PRAGMA wal_checkpoint(PASSIVE)")


@contextlib.contextmanager
def _alone(address: Address) -> Iterator[None]:
    """Lets one process at a time create the tables. It also fails at once where MLflow would retry for minutes."""
    if address.file or not address.is_database:
        yield
        return
    with sqlalchemy.create_engine(address.uri, poolclass=sqlalchemy.NullPool).connect() as connection:
        if address.dialect == "postgresql":
            connection.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_lock(_POSTGRES_LOCK)))
            connection.commit()  # the lock outlasts the transaction, which a migration would wait for
        yield


def _prepare_file(path: Path) -> None:
    with filelock.FileLock(f"{path}.lock"):
        is_new = not path.exists() or not path.stat().st_size
        if is_new:
            for leftover in ("-wal", "-shm"):  # of a database that was deleted
                Path(f"{path}{leftover}").unlink(missing_ok=True)
            empty = _empty_database()
            with replacing(path) as file:
                file.write(empty)
        with contextlib.closing(sqlite3.connect(path, timeout=20)) as database, database:
            if is_new:
                default = str(path.parent / "mlruns" / "0")
                database.execute("UPDATE experiments SET artifact_location = ? WHERE experiment_id = 0", [default])
            _follow_move(database, path.parent)


def _empty_database() -> bytes:
    """Migrating a new database costs more than logging a sweep, so it is done once for each version of MLflow."""
    cached = CACHE / f"empty-{mlflow.__version__}.db"
    with contextlib.suppress(OSError):
        return cached.read_bytes()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, "mlflow.db")
        MlflowClient(Address.of_file(path).uri)
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA journal_mode = WAL")  # the UI can then read while a sweep writes
        empty = path.read_bytes()
    with contextlib.suppress(ReinforceError), replacing(cached) as file:  # the cache may be read-only
        file.write(empty)
    return empty


def _follow_move(database: sqlite3.Connection, folder: Path) -> None:
    """MLflow stores absolute paths, and has no call that changes them."""
    values = {"ours": _OURS, "folder": str(folder)}
    for table, column in _ARTIFACT_COLUMNS.items():
        moved = f":folder || substr({column}, instr({column}, :ours))"
        database.execute(
            f"UPDATE {table} SET {column} = {moved} WHERE instr({column}, :ours) AND {column} != {moved}", values
        )
