"""All that the search, the race and the verdict know of training: settings and seeds go in, and scores come out."""

import contextlib
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import Flat
from reinforce.config.settings import Settings
from sweeps.config.plan import Plan
from sweeps.execution.progress import Progress
from sweeps.store.folder import Store
from sweeps.store.study import Scale
from sweeps.store.trial import RunId, Trial, split_key, trial_key
from sweeps.store.verdict import BestRun, Objective
from sweeps.store.wave import Pruner, Span


@dataclass(frozen=True)
class Proposal:
    """A trial that has not been trained yet."""

    stage: str
    number: int
    params: Flat  # the searched keys
    settings: Settings  # all keys
    seeds: range
    part: int | None = None  # the place of its environment, if it is a trial's part on one of several

    @property
    def key(self) -> str:
        return trial_key(self.stage, self.number, self.part)

    def on_seeds(self, count: int) -> "Proposal":
        """The same proposal with only its first seeds."""
        return dataclasses.replace(self, seeds=self.seeds[:count])


@dataclass(frozen=True)
class Outcome:
    """What became of a proposal. Each array has one entry for each of its seeds."""

    proposal: Proposal
    scores: np.ndarray | None  # None if it was pruned; NaN for a run that has none, as when it failed
    diverged: np.ndarray
    mean_returns: np.ndarray  # over all of training
    returns: dict[Span, np.ndarray]  # the mean over each of SPANS; NaN where unknown, or no guide to the score
    steps: int
    seconds: float
    started: float  # Unix time
    arrays: Arrays = field(default_factory=dict)  # `curve.*`, and whatever else is worth storing
    failures: dict[int, str] = field(default_factory=dict)  # by seed: what happened, with a traceback
    points: int = 0
    share: float = 1.0  # of their budget that its runs spent
    parts: Sequence[Trial] = ()  # its runs on each of several environments, which are stored already


@dataclass(frozen=True)
class Reference:
    """What a score can be held against."""

    random_scores: np.ndarray  # samples whose mean is the random policy's score
    solved_above: float | None

    @property
    def random_score(self) -> float:
        return float(self.random_scores.mean())


@dataclass(frozen=True)
class Played:
    """The scores of a trial's final policies on fresh episodes, as [seeds, episodes], and of the user's rule."""

    of: str  # "return", or a number in `info`
    sign: int
    is_held_out: bool
    policies: np.ndarray
    lost: np.ndarray  # [seeds]: its row is a stand-in
    rule: np.ndarray | None


class Evaluator(ABC):
    """A run's outcome depends on its settings and its seed alone."""

    objective: Objective
    can_prune = True  # False where returns say nothing of the objective
    stops_freely = True  # False where stopping to look at a run may cost more than pruning saves
    notes: Sequence[tuple[str, str]] = ()  # lines for the verdict, on how the runs were trained
    may_ignore_seeds = False  # if so, equal scores are no sign of certainty
    can_be_solved = False  # whether runs record their first episode above a bar
    compiled = False
    scales: Mapping[str, Scale] = MappingProxyType({})  # by environment, where scores are normalised
    shapes: dict[str, str] | None = None  # of the policies that runs leave

    @contextlib.contextmanager
    def checkpointing(self, store: Store, progress: Progress) -> Iterator[None]:
        """Picks up the folder's unfinished runs. However the block stops, those that are unfinished then are saved."""
        yield

    def close(self) -> None:
        return None

    @abstractmethod
    def evaluate(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> Iterator[Outcome]:
        """Yields each outcome as soon as it is known. The caller has stored it by the time it asks for the next."""

    @property
    def needs_first_waves(self) -> bool:
        """Whether it must `calibrate` before it can score."""
        return False

    def calibrate(self, proposals: Sequence[Proposal]) -> None:
        """Trains every arm's first wave, from which it learns how to normalise scores."""
        return None

    def parts(self, proposal: Proposal) -> list[Proposal]:
        """The proposals that really train for this one: one for each of several environments, or else itself."""
        return [proposal]

    def under_way(self) -> dict[RunId, float]:
        """When each run that trains now began, in Unix time."""
        return {}

    def has_curves(self, proposal: Proposal, seeds: range) -> bool:
        """Whether these runs have begun curves that can be averaged."""
        return False

    def curves_so_far(self, proposal: Proposal, seeds: range) -> Arrays:
        """The `curve.*` and the `progress` of runs for which `has_curves` holds."""
        return {}

    def starting_values(self) -> Flat:
        """What the user's code would use for keys that it is not given."""
        return {}

    def seconds_per_run(self, proposal: Proposal, total_runs: int) -> float | None:
        """Wall time, from a moment of training that writes nothing. None where runs cannot be tried harmlessly."""
        return None

    def reference(self, settings: Settings) -> Reference | None:
        return None

    def play(self, store: Store, run: BestRun, episodes: int) -> np.ndarray | None:
        """The returns of this run's final policy on fresh episodes, where runs leave a policy."""
        return None

    def try_out(self, store: Store, trial: Trial) -> Played | None:
        """None unless the trial's settings have held-out episodes or a rule to beat."""
        return None

    def has_collapsed(self, store: Store, trial: Trial) -> bool:
        """Whether most of its policies ended with no choice left."""
        return False

    def why_to_sample(self, store: Store, run: BestRun) -> str | None:
        """Why this run's exported policy should sample its actions. None if it may act greedily."""
        return None

    def export(self, store: Store, run: BestRun) -> None:
        """Leaves in the folder what is to be kept of the best run, such as its final policy."""
        return None


def has_run_well(plan: Plan, store: Store, proposal: Proposal) -> bool:
    """Whether a run of this proposal's arm has ended well and is stored. Until then, no failure is stored."""
    if proposal.stage != "search":
        return proposal.stage != "train" or store.earlier_seeds.exists()
    numbers = plan.trial_numbers(plan.arm_of(proposal.params))
    return any(split_key(path.stem)[1] in numbers for path in store.folder.glob("trials/search-*[0-9].npz"))


def how_to_debug(plan: Plan, proposal: Proposal, seed: int) -> str:
    alone = plan.command(proposal.settings, proposal.params, range(seed, seed + 1))
    return (
        f"trial {proposal.number} ({proposal.stage}), seed {seed}. To run just that: {alone}\n"
        "Add workers=0 to run it in the command's own process, as a debugger needs."
    )


def best_seed_index(
    scores: np.ndarray, diverged: np.ndarray, failed: np.ndarray, mean_returns: np.ndarray, sign: int
) -> int:
    """Failed and diverged seeds come last, and the mean return over training breaks ties."""
    tie_breaker, signed = (np.nan_to_num(values, nan=-np.inf) for values in (mean_returns, sign * scores))
    return int(np.lexsort((tie_breaker, signed, ~diverged, ~failed))[-1])
