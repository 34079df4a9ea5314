"""Opens MLflow's database safely. MLflow's own first open survives neither a kill nor a second process."""

import contextlib
import shlex
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock
import mlflow
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow import MlflowClient
from mlflow.store import db_migrations
from sqlalchemy import Connection, Engine, event

from reinforce.config.cache import CACHE
from reinforce.errors import ReinforceError
from reinforce.files import replacing
from sweeps.tracking.address import Address

_OURS = "/mlruns/reinforce-"  # in the artifact paths that follow the database when it moves
_ARTIFACT_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_POSTGRES_LOCK = 0x5245494E  # any number that all our processes agree on


@contextlib.contextmanager
def connected(address: Address) -> Iterator[MlflowClient]:
    if address.file:
        with _tuned_connections():
            yield _open_file(address.file, address)
    else:
        yield _open_remote(address)


def artifact_location(address: Address) -> str | None:
    """For a new experiment: beside a SQLite database, and otherwise wherever MLflow chooses."""
    return f"{address.file.parent.as_uri()}{_OURS}{uuid.uuid4().hex[:12]}" if address.file else None


def _open_remote(address: Address) -> MlflowClient:
    if not address.is_database:
        return MlflowClient(address.uri)
    with _connect(address) as connection:
        if address.dialect == "postgresql":  # one process at a time makes the tables
            connection.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_lock(_POSTGRES_LOCK)))
        _refuse_other_versions(connection, address)
        connection.commit()  # the lock outlasts the transaction, which making the tables would wait for
        return MlflowClient(address.uri)


def _open_file(path: Path, address: Address) -> MlflowClient:
    with filelock.FileLock(f"{path}.lock"):
        if not path.exists() or not path.stat().st_size:
            _create(path)
        with _connect(address) as connection:
            _refuse_other_versions(connection, address)
        client = MlflowClient(address.uri)
        with contextlib.closing(sqlite3.connect(path, timeout=20)) as database, database:
            _follow_move(database, path.parent)
    return client


def _connect(address: Address) -> Connection:
    """Fails at once, where MLflow would retry for minutes."""
    patience = {"timeout": 20} if address.file else {}  # for another writer of the file
    return sqlalchemy.create_engine(address.uri, poolclass=sqlalchemy.NullPool, connect_args=patience).connect()


def _refuse_other_versions(connection: Connection, address: Address) -> None:
    """MLflow upgrades an older database as it opens it, and the MLflow that owns the database then refuses it."""
    if not sqlalchemy.inspect(connection).has_table("experiments"):
        return
    if not connection.scalar(sqlalchemy.text("SELECT count(*) FROM experiments")):  # making the tables was cut short
        return
    found = MigrationContext.configure(connection).get_current_revision()
    known = [script.revision for script in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]  # newest first
    if found == known[0]:
        return
    if found is None or found in known:
        uri = shlex.quote(address.uri) if address.file else '"$MLFLOW_TRACKING_URI"'  # which may hold a password
        age, remedy = "an older", f"If nothing else needs that version, back it up and run `mlflow db upgrade {uri}`"
    else:
        age, remedy = "a newer", "Upgrade MLflow here"
    raise ReinforceError(
        f"it belongs to {age} MLflow than {mlflow.__version__}, and was left alone. "
        f"{remedy}, or else set MLFLOW_TRACKING_URI to another database"
    )


@contextlib.contextmanager
def _tuned_connections() -> Iterator[None]:
    """MLflow offers no way to set up its connections, or to close them."""
    engines: set[Engine] = set()

    def adopt(connection: Connection) -> None:
        engines.add(connection.engine)

    event.listen(Engine, "connect", _relax_syncing)
    event.listen(Engine, "engine_connect", adopt)
    try:
        yield
    finally:
        event.remove(Engine, "connect", _relax_syncing)
        event.remove(Engine, "engine_connect", adopt)
        for engine in engines:
            engine.dispose()  # folds SQLite's log into the database, so that a copy of that one file is whole


def _relax_syncing(connection: sqlite3.Connection, _: object) -> None:
    """With a write-ahead log, not waiting for the disk at each commit risks only what a sync writes again."""
    if connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        connection.execute("PRAGMA synchronous = NORMAL")


def _create(path: Path) -> None:
    empty = _empty_database()
    for leftover in ("-wal", "-shm"):  # of a database that was deleted
        Path(f"{path}{leftover}").unlink(missing_ok=True)
    with replacing(path) as file:
        file.write(empty)


def _empty_database() -> bytes:
    """Migrating a new database costs more than logging a sweep, so it is done once for each version of MLflow."""
    cached = CACHE / "mlflow" / f"empty-{mlflow.__version__}.db"
    with contextlib.suppress(OSError):
        return cached.read_bytes()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, "mlflow.db")
        MlflowClient(Address.of_file(path).uri)
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute("UPDATE experiments SET artifact_location = ?", [f"{_OURS}default"])
            database.commit()
            database.execute("PRAGMA journal_mode = WAL")  # the UI can then read while a sweep writes
        empty = path.read_bytes()
    with contextlib.suppress(ReinforceError), replacing(cached) as file:  # the cache may be read-only
        file.write(empty)
    return empty


def _follow_move(database: sqlite3.Connection, folder: Path) -> None:
    """MLflow stores absolute paths, and has no call that changes them."""
    values = {"ours": _OURS, "folder": folder.as_uri()}
    for table, column in _ARTIFACT_COLUMNS:
        moved = f":folder || substr({column}, instr({column}, :ours))"
        database.execute(
            f"UPDATE {table} SET {column} = {moved} WHERE instr({column}, :ours) AND {column} != {moved}", values
        )
