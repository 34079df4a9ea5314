"""Logs a folder's exported policy as an MLflow model."""

import tempfile
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, RunInfo
from mlflow.models import Model


def log_model(client: MlflowClient, source: Path, run: RunInfo) -> str:
    """Returns its URI. `pyfunc.log_model` does the same, but only through MLflow's global state."""
    model = client.create_logged_model(run.experiment_id, "policy", source_run_id=run.run_id)
    with tempfile.TemporaryDirectory() as folder:
        mlflow.pyfunc.save_model(
            folder,
            loader_module="reinforce_policy",
            data_path=str(source / "policy.npz"),
            code_paths=[str(path) for path in sorted(source.glob("code/*")) if path.name != "__pycache__"],
            pip_requirements=str(source / "requirements.txt"),
            mlflow_model=Model(run_id=run.run_id, model_id=model.model_id, model_uuid=model.model_id),
        )
        client.log_model_artifacts(model.model_id, folder)
    client.finalize_logged_model(model.model_id, "READY")
    client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, step=0)])
    return str(model.model_uri)


def delete_models(client: MlflowClient, run: RunInfo) -> None:
    for model in client.search_logged_models([run.experiment_id], f"source_run_id = '{run.run_id}'"):
        client.delete_logged_model(model.model_id)
