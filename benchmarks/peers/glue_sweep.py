"""Peer: the usual glue. Optuna's TPE over gamma and lr, one plain_torch run a trial, logged to MLflow on SQLite.

usage: glue_sweep.py [TRIALS]; works in a temporary folder and prints one JSON line.
"""

import json
import os
import sys
import tempfile
import time
import warnings

START = time.perf_counter()
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow
import optuna
import torch
from mlflow.entities import Metric
from plain_torch import train


def objective(trial):
    params = {"gamma": trial.suggest_float("gamma", 0.01, 0.99), "lr": trial.suggest_float("lr", 1e-4, 0.1, log=True)}
    totals, _ = train(seed=trial.number, **params)
    with mlflow.start_run() as run:
        mlflow.log_params(params)
        curve = [Metric("return", total, 0, step) for step, total in enumerate(totals)]
        mlflow.MlflowClient().log_batch(run.info.run_id, metrics=curve)
    return sum(totals[-30:]) / 30


warnings.simplefilter("ignore")
torch.set_num_threads(1)
optuna.logging.set_verbosity(optuna.logging.ERROR)
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=int(sys.argv[1]) if sys.argv[1:] else 64)
print(json.dumps({"seconds": time.perf_counter() - START, "best": study.best_params, "score": study.best_value}))
