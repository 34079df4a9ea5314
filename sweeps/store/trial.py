"""The header of a stored trial."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from reinforce.config.schema import Flat, Role, spell
from reinforce.config.settings import SETTINGS

# Each has a block of seeds. An extended sweep races again as race3, race4 and so on, in the rest of those two blocks.
STAGES = ("train", "search", "race1", "race2", "confirm", "tune", "explain")
_ALL_STAGES = (*STAGES, "cross")
EXPLAINING = ("tune", "explain", "cross")  # they number their trials anew; the last two have the confirmation's seeds
STAGE_PATTERN = "|".join([*(stage for stage in _ALL_STAGES if not stage.startswith("race")), "race[1-9][0-9]*"])

RunId = tuple[str, int]  # the trial's key, and the seed

LABEL_ROLES = (Role.DISCOUNT, Role.LEARNING_RATE)  # they label a training, which searches no key


@dataclass(frozen=True)
class Failure:
    """Of one run, in the user's code."""

    seed: int
    message: str  # with the traceback, where there is one
    command: str  # trains just that run again


@dataclass(frozen=True)
class Trial:
    """One setting, trained on the seeds of one stage."""

    stage: str
    number: int
    params: Flat  # the searched keys
    settings: Flat  # all keys
    command: str  # trains these seeds again
    state: Literal["complete", "pruned", "diverged", "failed"]  # either of the last two if any seed did
    seeds: list[int]
    scores: list[float]  # on the objective, one a seed; none if it was pruned, or every seed failed
    mean_return: float | None  # over all of training
    midway_return: float | None  # over the second quarter of the budget; pruning compares this
    steps: int
    seconds: float  # its share of the wall time of training
    started: float  # Unix time
    finished: float
    failures: list[Failure] = field(default_factory=list)
    points: int = 0  # how many scores a run of a user's trainer gave
    share: float = 1.0  # of their budget that its runs spent; less if it was pruned
    diverged: list[int] = field(default_factory=list)  # seeds; format 1 has only the array of that name
    early_returns: list[float | None] = field(default_factory=list)  # one a seed, over the span EARLY
    late_returns: list[float | None] = field(default_factory=list)  # over LATE
    # On several environments, a trial's scores are means of normalised ones, and its runs on each are a part.
    parts: int = 0
    part: int | None = None  # the place of its environment in the list, if this is one

    @property
    def explains(self) -> bool:
        return self.stage in EXPLAINING

    @property
    def runs(self) -> int:
        return len(self.seeds) * (self.parts or 1)

    @property
    def cost(self) -> float:
        """The budget that it spent, in whole runs on each environment."""
        return self.share * len(self.seeds)

    @property
    def lost(self) -> list[bool]:
        """For each seed, whether it failed or diverged, so that its score is a stand-in."""
        diverged = set(self.diverged or (self.seeds if self.state == "diverged" else ()))
        return [has_failed or seed in diverged for seed, has_failed in zip(self.seeds, self.failed, strict=True)]

    @property
    def key(self) -> str:
        return trial_key(self.stage, self.number, self.part)

    @property
    def score(self) -> float | None:
        return statistics.fmean(self.scores) if self.scores else None

    @property
    def may_ignore_seeds(self) -> bool:
        """Whether a user's trainer gave the same score on every seed, so that their spread says nothing."""
        return self.points > 0 and len(set(self.scores)) == 1

    @property
    def failed(self) -> list[bool]:
        """For each seed, whether its run failed."""
        seeds = {failure.seed for failure in self.failures}
        return [seed in seeds for seed in self.seeds]

    def run_states(self, diverged: Iterable[bool]) -> list[str]:
        """The state of each seed's run. `diverged` is the trial's array of that name."""
        return [
            "failed" if has_failed else "diverged" if has_diverged else "complete"
            for has_failed, has_diverged in zip(self.failed, diverged, strict=True)
        ]

    @property
    def label(self) -> str:
        """Its name in MLflow and in the report, such as `confirm t035 γ=0.988 lr=0.0033`."""
        return trial_label(self.stage, self.number, self.params, self.settings)


def trial_label(stage: str, number: int, params: Flat, settings: Flat) -> str:
    shown = params or {key: value for key, value in settings.items() if _role(key) in LABEL_ROLES}
    words = []
    if stage != "search":
        words.append(stage)
    if stage != "train":
        words.append(f"t{number:03d}")
    for key, value in shown.items():
        words.append(f"{'γ' if _role(key) is Role.DISCOUNT else key.removeprefix('params.')}={spell(value)}")
    return " ".join(words)


def param_keys(trials: Iterable[Trial]) -> list[str]:
    """Every key among the params of these trials, in the order of first appearance."""
    return list(dict.fromkeys(key for trial in trials for key in trial.params))


def arm_name(fixed: Flat) -> str:
    """An arm's values of the compared keys. A value that speaks for itself goes without its key."""
    bare = ("env", "algorithm", "experiment")
    return " ".join(str(value) if key in bare else f"{key}={spell(value)}" for key, value in fixed.items())


def method_name(fixed: Flat) -> str:
    """The arms of one method differ only in their environment."""
    return arm_name({key: value for key, value in fixed.items() if key != "env"})


def trial_key(stage: str, number: int, part: int | None = None) -> str:
    return f"{stage}-{number:05d}" + ("" if part is None else f"-{part}")


def split_key(key: str) -> tuple[str, int]:
    """The stage and the number. A part has those of its trial."""
    stage, number, *_ = key.split("-")
    return stage, int(number)


def is_key_of(key: str, number: int) -> bool:
    """Whether this is the key of that trial of the search, at any stage."""
    return bool(re.fullmatch(rf"(train|search|race[0-9]+|confirm)-{number:05d}", key))


def is_race(stage: str) -> bool:
    return stage.startswith("race")


def seed_block(stage: str) -> int:
    if is_race(stage):
        return STAGES.index("race1") + (int(stage.removeprefix("race")) - 1) % 2
    return STAGES.index(stage)


def stage_order(stage: str) -> tuple[int, int]:
    if is_race(stage):
        return _ALL_STAGES.index("race1"), int(stage.removeprefix("race"))
    return _ALL_STAGES.index(stage), 0


def _role(key: str) -> Role | None:
    return SETTINGS.keys[key].role if key in SETTINGS.keys else None
