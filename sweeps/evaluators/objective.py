"""What a run is scored by."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.settings import Settings
from reinforce.envs.task import Task, inspect
from reinforce.errors import InputError, RunFailure, UserCodeError, suggest
from reinforce.training.evaluation import play_randomly

RETURNS = {
    "final": "mean return over the last tenth of training",
    "mean": "mean return over all of training",
    "evaluation": "mean return of the final policy, played greedily on fresh episodes",
}


@dataclass(frozen=True)
class Objective:
    name: str
    settings: Settings

    @cached_property
    def task(self) -> Task:
        return inspect(self.settings.env)

    def __post_init__(self) -> None:
        known = [*RETURNS, *(name for name, better in self.task.measures.items() if better)]
        if self.name not in known:
            raise InputError(
                f"sweep.objective={self.name}: for {self.task.settings.id} it must be one of {', '.join(known)}."
                + suggest(self.name, known)
            )

    @property
    def is_return(self) -> bool:
        return self.name in RETURNS

    @property
    def sign(self) -> int:
        """1 where higher is better, and -1 where lower is."""
        return -1 if not self.is_return and self.task.measures[self.name] == "min" else 1

    @property
    def description(self) -> str:
        return RETURNS.get(self.name, f"{self.name} of the final policy{', lower is better' * (self.sign < 0)}")

    @cached_property
    def random_scores(self) -> np.ndarray:
        """Samples whose mean is the random policy's score."""
        try:
            returns, measures = play_randomly(self.task, self.settings)
        except RunFailure as failure:
            raise UserCodeError(f"While the random policy played: {failure}", 0) from None
        return returns if self.is_return else np.array([measures[self.name]])

    def scores(self, outcome: Arrays) -> np.ndarray:
        """A diverged run gets the worse of its last score and the random policy's, so losing a seed never helps."""
        scores = outcome[f"{'score' if self.is_return else 'measure'}.{self.name}"]
        failed = outcome["diverged"] | ~np.isfinite(scores)
        if not failed.any():
            return scores
        last = np.where(np.isfinite(scores), scores, outcome["score.final"] if self.is_return else np.nan)
        return np.where(failed, self.sign * np.fmin(self.sign * last, self.sign * self.random_scores.mean()), scores)
