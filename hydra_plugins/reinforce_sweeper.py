"""`hydra/sweeper=reinforce`. Every Hydra program imports this file, so it loads the rest only when it sweeps."""

import logging
from collections.abc import Mapping
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

# Null leaves each at the default of `reinforce sweep`.
_OPTIONS = (
    *("runs", "minutes", "n_trials", "direction", "timeout"),
    *("seeds", "first_wave", "wave", "finalists", "race_seeds", "confirm_seeds", "explain_runs"),
    *("sweep", "seed", "name", "workers", "runs_per_gpu", "cluster", "track", "report", "progress", "code_changed"),
)

ConfigStore.instance().store(
    group="hydra/sweeper",
    name="reinforce",
    node={"_target_": f"{__name__}.ReinforceSweeper", "seed_key": "seed", "params": None, **dict.fromkeys(_OPTIONS)},
    provider="reinforce",
)


class ReinforceSweeper(Sweeper):
    """It has `reinforce sweep` run the app as a script."""

    def __init__(self, **options: Any) -> None:  # they are read from the config, where `${...}` is still as written
        pass

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._loader, self._config = hydra_context.config_loader, config

    def sweep(self, arguments: list[str]) -> None:
        from reinforce.errors import InputError
        from sweeps.cli import main
        from sweeps.config.hydra_app import sweep_words

        try:
            words = sweep_words(self._config, self._loader, arguments, callback=f"{__name__}.PrintScore")
        except InputError as error:
            raise SystemExit(f"Error: {error}") from None
        for name in ("reinforce", "sweeps"):  # or Hydra's handler would print each line again
            logging.getLogger(name).propagate = False
        if status := main(["sweep", *words]):
            raise SystemExit(status)


class PrintScore(Callback):
    """In each run of the app, it prints what the app returns."""

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **kwargs: Any) -> None:
        if job_return.status is JobStatus.COMPLETED:
            value = job_return.return_value
            if isinstance(value, Mapping):
                value = value.get("score", value)
            if hasattr(value, "item"):  # a scalar of NumPy or torch
                value = value.item()
            print(f"\nThe app returned {value!r}", flush=True)
