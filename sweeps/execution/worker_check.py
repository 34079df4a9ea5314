"""The job by which a cluster's worker shows that it can train what the driver can."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from reinforce.config.settings import Settings
from reinforce.envs.inspection import inspect
from reinforce.envs.task import Task
from reinforce.sources.digests import require_same_files, source_digests
from reinforce.training.trainer import Trainer


@dataclass(frozen=True, eq=False)
class WorkerCheck:
    structures: list[tuple[Settings, Task]]
    digests: dict[str, str]  # of the user's code, as the driver has it
    runs_users_code: bool

    @staticmethod
    def of(structures: list[Settings], runs_users_code: bool) -> "WorkerCheck":
        tasks = [(settings, inspect(settings.env)) for settings in structures]
        return WorkerCheck(tasks, source_digests(structures), runs_users_code)

    def prepare(self) -> None:
        for settings, task in self.structures:
            task.blueprint.makers()
            gym.registry.setdefault(task.blueprint.spec.id, task.blueprint.spec)  # it may come from a notebook
            Trainer(settings, task).load_kernels(settings)
        require_same_files(self.digests, [settings for settings, _ in self.structures])

    def __call__(self) -> Iterator[Any]:
        for _, task in self.structures:
            task.blueprint.make(task.max_steps).close()
        return iter(())
