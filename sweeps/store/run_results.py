"""The runs of a user's trainer that have ended, and whose trial is not stored yet."""

import contextlib
import json
import math
import os
from dataclasses import dataclass, field

import msgspec

from reinforce.files import writing
from sweeps.store.folder import Store
from sweeps.store.trial import RunId
from sweeps.store.wave import SPANS

_WORTH_A_SYNC = 0.5  # seconds of training; a shorter run is cheaper to repeat after a power cut


@dataclass(frozen=True)
class RunResult:
    key: str
    seed: int
    started: float  # Unix time
    seconds: float = 0.0
    failure: str | None = None
    pruned: bool = False
    score: float = math.nan
    span_scores: list[float] = field(default_factory=lambda: [math.nan] * len(SPANS))  # the mean over each of SPANS
    points: int = 0  # how many scores it gave
    trained_steps: int = 0  # 0 if it counts none
    steps: list[int] = field(default_factory=list)  # of `series`
    series: dict[str, list[float]] = field(default_factory=dict)
    last_values: dict[str, float] = field(default_factory=dict)
    longest_wait: float = 0.0  # seconds without a sign of progress


def append_result(store: Store, result: RunResult) -> None:
    """Each line starts anew, so one that a kill has torn spoils no other."""
    with writing(store.ended_runs), store.ended_runs.open("ab") as file:
        file.write(b"\n" + json.dumps(vars(result)).encode())
        if result.seconds > _WORTH_A_SYNC:
            file.flush()
            os.fsync(file.fileno())


def read_results(store: Store) -> dict[RunId, RunResult]:
    results = {}
    for line in store.ended_runs.read_bytes().splitlines() if store.ended_runs.is_file() else ():
        with contextlib.suppress(ValueError, msgspec.ValidationError):
            result = msgspec.convert(json.loads(line), RunResult)
            results[result.key, result.seed] = result
    return results
