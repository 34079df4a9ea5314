"""The job by which a process shows that it can run the user's trainer, before anything is written.

It reports the defaults of a function's arguments.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reinforce.config.settings import Settings
from reinforce.sources.digests import require_same_files
from sweeps.trainers.function import Function
from sweeps.trainers.job import enter, load


@dataclass(frozen=True, eq=False)
class TrainerCheck:
    structures: list[Settings]
    working_directory: Path
    digests: dict[str, str] | None = None  # of the user's code as the driver has it, for another machine
    runs_users_code: bool = True

    def prepare(self) -> None:
        enter(self.working_directory)

    def __call__(self) -> Iterator[Any]:
        for settings in self.structures:
            load(settings).check(settings.params)
        if self.digests is not None:
            require_same_files(self.digests, self.structures)
        trainer = load(self.structures[0])
        return iter([trainer.defaults()] if isinstance(trainer, Function) else [])
