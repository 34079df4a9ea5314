"""Tells, for many folders at once, which are in MLflow as they stand.

Once all of a folder is written, the run with its verdict is stamped with the sizes and times of the folder's files.
"""

import os
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.utils.file_utils import local_file_uri_to_path

from sweeps.store.folder import Store
from sweeps.tracking import experiments
from sweeps.tracking.records import ID, digest
from sweeps.tracking.runs import SUPERSEDED, search_runs

STAMP = "mlflow.reinforce.stamp"
_VERSION = 1  # raise it when the mirror has more to write of an old folder


def stamp(store: Store) -> str:
    files = []
    for folder, _, names in os.walk(store.folder):
        for name in names:
            if not name.startswith("."):  # locks, and files half written
                status = os.lstat(f"{folder}/{name}")
                files.append((name, status.st_size, status.st_mtime_ns))
    return digest(_VERSION, store.name, sorted(files))


def mirrored(client: MlflowClient, stores: list[Store]) -> dict[Store, dict[str, str]]:
    """The folders that MLflow has in full, with their links. One that has lost a run to a person is left out."""
    held = {experiment.experiment_id: experiment for experiment in experiments.holding(client, stores)}
    stamped = [run for page in search_runs(client, list(held), f"tags.`{STAMP}` != ''") for run in page]
    deleted = search_runs(client, list(held), f"tags.kind != '{SUPERSEDED}'", ViewType.DELETED_ONLY)
    damaged = {run.data.tags.get(ID) for page in deleted for run in page}
    by_stamp = {(run.data.tags[ID], run.data.tags[STAMP]): run for run in stamped if run.data.tags[ID] not in damaged}
    found = {}
    for store in filter(Store.is_finished, stores):
        if (run := by_stamp.get((experiments.folder_id(store), stamp(store)))) and not _has_lost_its_files(run):
            found[store] = experiments.pages_of(held[run.info.experiment_id], store).links()
    return found


def _has_lost_its_files(run: Run) -> bool:
    uri = str(run.info.artifact_uri)
    return uri.startswith(("file:", "/")) and not Path(local_file_uri_to_path(uri), "verdict.json").is_file()
