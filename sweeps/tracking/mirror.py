"""Makes MLflow agree with one folder. It may be killed between any two calls, and run any number of times.

A run carries the fingerprint of what it shows, and is RUNNING until all of that is logged. So a run whose fingerprint
the folder no longer has is deleted, a RUNNING one is logged again (MLflow drops exact repeats), and the rest are left.
"""

import getpass
import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run

from sweeps.config.plan import Plan
from sweeps.store.folder import Store
from sweeps.store.trial import Trial, trial_key
from sweeps.store.verdict import BestRun, Verdict
from sweeps.tracking import descriptions, experiments, pages, records
from sweeps.tracking.model import delete_models, log_model
from sweeps.tracking.records import Point

_FINGERPRINT = "reinforce.fingerprint"
_FILES = "reinforce.files"
_MODEL = "model_uri"
_PAGE = 200
_ARTIFACTS = ("report.html", "*.csv", "*.csv.gz", "policy.gif", "best.yaml", "verdict.json", "manifest.json")


class Mirror:
    """Its generators yield after each small piece of work, so that the caller can keep time, or stop."""

    def __init__(self, client: MlflowClient, store: Store, experiment: Experiment) -> None:
        self._client, self._store, self._manifest = client, store, store.manifest()
        self._is_sweep = self._manifest.kind == "sweep"
        self._experiment, self._experiment_tags = experiment.experiment_id, dict(experiment.tags)
        self._origin = {
            experiments.ID: experiments.folder_id(store),
            "name": store.name,
            "mlflow.user": _user(),
            "mlflow.source.name": "reinforce",
        }
        if self._manifest.git_commit:
            self._origin["mlflow.source.git.commit"] = self._manifest.git_commit
        self._trials: dict[str, Trial] = {}
        self._runs: dict[str, Run] = {}  # by fingerprint
        self._tags: dict[str, dict[str, str]] = {}  # by run id, as MLflow has them now
        self.links = pages.links(self._experiment)

    def survey(self) -> Iterator[None]:
        """Learns what MLflow has, and deletes what the folder has not. Comes first."""
        verdict, found = self._store.verdict(), []
        for page in self._pages_of_runs():
            found += page
            yield
        wanted = {
            records.digest(self._store.verdict_data()),
            *map(records.fingerprint, self._store.trials() if found else []),
        }
        for run in sorted(found, key=lambda run: run.info.status == "RUNNING"):
            fingerprint = run.data.tags.get(_FINGERPRINT)
            if fingerprint in wanted and fingerprint not in self._runs:
                self._adopt(fingerprint, run, verdict)
            else:
                delete_models(self._client, run.info)
                self._client.delete_run(run.info.run_id)
            yield
        if verdict is None or pages.VIEW not in self._experiment_tags:
            self._describe_experiment(None)

    def add_trials(self) -> Iterator[None]:
        for key in self._store.keys():  # noqa: SIM118
            if key not in self._trials:
                trial = self._trials[key] = self._store.trial(key)
                if trial.stage in records.KINDS:
                    self._add_trial(trial)
                if trial.stage in pages.LATER_STAGES:
                    searched = self._run_of(trial_key("search", trial.number))
                    self._set_tag(searched, trial.stage, f"{records.rounded(trial.score or 0):g}")
                yield

    def conclude(self) -> Iterator[None]:
        """Adds the rest of the trials; then, if the folder is finished, its verdict, files and model."""
        verdict = self._store.verdict()
        yield from self.add_trials()
        if verdict is None:
            return
        run = self._add_report(verdict) if self._is_sweep else self._run_of(verdict.best.key)
        self._set_tag(run, pages.NOTE, descriptions.verdict_note(verdict))
        yield from self._add_files(run, verdict.best_run)
        has_report = (self._store.folder / "report.html").is_file()
        self.links = pages.links(self._experiment, run.info.run_id if has_report else None)
        self._describe_experiment(verdict)
        yield
        if (self._store.folder / "model").is_dir() and _MODEL not in self._tags[run.info.run_id]:
            delete_models(self._client, run.info)  # one that was cut short
            self._set_tag(run, _MODEL, log_model(self._client, self._store.folder / "model", run.info))

    def _pages_of_runs(self) -> Iterator[list[Run]]:
        mine, token = f"tags.`{experiments.ID}` = '{self._origin[experiments.ID]}'", None
        while True:
            page = self._client.search_runs([self._experiment], mine, max_results=_PAGE, page_token=token)
            yield page
            if not (token := page.token):
                return

    def _adopt(self, fingerprint: str, run: Run, verdict: Verdict | None) -> None:
        """A sweep that was extended has lost its race and its winner, or has new ones."""
        self._runs[fingerprint], self._tags[run.info.run_id] = run, dict(run.data.tags)
        was_winner = run.data.tags.get(records.COLOR) == records.WINNER_COLOR
        if was_winner and (verdict is None or str(verdict.best.trial) != run.data.tags["trial"]):
            if color := records.color(run.data.params):
                self._set_tag(run, records.COLOR, color)
            else:
                self._delete_tag(run, records.COLOR)
        for stage in pages.LATER_STAGES:
            if stage in run.data.tags and not self._store.has(trial_key(stage, int(run.data.tags["trial"]))):
                self._delete_tag(run, stage)

    def _add_trial(self, trial: Trial) -> None:
        fingerprint = records.fingerprint(trial)
        tags = records.tags(trial) | {pages.NOTE: descriptions.command_note(trial.command)}
        run = self._open(fingerprint, trial.label, trial.started, tags)
        if run.info.status == "RUNNING":
            status = "KILLED" if trial.state == "pruned" else "FINISHED"
            self._fill(run, records.points(self._store, trial), records.params(trial), trial.finished, status)

    def _add_report(self, verdict: Verdict) -> Run:
        best, finished = verdict.best, max(trial.finished for trial in self._trials.values())
        run = self._open(records.digest(self._store.verdict_data()), "REPORT", finished, {"kind": "report"})
        if run.info.status == "RUNNING":
            self._fill(run, records.verdict_points(verdict), {}, finished, "FINISHED")
        self._set_tag(self._run_of(trial_key("search", best.trial)), records.COLOR, records.WINNER_COLOR)
        return run

    def _open(self, fingerprint: str, name: str, started: float, tags: dict[str, str]) -> Run:
        if fingerprint not in self._runs:
            tags = self._origin | tags | {_FINGERPRINT: fingerprint}
            run = self._runs[fingerprint] = self._client.create_run(self._experiment, _ms(started), tags, name[:250])
            self._tags[run.info.run_id] = tags
        return self._runs[fingerprint]

    def _fill(self, run: Run, points: list[Point], params: dict[str, str], finished: float, status: str) -> None:
        metrics = [Metric(key, value, run.info.start_time, step) for key, value, step in points]
        self._client.log_batch(run.info.run_id, metrics, [Param(*pair) for pair in params.items()])
        self._client.set_terminated(run.info.run_id, status, _ms(finished))

    def _add_files(self, run: Run, best_run: BestRun) -> Iterator[None]:
        run_id = run.info.run_id
        if _FILES in self._tags[run_id] and not self._client.list_artifacts(run_id):  # the database came without them
            self._delete_tag(run, _MODEL)
            self._delete_tag(run, _FILES)
        files = [path for pattern in _ARTIFACTS for path in sorted(self._store.folder.glob(pattern))]
        contents = records.digest([_checksum(path) for path in files])
        if self._tags[run_id].get(_FILES) != contents:
            with tempfile.TemporaryDirectory() as scratch:
                weights = Path(scratch, "weights.npz")
                np.savez(weights, allow_pickle=False, **records.weights(self._store, best_run.key, best_run.seed))
                for path in (*files, weights):
                    self._client.log_artifact(run_id, str(path))
                    yield
            self._set_tag(run, _FILES, contents)

    def _describe_experiment(self, verdict: Verdict | None) -> None:
        if self._is_sweep:
            arms = Plan.from_data(self._manifest.plan).arms
            searched = dict.fromkeys(key for arm in arms for key in (*arm.fixed, *arm.space))
            view = pages.sweep_view(list(searched), self._manifest.sign)
            banner = descriptions.sweep_banner(verdict, self.links)
        else:
            view = pages.trainings_view()
            banner = descriptions.trainings_banner(self._manifest.env, pages.links(self._experiment))
        for key, value in {pages.VIEW: view, pages.NOTE: banner}.items():
            if self._experiment_tags.get(key) != value:
                self._client.set_experiment_tag(self._experiment, key, value)
                self._experiment_tags[key] = value

    def _run_of(self, key: str) -> Run:
        return self._runs[records.fingerprint(self._trials[key])]

    def _set_tag(self, run: Run, key: str, value: str) -> None:
        if self._tags[run.info.run_id].get(key) != value:
            self._client.set_tag(run.info.run_id, key, value)
            self._tags[run.info.run_id][key] = value

    def _delete_tag(self, run: Run, key: str) -> None:
        if self._tags[run.info.run_id].pop(key, None) is not None:
            self._client.delete_tag(run.info.run_id, key)


def _ms(seconds: float) -> int:
    return int(seconds * 1000)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user with no name
        return "unknown"
