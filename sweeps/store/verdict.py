"""What `verdict.json` holds. `sweeps.analysis` works it out; the terminal, the report and MLflow show it."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal

from reinforce.config.schema import Flat
from sweeps.store.estimate import Estimate
from sweeps.store.study import Method, Study
from sweeps.store.trial import Failure, arm_name, method_name

Kind = Literal["train", "sweep"]

RETURN_OBJECTIVES = {
    "final": "mean return over the last tenth of training",
    "mean": "mean return over all of training",
    "evaluation": "mean return of the final policy, played greedily on fresh episodes",
}


@dataclass(frozen=True)
class Objective:
    """What a run is scored by."""

    name: str
    description: str
    sign: int  # 1 where higher is better, and -1 where lower is

    @property
    def plays_greedily(self) -> bool:
        return self.name == "evaluation"

    @property
    def is_info(self) -> bool:
        """Whether it is a number in `info`, whose direction the user gives."""
        return self.name.startswith("info.")


@dataclass(frozen=True)
class Tryout:
    """How a setting's final policies did on episodes that chose nothing, and how the user's rule did on the same."""

    of: str  # what an episode was scored by: its return, or a number in `info`
    sign: int
    is_held_out: bool  # the environment had `env.test_kwargs`
    greedy: bool
    policies: int
    episodes: int  # of each
    lost: int  # policies that could not play, and got a poor score
    score: Estimate
    rule_score: float | None
    versus_rule: Estimate | None


@dataclass(frozen=True)
class Winner:
    """The best setting of a search, or the one setting of a training."""

    trial: int
    key: str  # of the stored trial that gave `score`, or else of its search trial
    params: Flat
    settings: Flat
    command: str  # trains the seeds that gave `score` again
    score: float | None  # on seeds that chose nothing; None if there were none
    interval: list[float] | None
    seeds: int
    learned: bool | None  # whether it beats the random policy; None where that cannot be told
    solved: bool | None
    tuning_score: float | None = None  # in the search
    race_score: float | None = None
    failed: int = 0  # of `seeds`, those that failed or diverged
    median: float | None = None
    worst: float | None = None
    tryout: Tryout | None = None  # in a suite normalised, and only if every environment has one alike
    tryouts: dict[str, Tryout] = field(default_factory=dict)  # in a suite, by environment
    why_no_tryout: str | None = None  # where one was asked for


@dataclass(frozen=True)
class Effect:
    """What the ablations say of one key."""

    mattered: bool
    importance: float  # its largest claimed difference, as a share of all keys' together
    at_most: float | None = None  # the farthest end of its intervals; None if it was not measured
    p: float | None = None  # of the permutation test that format 1 made in the place of ablations


@dataclass(frozen=True)
class Measured:
    """A setting beside the winner, on seeds that chose nothing."""

    params: Flat
    score: float
    score_interval: list[float] | None  # 95% by itself
    seeds: int
    failed: int  # or diverged
    gap: Estimate  # less the winner. The intervals of all gaps hold together.
    command: str  # trains those seeds again
    is_vague: bool  # its gap is no claim, and so wide that it bounds nothing either


@dataclass(frozen=True)
class ProfilePoint(Measured):
    """The best setting that was found at one gamma."""

    gamma: float


@dataclass(frozen=True)
class Ablation(Measured):
    """The winner with one key changed."""

    key: str
    value: Any


@dataclass(frozen=True)
class Broken:
    """A setting beside the winner that has no score, as all its runs failed or diverged."""

    key: str
    value: Any
    seeds: int
    is_profile: bool


@dataclass(frozen=True)
class CrossCheck:
    """An arm that seemed to be behind another, at that one's setting and on the same seeds."""

    name: str
    rival: str
    params: Flat
    score: Estimate
    command: str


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
    map: GammaRateMap | None
    bounds: dict[str, Bound]
    versus_best: Estimate | None = None  # its winner less that of the leading arm on its environment, paired by seed
    gamma_profile: list[ProfilePoint] = field(default_factory=list)
    tied_gamma: list[float] | None = None
    ablations: list[Ablation] = field(default_factory=list)
    broken: list[Broken] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)  # keys, and the gamma profile
    runs_to_explain: int = 0  # the least `sweep.explain_runs` that would measure those too
    gamma_curve: dict[str, Any] | None = None  # the fitted curve that format 1 has in the place of a profile
    fixed: Flat = field(default_factory=dict)  # its values of the compared keys
    leads: bool = False  # it won the race among the arms on its environment
    random_score: float | None = None
    solved_above: float | None = None

    @property
    def name(self) -> str:
        """Format 1 compared only algorithms."""
        return arm_name(self.fixed) or self.best.params.get("algorithm", "")

    @property
    def tuned(self) -> Flat:
        """The winner's values of the searched keys."""
        return {key: value for key, value in self.best.params.items() if key not in self.fixed}

    @property
    def measured(self) -> list[Measured]:
        return [*self.gamma_profile, *self.ablations]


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
    env: str | None = None  # where there are several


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
    runs_without_a_value: int = 0  # of a number in `info` that is the objective
    lines: list[tuple[str, str]] = field(default_factory=list)  # all this in words: a heading and a sentence each
    headline: str = ""  # the same in one line
    symptom: Literal["collapsed", "rising"] | None = None  # of a best setting that learned nothing
    study: Study | None = None  # where there are several methods or environments
    cross_checks: list[CrossCheck] = field(default_factory=list)
    best_runs: list[BestRun] = field(default_factory=list)  # one for each of several environments

    @property
    def tunes_environments_apart(self) -> bool:
        """If so, `best` and the other fields that suit one environment are those of the first."""
        return any("env" in arm.fixed for arm in self.arms)

    def by_environment(self) -> list["Verdict"]:
        """As if each that was tuned apart had had its own sweep. Otherwise just itself."""
        if not self.tunes_environments_apart:
            return [self]
        leaders = [arm for arm in self.arms if arm.leads]
        return [
            dataclasses.replace(
                self,
                random_score=leader.random_score,
                solved_above=leader.solved_above,
                best=leader.best,
                best_run=best_run,
                arms=[arm for arm in self.arms if arm.fixed["env"] == best_run.env],
            )
            for leader, best_run in zip(leaders, self.best_runs, strict=True)
        ]

    def method_of(self, best: Winner) -> Method | None:
        name = next((method_name(arm.fixed) for arm in self.arms if arm.best.trial == best.trial), "")
        return next((method for method in self.study.methods if method.name == name), None) if self.study else None

    @property
    def exported_runs(self) -> list[BestRun]:
        return [run for run in self.best_runs or [self.best_run] if not run.diverged]

    @property
    def leader(self) -> Findings:
        """The arm of a sweep that `best` comes from."""
        return next(arm for arm in self.arms if arm.best.trial == self.best.trial)

    @property
    def ranked_arms(self) -> list[Findings]:
        """By their scores on fresh seeds. Without those, the leader comes first."""

        def rank(arm: Findings) -> tuple[bool, float, bool]:
            score = arm.best.score
            return score is None, -self.objective.sign * (score or 0), arm.best.trial != self.best.trial

        return sorted(self.arms, key=rank)

    def to_data(self) -> dict[str, Any]:
        """The file repeats the leading arm's findings at its top level, where readers of one search look for them."""
        findings = dataclasses.asdict(self.leader) if self.arms else {}
        return findings | dataclasses.asdict(self)
