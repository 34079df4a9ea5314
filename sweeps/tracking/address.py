"""Where MLflow keeps its records, and how to name that place without giving away its credentials."""

import contextlib
import hashlib
import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

import filelock

from reinforce.config.cache import CACHE
from reinforce.config.redaction import as_whole_word
from reinforce.errors import ReinforceError
from sweeps.store.locks import LOOK_SECONDS, is_locked

HOST = "127.0.0.1"
DEFAULT_PORT = 5000
_SQLITE = "sqlite:///"
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")

_QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_DISABLE_AGENT_HINT": "1", "MLFLOW_MODEL_CATALOG_URI": ""}


def environment(**defaults: str) -> dict[str, str]:
    """The variables for a process that imports MLflow. The user's own values win."""
    return _QUIET | defaults | dict(os.environ)


def fail_fast(seconds: int, retries: int) -> dict[str, str]:
    """MLflow's defaults wait four minutes on a closed port. Retries come within a second, or when the server asks."""
    retrying = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": str(retries), "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}
    return retrying | {"MLFLOW_HTTP_REQUEST_TIMEOUT": str(seconds), "PGCONNECT_TIMEOUT": str(seconds)}


@dataclass(frozen=True)
class Address:
    uri: str = field(repr=False)

    @staticmethod
    def current() -> "Address":
        uri = os.environ.get("MLFLOW_TRACKING_URI") or Address.of_file(Path("mlflow.db")).uri
        # SQLAlchemy's default driver depends on its version; this is the one in our `postgres` extra.
        return Address(re.sub("^postgres(ql)?:", "postgresql+psycopg2:", uri))

    @staticmethod
    def of_file(path: Path) -> "Address":
        """SQLAlchemy unquotes the path from version 2.1 on, which is why we require it."""
        return Address(_SQLITE + quote(path.absolute().as_posix(), safe="/:"))

    @property
    def dialect(self) -> str:
        return re.split("[+:]", self.uri)[0]

    @property
    def is_server(self) -> bool:
        return self.dialect in ("http", "https")

    @property
    def is_database(self) -> bool:
        return self.dialect in _DATABASES

    @property
    def file(self) -> Path | None:
        """The database, if it is SQLite."""
        if not self.uri.startswith(_SQLITE):
            return None
        return Path(unquote(self.uri.removeprefix(_SQLITE).partition("?")[0])).absolute()

    def __str__(self) -> str:
        return str(self.file or re.sub(r"^([\w+]+://)?.*@", r"\1", self._without_query()).rstrip("/"))

    def site(self, port: int | None = None) -> str:
        """Where the UI is, or will be once `reinforce ui` runs."""
        return str(self) if self.is_server else f"http://{HOST}:{port or self._ui_port() or DEFAULT_PORT}"

    def has_ui(self) -> bool:
        return self.is_server or self._ui_port() is not None

    @contextlib.contextmanager
    def announcing(self, port: int) -> Iterator[None]:
        """Lets other commands link to the UI on this port."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, ReinforceError):  # the cache may be read-only
                stack.enter_context(filelock.FileLock(self._announcements / str(port), timeout=LOOK_SECONDS))
            yield

    @property
    def _announcements(self) -> Path:
        """A file for each port, which is locked while a UI serves this database there."""
        place = str(self.file.resolve() if self.file else self)
        return CACHE / "ui" / hashlib.sha256(os.fsencode(place)).hexdigest()[:16]

    def _ui_port(self) -> int | None:
        return next((int(path.name) for path in sorted(self._announcements.glob("[0-9]*")) if is_locked(path)), None)

    def explain(self, error: BaseException) -> str:
        """The first line of the innermost error: the outer ones add only URLs and SQL."""
        if isinstance(error, ReinforceError):  # ours are written for people, and hold no credentials
            return str(error).rstrip(".")
        while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
            error = cause
        if isinstance(error, ModuleNotFoundError) and error.name == "psycopg2":
            return "PostgreSQL needs a driver. Install it with `pip install psycopg2-binary`"
        line = self.redact(str(error).strip() or type(error).__name__).splitlines()[0]
        return textwrap.shorten(line, 300).rstrip(".")

    def redact(self, text: str) -> str:
        """Libraries quote the URI in their errors: whole or in parts, escaped or not."""
        if self.file:
            return text
        login = self._without_query().split("//", 1)[-1].rpartition("@")[0]
        secrets = [login, *login.split(":", 1), *re.findall(r"(?i)[?&]\w*(?:user|pass|pwd|token)\w*=([^&]+)", self.uri)]
        secrets += re.split("[@/?#]", login.partition(":")[2])  # where a parser cuts a password that was not escaped
        forms = {form for secret in secrets for form in (secret, unquote(secret), quote(secret, safe="")) if form}
        for form in sorted(forms, key=len, reverse=True):
            text = re.sub(as_whole_word(form), "***", text)
        return text

    def _without_query(self) -> str:
        return re.sub(r"\?\w+=.*", "", self.uri)
