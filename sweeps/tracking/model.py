"""Logs a folder's exported policy as an MLflow model that says what it is, and how to call it."""

import platform
import shutil
import tempfile
from pathlib import Path

import mlflow
import yaml
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, RunInfo
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.models.utils import _save_example

from sweeps.store.verdict import Verdict
from sweeps.tracking import descriptions, notes, records

MODEL = "model_uri"  # a tag of the runs that lead to it
_NAME = "policy"
_OUR_NOTE = "mlflow.reinforce.description"  # a digest of what we wrote
_VIRTUALENV, _CONDA = "python_env.yaml", "conda.yaml"
_SNIPPET = """\
import mlflow
import numpy as np

policy = mlflow.pyfunc.load_model("{uri}")
actions = policy.predict({example})"""
_REMEMBERS = '\n# It remembers each row from call to call. At the start of an episode, add params={"reset": True}.'


class OldServer(Exception):
    """MLflow 2 has no logged models."""


def log_model(client: MlflowClient, source: Path, run: RunInfo, verdict: Verdict) -> str:
    """Returns its URI. `pyfunc.log_model` would do this, but first scans every installed package, which is slow."""
    # One that was cut short, or has lost its files, is filled in: a registered version may point at it.
    model = next((model for model in _search(client, run) if model.name == _NAME), None)
    params = records.params(verdict.best.settings, verdict.best.params, verdict.best_run.seed, 1)
    model = model or client.create_logged_model(run.experiment_id, _NAME, source_run_id=run.run_id, params=params)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
        note = descriptions.model_note(verdict, _describe(Path(folder), model))
        Path(folder, "README.md").write_text(note, encoding="utf-8")
        client.log_model_artifacts(model.model_id, folder)
    if notes.DESCRIPTION not in model.tags:
        client.set_logged_model_tags(model.model_id, {notes.DESCRIPTION: note, _OUR_NOTE: records.digest(note)})
    scores = [
        Metric(key, value, run.start_time, step, model_id=model.model_id)
        for key, value, step in records.model_points(verdict)
    ]
    client.log_batch(run.run_id, scores)
    client.finalize_logged_model(model.model_id, "READY")
    return str(model.model_uri)


def link(client: MlflowClient, run: RunInfo, uri: str) -> None:
    """Lists the model on the run's page."""
    model_id, outputs = uri.removeprefix("models:/"), client.get_run(run.run_id).outputs
    if not outputs or all(output.model_id != model_id for output in outputs.model_outputs):
        client.log_outputs(run.run_id, [LoggedModelOutput(model_id, step=0)])


def models_of(client: MlflowClient, run: RunInfo) -> list[LoggedModel]:
    try:
        return _search(client, run)
    except OldServer:
        return []


def has_edits(model: LoggedModel) -> bool:
    """Whether a person has tagged it, or written on its page."""
    note = model.tags.get(notes.DESCRIPTION)
    has_note = note and records.digest(note) != model.tags.get(_OUR_NOTE)
    return bool(has_note) or any(not name.startswith("mlflow.") for name in model.tags)


def is_registered(client: MlflowClient, run: RunInfo) -> bool:
    """Whether a version in the model registry comes from this run. If the registry cannot be asked, one may."""
    try:
        return bool(client.search_model_versions(f"run_id = '{run.run_id}'"))
    except MlflowException:
        return True


def _search(client: MlflowClient, run: RunInfo) -> list[LoggedModel]:
    try:
        return list(client.search_logged_models([run.experiment_id], f"source_run_id = '{run.run_id}'"))
    except MlflowException as error:
        if error.error_code == "ENDPOINT_NOT_FOUND":
            raise OldServer from error
        raise


def _describe(folder: Path, model: LoggedModel) -> str:
    """Writes MLmodel, the example and the environments. Returns the lines of Python that call the model."""
    from sweeps.tracking.signature import as_code, example_and_signature  # it loads Gymnasium

    exported = Model.from_dict(yaml.safe_load((folder / "MLmodel").read_bytes()))  # `load` takes the path for a URI
    example, signature = example_and_signature(folder / "policy.npz", exported.get_params_schema())
    description = Model(
        run_id=model.source_run_id, model_id=model.model_id, signature=signature, metadata=exported.metadata
    )
    _save_example(description, example, str(folder))
    environments = {"python_env": _VIRTUALENV, "conda_env": _CONDA}
    pyfunc.add_to_model(description, "reinforce_policy", data="policy.npz", code="code", **environments)
    description.save(folder / "MLmodel")

    python = platform.python_version()
    packages = [f"mlflow=={mlflow.__version__}", *(folder / "requirements.txt").read_text().split()]
    virtualenv = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    conda = {"name": _NAME, "channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": packages}]}
    (folder / "requirements.txt").write_text("".join(f"{package}\n" for package in packages))
    (folder / _VIRTUALENV).write_text(yaml.safe_dump(virtualenv))
    (folder / _CONDA).write_text(yaml.safe_dump(conda))
    remembers = any(param.name == "reset" for param in signature.params)
    return _SNIPPET.format(uri=model.model_uri, example=as_code(example)) + (_REMEMBERS if remembers else "")
