"""What `verdict.json` holds. `sweeps.analysis` works it out; the terminal, the report and MLflow show it."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal

from reinforce.config.schema import Flat
from sweeps.store.trial import Failure

Kind = Literal["train", "sweep"]


@dataclass(frozen=True)
class Objective:
    """What a run is scored by."""

    name: str
    description: str
    sign: int  # 1 where higher is better, and -1 where lower is

    @property
    def plays_greedily(self) -> bool:
        return self.name == "evaluation"


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: list[float] | None  # 95%; None with fewer than two samples

    @property
    def excludes_zero(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


@dataclass(frozen=True)
class Winner:
    """The best setting of a search, or the one setting of a training."""

    trial: int
    key: str  # of the stored trial that gave `score`, or else of its search trial
    params: Flat
    settings: Flat
    command: str  # trains it again
    score: float | None  # on seeds that chose nothing; None if there were none
    interval: list[float] | None
    seeds: int
    learned: bool | None  # whether it beats the random policy; None where that cannot be told
    solved: bool | None
    tuning_score: float | None = None  # in the search
    race_score: float | None = None
    failed: int = 0  # of `seeds`


@dataclass(frozen=True)
class Effect:
    """What the search says of one key."""

    p: float | None  # of "it has no effect"; None with too few scores for a test
    mattered: bool
    importance: float  # its share of the surrogate's total-effect variance


@dataclass(frozen=True)
class GammaCurve:
    """The surrogate along the discount, with the other keys at their best for each value."""

    gamma: list[float]
    score: list[float]
    error: list[float]  # half the width of a 95% band
    tied: list[float]  # the range that cannot be told from the top
    key: str = "gamma"


@dataclass(frozen=True)
class GammaRateMap:
    """The surrogate over the discount (columns) and the learning rate (rows), with the other keys as the winner's."""

    gamma: list[float]
    lr: list[float]
    score: list[list[float]]


@dataclass(frozen=True)
class Bound:
    """The winner lies at this end of a key's range."""

    side: Literal["lower", "upper"]
    command: str  # sweeps a wider range


@dataclass(frozen=True)
class Findings:
    """Of one arm of a sweep."""

    best: Winner
    trials: int
    effects: dict[str, Effect]
    gamma_curve: GammaCurve | None
    map: GammaRateMap | None
    bounds: dict[str, Bound]
    versus_best: Estimate | None = None  # its winner less the leading arm's, paired by seed


@dataclass(frozen=True)
class Evaluation:
    """One policy's return on fresh episodes."""

    score: float
    interval: list[float] | None
    episodes: int
    greedy: bool


@dataclass(frozen=True)
class BestRun:
    """The top seed of the winner."""

    key: str
    label: str
    seed: int
    score: float
    diverged: bool
    evaluation: Evaluation | None = None
    why_it_samples: str | None = None  # None where its exported model acts greedily
    folder: str | None = None  # of its own files, inside the results, if it wrote any


@dataclass(frozen=True)
class Failures:
    """The runs that failed in the user's code, at any stage."""

    count: int
    runs: int  # all runs, failed or not
    trial: int  # that of the first
    first: Failure


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    objective: Objective
    random_score: float | None
    solved_above: float | None
    best: Winner
    best_run: BestRun
    arms: list[Findings] = field(default_factory=list)  # none for a training
    failures: Failures | None = None
    equal_scores: bool = False  # every seed of the winner gave the same, as where a trainer ignores its seed
    lines: list[tuple[str, str]] = field(default_factory=list)  # all this in words: a heading and a sentence each
    headline: str = ""  # the same in one line

    @property
    def leader(self) -> Findings:
        """The arm of a sweep that `best` comes from."""
        return next(arm for arm in self.arms if arm.best.trial == self.best.trial)

    def to_data(self) -> dict[str, Any]:
        """The file repeats the leading arm's findings at its top level, where readers of one search look for them."""
        findings = dataclasses.asdict(self.leader) if self.arms else {}
        return dataclasses.asdict(self) | findings
