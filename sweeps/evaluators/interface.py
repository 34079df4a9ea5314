"""All that the search, the race and the verdict know of training: settings and seeds go in, and scores come out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import Flat
from reinforce.config.settings import Settings
from sweeps.store.folder import Store
from sweeps.store.trial import trial_key
from sweeps.store.verdict import BestRun, Objective

MIDWAY = 0.5  # the share of its budget at which a trial may be pruned
DEBUGGING = "Add workers=0 to run it in the command's own process, as a debugger needs."

# Takes the midway returns of a trial's seeds, and says whether the trial stops there.
Pruner = Callable[[np.ndarray], bool]


@dataclass(frozen=True)
class Proposal:
    """A trial that has not been trained yet."""

    stage: str
    number: int
    params: Flat  # the searched keys
    settings: Settings  # all keys
    seeds: range

    @property
    def key(self) -> str:
        return trial_key(self.stage, self.number)


@dataclass(frozen=True)
class Outcome:
    """What became of a proposal. Each array has one entry for each of its seeds."""

    proposal: Proposal
    scores: np.ndarray | None  # None if it was pruned; NaN for a run that has none, as when it failed
    diverged: np.ndarray
    mean_returns: np.ndarray  # over all of training
    midway_returns: np.ndarray
    steps: int
    seconds: float
    started: float  # Unix time
    arrays: Arrays = field(default_factory=dict)  # `curve.*`, and whatever else is worth storing
    failures: dict[int, str] = field(default_factory=dict)  # by seed: what happened, with a traceback


@dataclass(frozen=True)
class Reference:
    """What a score can be held against."""

    random_scores: np.ndarray  # samples whose mean is the random policy's score
    solved_above: float | None

    @property
    def random_score(self) -> float:
        return float(self.random_scores.mean())


class Evaluator(ABC):
    """A run's outcome depends on its settings and its seed alone."""

    objective: Objective
    can_prune = True  # False where returns say nothing of the objective
    notes: Sequence[tuple[str, str]] = ()  # lines for the verdict, on how the runs were trained

    @abstractmethod
    def evaluate(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> Iterator[Outcome]:
        """Yields each outcome as soon as it is known. The caller has stored it by the time it asks for the next."""

    def reference(self, settings: Settings) -> Reference | None:
        return None

    def play(self, store: Store, run: BestRun, episodes: int) -> np.ndarray | None:
        """The returns of this run's final policy on fresh episodes, where runs leave a policy."""
        return None

    def why_to_sample(self, store: Store, run: BestRun) -> str | None:
        """Why this run's exported policy should sample its actions. None if it may act greedily."""
        return None

    def export(self, store: Store, run: BestRun) -> None:
        """Writes this run's final policy into the folder, where runs leave a policy."""
        return None


def best_seed_index(
    scores: np.ndarray, diverged: np.ndarray, failed: np.ndarray, mean_returns: np.ndarray, sign: int
) -> int:
    """Failed and diverged seeds come last, and the mean return over training breaks ties."""
    tie_breaker, signed = (np.nan_to_num(values, nan=-np.inf) for values in (mean_returns, sign * scores))
    return int(np.lexsort((tie_breaker, signed, ~diverged, ~failed))[-1])
