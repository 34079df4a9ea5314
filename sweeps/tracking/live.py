"""Shows the runs of a user's trainer while they train. Each gives way to its trial's run."""

from collections.abc import Iterator

from mlflow.entities import Run

from sweeps.store.folder import Store
from sweeps.store.run_results import read_under_way
from sweeps.tracking import records
from sweeps.tracking.runs import Runs


class LiveRuns:
    def __init__(self, runs: Runs, store: Store) -> None:
        self._runs, self._store = runs, store
        self._shown: dict[tuple[str, int], tuple[Run, int]] = {}  # each with the last step that was logged

    def update(self) -> Iterator[None]:
        for run in read_under_way(self._store):
            shown, last_step = self._shown.get((run.key, run.seed), (None, -1))
            new = [(step, score) for step, score in zip(run.steps, run.scores, strict=True) if step > last_step]
            if not new or self._store.has(run.key):
                continue
            fingerprint, name = records.digest(run.key, run.seed, run.started), f"{run.label} seed {run.seed}".strip()
            shown = shown or self._runs.get_or_create(
                fingerprint, name, run.started, {"kind": "trial", "state": "running"}
            )
            self._runs.log(shown, [records.Point("curve/score", records.rounded(score), step) for step, score in new])
            self._shown[run.key, run.seed] = shown, new[-1][0]
            yield
        yield from self.retire(all_runs=False)

    def retire(self, *, all_runs: bool) -> Iterator[None]:
        for run_id in [run_id for run_id in self._shown if all_runs or self._store.has(run_id[0])]:
            self._runs.retire(self._shown.pop(run_id)[0])
            yield
