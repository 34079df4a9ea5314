"""The job by which a cluster's worker shows that it can train what the driver can."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from reinforce.config.settings import Settings
from reinforce.envs.inspection import inspect
from reinforce.envs.task import Task
from reinforce.errors import InputError
from reinforce.sources.digests import changed, source_digests
from reinforce.training.trainer import Trainer


@dataclass(frozen=True, eq=False)
class WorkerCheck:
    structures: list[tuple[Settings, Task]]
    digests: dict[str, str]  # of the user's code, as the driver has it
    runs_users_code: bool

    @staticmethod
    def of(structures: list[Settings], runs_users_code: bool) -> "WorkerCheck":
        tasks = [(settings, inspect(settings.env)) for settings in structures]
        return WorkerCheck(tasks, _file_digests(structures), runs_users_code)

    def prepare(self) -> None:
        for settings, task in self.structures:
            task.blueprint.makers()
            gym.registry.setdefault(task.blueprint.spec.id, task.blueprint.spec)  # it may come from a notebook
            Trainer(settings, task).load_kernels(settings)
        if files := changed(self.digests, _file_digests([settings for settings, _ in self.structures])):
            raise InputError(f"its copy of {', '.join(files)} differs from the one here. Give it the same code.")

    def __call__(self) -> Iterator[Any]:
        for _, task in self.structures:
            task.blueprint.make(task.max_steps).close()
        return iter(())


def _file_digests(structures: list[Settings]) -> dict[str, str]:
    """Code that has no file travels with each job, so it cannot differ."""
    return {name: digest for name, digest in source_digests(structures).items() if name.endswith(".py")}
