"""Some runs of a user's trainer, one after the other, as a job for a worker."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reinforce.config.redaction import redact
from reinforce.config.settings import Settings
from reinforce.errors import ContractError, user_traceback
from reinforce.generators import seeded
from reinforce.isolation import pulse
from reinforce.isolation.failures import FAILURES
from reinforce.isolation.reach import Reach
from reinforce.isolation.shared_state import SharedState, Unseeded
from reinforce.isolation.supervision import supervisor
from sweeps.store.folder import Store
from sweeps.store.run_results import RunResult
from sweeps.store.wave import SPANS, Pruner
from sweeps.trainers import gpus
from sweeps.trainers.function import Function
from sweeps.trainers.run_folders import FilePiece, emptied, pieces_of, redact_logs, scratch_folder
from sweeps.trainers.scores import Curve, Series, points_by
from sweeps.trainers.script import Script

BRIEF_SECONDS = 0.05  # a run that takes longer can afford a process of its own
_UNDER_WAY_SECONDS = 0.2  # the least time between two reports of a run's curves
_UNDER_WAY_SHARE = 0.005  # the largest share of its time that those reports may take


class Run(NamedTuple):
    key: str
    seed: int
    settings: Settings
    objective: str
    pruner: Pruner | None = None


class UnderWay(NamedTuple):
    """A run's curves so far."""

    key: str
    seed: int
    steps: list[int]
    series: Series


class Stale(NamedTuple):
    """The job ends early, since its last run changed what the next would find, or since checking that is slow."""


class Silences:
    """Times the gaps between a run's signs of progress, from which the driver learns what a hang is."""

    def __init__(self) -> None:
        self.longest, self._began = 0.0, time.monotonic()

    def end(self) -> None:
        now = time.monotonic()
        self.longest, self._began = max(self.longest, now - self._began), now
        pulse.beat()


def load(settings: Settings) -> Function | Script:
    return Function(settings) if settings.trainer else Script(settings)


@dataclass(frozen=True, eq=False)
class TrainerJob:
    """Brief runs of a function share a process as an economy, for as long as they leave its modules unchanged."""

    runs: list[Run]
    working_directory: Path
    store: Store
    gpu: str | None
    runs_users_code: bool = True

    def prepare(self) -> None:
        if self.gpu is None:  # or else importing could already take a GPU
            enter(self.working_directory)
            load(self.runs[0].settings)

    def __call__(self) -> Iterator[RunResult | UnderWay | FilePiece | Stale]:
        if self.gpu is not None:
            os.environ[gpus.VISIBLE] = self.gpu
        enter(self.working_directory)
        trainer = load(self.runs[0].settings)
        functions = [trainer.function] if isinstance(trainer, Function) else []
        # Without a child process, the generators are the caller's own, such as a notebook's, and stay as they are.
        unseeded = Unseeded(Reach([] if supervisor().in_process else functions))
        unseeded.reseed(0)
        shared = SharedState(functions) if len(self.runs) > 1 else None
        for run in self.runs:
            began = time.perf_counter()
            unseeded.reseed(run.seed)
            with contextlib.chdir("."):  # the run may go elsewhere
                yield from self._in_its_folder(trainer, run)
            trained = time.perf_counter()
            if shared is None or trained - began > BRIEF_SECONDS:
                return
            unseeded.reseed(0)  # what it drew from these does not reach the next run
            if shared.changed_variables() or time.perf_counter() - trained > BRIEF_SECONDS:
                yield Stale()
                return

    def _in_its_folder(self, trainer: Function | Script, run: Run) -> Iterator[RunResult | UnderWay | FilePiece]:
        """A worker that cannot reach the results sends the run's files, ahead of its result."""
        folder = self.store.run_folder(run.key, run.seed)
        if not trainer.uses_folder:
            yield from _train(trainer, run, folder)
            return
        reaches_results = self.store.exists()
        with contextlib.nullcontext(emptied(folder)) if reaches_results else scratch_folder() as folder:
            for report in _train(trainer, run, folder):
                if isinstance(report, RunResult):
                    redact_logs(folder)
                    if not reaches_results:
                        yield from pieces_of(folder, run.key, run.seed)
                yield report


def enter(working_directory: Path) -> None:
    """A cluster's worker may lack the user's folder, and then stays in its own."""
    with contextlib.suppress(OSError):
        os.chdir(working_directory)


def _train(trainer: Function | Script, run: Run, folder: Path) -> Iterator[RunResult | UnderWay]:
    curve, started, pruned = Curve(), time.time(), False
    report_due, silences = started + BRIEF_SECONDS, Silences()
    try:
        points = trainer.points(run.settings.params, run.seed, folder, silences.end)
        with pulse.running(run.seed), seeded(run.seed), contextlib.closing(points):
            for point in points:
                silences.end()
                curve.add(point)
                if pruned := _is_behind(curve, run.pruner):
                    break
                if (now := time.time()) > report_due:
                    yield UnderWay(run.key, run.seed, *curve.condensed())
                    report_due = now + max(_UNDER_WAY_SECONDS, (time.time() - now) / _UNDER_WAY_SHARE)
        score = math.nan if pruned else curve.score(run.objective)
    except FAILURES as error:
        if supervisor().in_process and not isinstance(error, ContractError):  # for the debugger
            raise
        what = str(error) if isinstance(error, ContractError) else f"failed:\n{user_traceback(error)}"
        yield failed(run, what, started)
        return
    silences.end()
    steps, series = curve.condensed()
    points_due = run.pruner.points if pruned and run.pruner else len(curve.scores)
    yield RunResult(
        run.key,
        run.seed,
        started,
        seconds=time.time() - started,
        pruned=pruned,
        score=score,
        span_scores=[curve.mean_over(span, points_due) for span in SPANS],
        points=len(curve.scores),
        trained_steps=max(curve.steps) if curve.counts_steps else 0,
        steps=steps,
        series=series,
        last_values=curve.last_values(),
        longest_wait=silences.longest,
    )


def failed(run: Run, what: str, started: float) -> RunResult:
    """`what` completes 'The trainer ...'."""
    message = redact(f"The trainer {run.settings.subject} {what}")
    return RunResult(run.key, run.seed, started, time.time() - started, message)


def _is_behind(curve: Curve, pruner: Pruner | None) -> bool:
    if pruner is None or len(curve.scores) != points_by(pruner.span.end, pruner.points):
        return False
    return pruner.is_behind(curve.mean_over(pruner.span, pruner.points))
