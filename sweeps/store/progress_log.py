"""`progress.jsonl`: a line every few seconds, with a command's stage and the new points of the curves that grow.

It serves those who watch. No result depends on it.
"""

import contextlib
from dataclasses import dataclass, field
from datetime import timedelta

import msgspec

from reinforce.config.schema import Flat
from sweeps.store.curve_points import Point
from sweeps.store.folder import Store
from sweeps.store.trial import split_key, trial_label


@dataclass(frozen=True)
class Subject:
    """What a curve shows: a trial, its part on one environment, or one seed where they do not train side by side."""

    key: str  # of the trial
    first_seed: int
    seeds: int
    is_whole_trial: bool
    params: Flat
    settings: Flat
    started: float  # Unix time

    @property
    def trial_label(self) -> str:
        return trial_label(*split_key(self.key), self.params, self.settings)


@dataclass(frozen=True)
class Moment:
    time: float
    stage: str
    share: float  # of the command
    seconds_left: float | None
    points: dict[str, list[Point]] = field(default_factory=dict)  # by the id of each subject that trains now
    subjects: dict[str, Subject] = field(default_factory=dict)  # those that this command has not named before

    @property
    def progress(self) -> str:
        left = "" if self.seconds_left is None else f", about {timedelta(seconds=round(self.seconds_left + 0.5))} left"
        return f"{self.share:.0%}{left}"


def append_moment(store: Store, moment: Moment) -> None:
    """Each line starts anew, so one that a kill has torn spoils no other."""
    with contextlib.suppress(OSError), store.progress.open("ab") as file:  # not worth stopping a training for
        file.write(b"\n" + msgspec.json.encode(moment) + b"\n")


class ProgressReader:
    def __init__(self, store: Store) -> None:
        self._path, self._offset = store.progress, 0

    def new_moments(self) -> list[Moment]:
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                whole_lines = file.read().rpartition(b"\n")[0]
        except FileNotFoundError:
            return []
        self._offset += len(whole_lines)
        moments = []
        for line in filter(None, whole_lines.split(b"\n")):
            with contextlib.suppress(msgspec.MsgspecError):
                moments.append(msgspec.json.decode(line, type=Moment))
        return moments
