"""Finds a folder's experiment, or makes one. Each sweep has its own; trainings share one for each environment.

Where MLflow's own variables name an experiment, a folder is a guest in that, and remembers it for later commands.
"""

import getpass
import os

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from reinforce.errors import ReinforceError
from reinforce.files import read_json, write_json
from sweeps.store.folder import Store
from sweeps.tracking.address import Address
from sweeps.tracking.pages import Pages
from sweeps.tracking.records import ID, digest

_FOLDER = "reinforce.folder"
_HOST = ".mlflow-experiment.json"
_KIND = {"mlflow.experimentKind": "custom_model_development"}
_NAME_VARIABLE, _ID_VARIABLE = "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"


def find(client: MlflowClient, store: Store) -> Experiment | None:
    found = _named(client) if _is_named() else (_remembered(client, [store]) or _own(client, store))
    return found[0] if found else None


def find_or_create(client: MlflowClient, store: Store, artifact_location: str | None) -> Experiment:
    if _is_named():
        while not (named := _named(client)):
            _create(client, os.environ[_NAME_VARIABLE], artifact_location, _KIND)
        write_json(store.folder / _HOST, {"place": _place(), "experiment": [named[0].experiment_id, named[0].name]})
        return named[0]
    if remembered := _remembered(client, [store]):
        return remembered[0]
    return _find_or_create_own(client, store, artifact_location)


def _find_or_create_own(client: MlflowClient, store: Store, artifact_location: str | None) -> Experiment:
    """Looks again before each name that it tries, since another process may be making the same experiment."""
    manifest = store.manifest()
    tags = {ID: _identity(store)} | _KIND
    if manifest.kind == "sweep":
        stem = store.name
        tags[_FOLDER] = store.name
    else:
        stem = f"{manifest.env} runs"
    stem = stem.replace("/", " ")  # the UI cuts names at a slash
    attempt = 1
    while True:
        found = _own(client, store)
        for experiment in found:
            if _claim(client, experiment, tags):
                return experiment
        if attempt > 1:
            name = f"{stem} ({attempt})"
        elif found:  # they belong to other users
            name = f"{stem} ({user()})"
        else:
            name = stem
        if created := _create(client, name, artifact_location, tags):
            return created
        attempt += 1


def holding(client: MlflowClient, stores: list[Store]) -> list[Experiment]:
    """Every experiment that `find` could give for any of these folders."""
    if _is_named():
        return _named(client)
    identities, found, token = set(map(_identity, stores)), _remembered(client, stores), None
    while True:
        page = client.search_experiments(filter_string=f"tags.`{ID}` != ''", page_token=token)
        found += [experiment for experiment in page if experiment.tags[ID] in identities]
        if not (token := page.token):
            return found


def pages_of(experiment: Experiment, store: Store) -> Pages:
    return Pages(experiment.experiment_id, None if experiment.tags.get(ID) == _identity(store) else folder_id(store))


def folder_id(store: Store) -> str:
    """A digest of the id, which needs no quoting in a query."""
    return digest(store.manifest().id)


def is_copy(name: str, store: Store) -> bool:
    """Whether another folder of this name lies beside it, and has the same id."""
    other = Store(store.folder.parent / name)
    return other.name != store.name and other.exists() and folder_id(other) == folder_id(store)


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user with no name
        return "unknown"


def _is_named() -> bool:
    return bool(os.environ.get(_NAME_VARIABLE) or os.environ.get(_ID_VARIABLE))


def _named(client: MlflowClient) -> list[Experiment]:
    """The experiment that MLflow's variables name. The list is empty if it has yet to be made."""
    name, number = os.environ.get(_NAME_VARIABLE), os.environ.get(_ID_VARIABLE)
    experiment = client.get_experiment(number) if number else client.get_experiment_by_name(str(name))
    if experiment is None:
        return []
    if name and experiment.name != name:
        raise ReinforceError(f"{_NAME_VARIABLE} and {_ID_VARIABLE} name different experiments. Unset one")
    if experiment.lifecycle_stage == "deleted":
        variable = _ID_VARIABLE if number else _NAME_VARIABLE
        raise ReinforceError(f"{variable} names a deleted experiment. Restore it, or name another")
    return [experiment]


def _remembered(client: MlflowClient, stores: list[Store]) -> list[Experiment]:
    """The experiments that these folders are guests in, unless they have been deleted or renamed."""
    hosts = [read_json(store.folder / _HOST) for store in stores if (store.folder / _HOST).is_file()]
    known = {tuple(host["experiment"]) for host in hosts if host["place"] == _place()}
    found = filter(None, (client.get_experiment_by_name(name) for _, name in known))
    return [each for each in found if (each.experiment_id, each.name) in known and each.lifecycle_stage == "active"]


def _place() -> str:
    address = Address.current()
    return digest(address.file.name if address.file else str(address), user())  # a file moves with its project


def _own(client: MlflowClient, store: Store) -> list[Experiment]:
    """A deleted experiment stays deleted. A renamed folder keeps its experiment, and a copy beside it does not."""
    found = client.search_experiments(filter_string=f"tags.`{ID}` = '{_identity(store)}'", order_by=["creation_time"])
    found.sort(key=lambda experiment: experiment.tags.get(_FOLDER) != store.name)
    return [experiment for experiment in found if not is_copy(experiment.tags.get(_FOLDER, store.name), store)]


def _create(client: MlflowClient, name: str, location: str | None, tags: dict[str, str]) -> Experiment | None:
    """None if another experiment has the name, even a deleted one. Another process may just have made ours."""
    try:
        return client.get_experiment(client.create_experiment(name, location, tags))
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
        return None


def _claim(client: MlflowClient, experiment: Experiment, tags: dict[str, str]) -> bool:
    """Tags the experiment as this folder's. False if it is another user's, which only a write reveals."""
    key = _FOLDER if _FOLDER in tags else ID
    try:
        client.set_experiment_tag(experiment.experiment_id, key, tags[key])
    except MlflowException as error:
        if error.error_code != "PERMISSION_DENIED":
            raise
        return False
    return True


def _identity(store: Store) -> str:
    manifest = store.manifest()
    return folder_id(store) if manifest.kind == "sweep" else digest("trainings", manifest.env)
