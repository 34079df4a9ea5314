"""Tells a few failed runs, which are results, from a plain bug, which stops the command."""

from collections.abc import Callable, Sequence

import numpy as np

from reinforce.errors import ReinforceError
from sweeps.store.trial import RunId

FIRST_RUNS = 12


class FirstRuns:
    """Some runs from all over a search's first wave, which train first. If they all fail, no others are waited for.

    Failures are held back until a run has ended well, so that a plain bug leaves none of them in the folder.
    """

    def __init__(self, runs: Sequence[RunId], describe: Callable[[RunId], str]) -> None:
        places = np.linspace(0, len(runs) - 1, min(FIRST_RUNS, len(runs))).round().astype(int)
        self.runs = [runs[place] for place in places]
        self.held: dict[RunId, str] = {}
        self._describe = describe

    def hold(self, run_id: RunId, failure: str) -> None:
        self.held[run_id] = failure
        if all(run in self.held for run in self.runs):
            first = self.runs[0]
            which = "The run" if len(self.runs) == 1 else f"Each of the first {len(self.runs)} runs"
            raise ReinforceError(f"{which} failed. {self.held[first]}\nThis was in {self._describe(first)}")
