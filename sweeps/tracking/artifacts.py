"""Uploads a finished folder's files to the run that holds its verdict."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import Run

from sweeps.store.folder import Store
from sweeps.store.trial import is_key_of, split_key
from sweeps.store.verdict import BestRun
from sweeps.tracking import records
from sweeps.tracking.model import MODEL
from sweeps.tracking.runs import FILES, Runs

_PATTERNS = ("report.html", "*.csv", "*.csv.gz", "table.*", "policy.gif", "best.yaml", "verdict.json", "manifest.json")


def upload(
    client: MlflowClient, runs: Runs, run: Run, store: Store, best_run: BestRun, missing: list[Path], has_weights: bool
) -> Iterator[None]:
    run_id = run.info.run_id
    if runs.tag(run, FILES) and not client.list_artifacts(run_id):  # the database came without them
        runs.set_tags(run, {MODEL: None, FILES: None})
    if missing and runs.tag(run, FILES):  # what MLflow has dates from when the folder was complete
        return
    files = [path for pattern in _PATTERNS for path in sorted(store.folder.glob(pattern)) if path not in missing]
    own_files = [*_files_of_runs(store, best_run), *_files_within(store, "models", store.folder.glob("models/*"))]
    contents = records.digest([_checksum(path) for path in (*files, *own_files)])
    if runs.tag(run, FILES) == contents:
        return
    with tempfile.TemporaryDirectory() as scratch:
        if has_weights:
            weights = Path(scratch, "weights.npz")
            np.savez(weights, allow_pickle=False, **records.weights(store, best_run.key, best_run.seed))
            files.append(weights)
        for path in files:
            client.log_artifact(run_id, str(path))
            yield
    for path in own_files:
        client.log_artifact(run_id, str(path), path.parent.relative_to(store.folder).as_posix())
        yield
    if not missing:
        runs.set_tags(run, {FILES: contents})


def _files_of_runs(store: Store, best_run: BestRun) -> list[Path]:
    """The files that the winner's runs wrote, at every stage."""
    number = split_key(best_run.key)[1]
    return _files_within(store, "runs", (each for each in store.run_folders.glob("*") if is_key_of(each.name, number)))


def _files_within(store: Store, parent: str, folders: Iterable[Path]) -> list[Path]:
    """A link could lead to any file, so none is followed."""
    paths = (path for folder in folders for path in folder.glob("**/*"))
    inside = store.folder.resolve() / parent
    return sorted(path for path in paths if path.is_file() and path.resolve().is_relative_to(inside))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
