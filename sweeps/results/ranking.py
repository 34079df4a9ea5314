"""The order in which the terminal and the report list a sweep's trials."""

import math
from collections.abc import Iterable

from sweeps.store.trial import Trial, stage_order

History = list[Trial]  # one trial number, at each stage that it reached


def ranked_histories(trials: Iterable[Trial], sign: int, winner: int | None) -> list[History]:
    """The winner comes first, and then the trials that went furthest, by their latest score.

    A trial whose latest runs were all lost, or have no score, comes after the others.
    """
    histories: dict[int, History] = {}
    for trial in trials:
        if not trial.explains:
            histories.setdefault(trial.number, []).append(trial)

    def rank(history: History) -> tuple[bool, bool, tuple[int, int], float]:
        last = history[-1]
        has_finished = bool(last.scores) and not all(last.lost)
        score = -math.inf if last.score is None else sign * last.score
        return last.number == winner, has_finished, stage_order(last.stage), score

    return sorted(histories.values(), key=rank, reverse=True)
