"""Logs a folder's exported policy as an MLflow model."""

import platform
import shutil
import tempfile
from pathlib import Path

import mlflow
import yaml
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModel, LoggedModelOutput, RunInfo
from mlflow.exceptions import MlflowException
from mlflow.models import Model

_NAME = "policy"
_ENVIRONMENT = "python_env.yaml"


def log_model(client: MlflowClient, source: Path, run: RunInfo) -> str:
    """Returns its URI. `pyfunc.log_model` would do this, but first scans every installed package, which is slow."""
    # One that was cut short, or has lost its files, is filled in: a registered version may point at it.
    model = next((model for model in models_of(client, run) if model.name == _NAME), None)
    model = model or client.create_logged_model(run.experiment_id, _NAME, source_run_id=run.run_id)
    # Its signature lets `predict` be asked for greedy or sampled actions. `Model.load` would take the path for a URI.
    exported = Model.from_dict(yaml.safe_load((source / "MLmodel").read_bytes()))
    description = Model(
        run_id=run.run_id, model_id=model.model_id, signature=exported.signature, metadata=exported.metadata
    )
    pyfunc.add_to_model(description, "reinforce_policy", data="policy.npz", code="code", python_env=_ENVIRONMENT)
    environment = {
        "python": platform.python_version(),
        "build_dependencies": ["pip"],
        "dependencies": [f"mlflow=={mlflow.__version__}", "-r requirements.txt"],
    }
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
        Path(folder, _ENVIRONMENT).write_text(yaml.safe_dump(environment))
        description.save(Path(folder, "MLmodel"))
        client.log_model_artifacts(model.model_id, folder)
    client.finalize_logged_model(model.model_id, "READY")
    outputs = client.get_run(run.run_id).outputs
    if not outputs or all(output.model_id != model.model_id for output in outputs.model_outputs):
        client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, step=0)])
    return str(model.model_uri)


def models_of(client: MlflowClient, run: RunInfo) -> list[LoggedModel]:
    return list(client.search_logged_models([run.experiment_id], f"source_run_id = '{run.run_id}'"))


def is_registered(client: MlflowClient, run: RunInfo) -> bool:
    """Whether a version in the model registry comes from this run. If the registry cannot be asked, one may."""
    try:
        return bool(client.search_model_versions(f"run_id = '{run.run_id}'"))
    except MlflowException:
        return True
