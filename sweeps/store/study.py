"""The figures that compare methods, or that sum one up over environments."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sweeps.store.estimate import Estimate


@dataclass(frozen=True)
class Scale:
    """Puts one environment's scores beside another's: 0 is the random policy's, and 1 the reference."""

    random: float
    reference: float
    source: Literal["given", "bar", "first wave", "best result", "arbitrary"]

    @property
    def unit(self) -> float:
        """Negative where a lower score is better."""
        return self.reference - self.random

    @property
    def sign(self) -> int:
        """Of the scores before they are normalised: -1 where lower is better."""
        return 1 if self.unit > 0 else -1

    def normalize(self, scores: np.ndarray | list[float] | float) -> np.ndarray:
        normalized: np.ndarray = (np.asarray(scores, float) - self.random) / self.unit
        return normalized


@dataclass(frozen=True)
class OnEnvironment:
    """A method's result on one environment, in that one's own units."""

    score: Estimate
    scores: list[float]  # one a seed


@dataclass(frozen=True)
class Method:
    name: str  # empty if it is the only one
    mean: Estimate  # normalised, like the next, where there are several environments
    iqm: Estimate  # the interquartile mean
    by_env: dict[str, OnEnvironment]


@dataclass(frozen=True)
class Gap:
    """Method `a` against method `b`."""

    a: str
    b: str
    difference: Estimate  # of their means. The intervals of all gaps hold together.
    probability: Estimate  # that a run of `a` beats a run of `b`, on an environment drawn at random


@dataclass(frozen=True)
class Study:
    scales: dict[str, Scale]  # empty where there is one environment
    methods: list[Method]  # the best first
    gaps: list[Gap]
