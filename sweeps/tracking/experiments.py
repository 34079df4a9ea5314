"""Finds a folder's experiment by its id, or makes one. Each sweep has its own; trainings share one for each env."""

import itertools

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from sweeps.store.folder import Store
from sweeps.tracking.records import digest

ID = "reinforce.id"
_FOLDER = "reinforce.folder"


def find(client: MlflowClient, store: Store) -> Experiment | None:
    """A deleted experiment stays deleted. A renamed folder keeps its experiment, and a copy beside it does not."""
    found = client.search_experiments(filter_string=f"tags.`{ID}` = '{_identity(store)}'", order_by=["creation_time"])
    found.sort(key=lambda experiment: experiment.tags.get(_FOLDER) != store.name)
    return next((experiment for experiment in found if not _belongs_to_copy(experiment, store)), None)


def find_or_create(client: MlflowClient, store: Store, artifact_location: str | None) -> Experiment:
    manifest = store.manifest()
    is_sweep = manifest.kind == "sweep"
    stem = (store.name if is_sweep else f"{manifest.env} runs").replace("/", " ")  # the UI cuts names at a slash
    tags = {ID: _identity(store), "mlflow.experimentKind": "custom_model_development"}
    if is_sweep:
        tags[_FOLDER] = store.name
    names = itertools.chain([stem], (f"{stem} ({number})" for number in itertools.count(2)))
    while (experiment := find(client, store)) is None:
        try:
            return client.get_experiment(client.create_experiment(next(names), artifact_location, tags))
        except MlflowException as error:
            # Another experiment may have the name, even a deleted one. Or another process has just made ours.
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    if is_sweep and experiment.tags.get(_FOLDER) != store.name:
        client.set_experiment_tag(experiment.experiment_id, _FOLDER, store.name)
    return experiment


def folder_id(store: Store) -> str:
    """A digest of the id, which needs no quoting in a query."""
    return digest(store.manifest().id)


def _identity(store: Store) -> str:
    manifest = store.manifest()
    return folder_id(store) if manifest.kind == "sweep" else digest("trainings", manifest.env)


def _belongs_to_copy(experiment: Experiment, store: Store) -> bool:
    """Whether another folder with the same id still exists, and is the one that this experiment shows."""
    owner = Store(store.folder.parent / experiment.tags.get(_FOLDER, store.name))
    return owner.name != store.name and owner.exists() and folder_id(owner) == folder_id(store)
