"""Makes MLflow agree with one folder. It may be killed between any two calls, and run any number of times.

A run carries the fingerprint of what it shows, and is RUNNING until all of that is logged. So a run whose fingerprint
the folder no longer has is deleted, a RUNNING one is logged again (MLflow drops exact repeats), and the rest are left.
"""

import getpass
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from reinforce.store import Store, Trial, trial_key
from reinforce.tracking import experiments, pages, records
from reinforce.tracking.model import delete_models, log_model
from reinforce.tracking.records import Point

_FINGERPRINT = "reinforce.fingerprint"
_FILES = "reinforce.files"
_MODEL = "model_uri"
_ARTIFACTS = ("report.html", "*.csv", "*.csv.gz", "policy.gif", "best.yaml", "verdict.json", "manifest.json")


class Mirror:
    """Its generators yield after each small piece of work, so that the caller can keep time, or stop."""

    def __init__(self, client: MlflowClient, store: Store, artifact_location: str | None) -> None:
        self._client, self._store, self._manifest = client, store, store.manifest()
        self._is_sweep = self._manifest["kind"] == "sweep"
        experiment = experiments.find_or_create(client, store, artifact_location)
        self._experiment, self._experiment_tags = experiment.experiment_id, dict(experiment.tags)
        self._origin = {
            experiments.ID: experiments.folder_id(store),
            "name": store.name,
            "mlflow.user": _user(),
            "mlflow.source.name": "reinforce",
        }
        if self._manifest["git_commit"]:
            self._origin["mlflow.source.git.commit"] = self._manifest["git_commit"]
        self._trials: dict[str, Trial] = {}
        self._runs: dict[str, Run] = {}  # by fingerprint
        self._tags: dict[str, dict[str, str]] = {}  # by run id, as MLflow has them now
        self.links = pages.links(self._experiment)

    def survey(self) -> Iterator[None]:
        """Learns what MLflow has, and deletes what the folder has not. Comes first."""
        verdict, token, found = self._store.verdict(), None, []
        mine = f"tags.`{experiments.ID}` = '{self._origin[experiments.ID]}'"
        while token is not False:
            page = self._client.search_runs([self._experiment], mine, max_results=200, page_token=token)
            found += page
            token = page.token or False
            yield
        wanted = {records.fingerprint(trial) for trial in self._store.trials()} if found else set()
        wanted.add(records.digest(verdict))
        for run in sorted(found, key=lambda run: run.info.status == "RUNNING"):
            fingerprint = run.data.tags.get(_FINGERPRINT)
            if fingerprint in wanted and fingerprint not in self._runs:
                self._runs[fingerprint], self._tags[run.info.run_id] = run, dict(run.data.tags)
                stale = [stage for stage in pages.LATER_STAGES if stage in run.data.tags]
                for stage in stale:
                    if not self._store.has(trial_key(stage, int(run.data.tags["trial"]))):
                        self._client.delete_tag(run.info.run_id, stage)
                        del self._tags[run.info.run_id][stage]
            else:
                delete_models(self._client, run.info)
                self._client.delete_run(run.info.run_id)
            yield
        if verdict is None or pages.VIEW not in self._experiment_tags:
            self._describe_experiment(None)

    def add_trials(self) -> Iterator[None]:
        for key in self._store.keys():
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
        run = self._add_report(verdict) if self._is_sweep else self._run_of(verdict["best"]["key"])
        if not self._is_sweep:
            command = pages.command_note(verdict["best"]["command"])
            self._set_tag(run, pages.NOTE, f"{pages.verdict_lines(verdict)}\n\n{command}")
        yield from self._upload(run)
        has_report = (self._store.folder / "report.html").is_file()
        self.links = pages.links(self._experiment, run.info.run_id if has_report else None)
        self._describe_experiment(verdict)

    def _add_trial(self, trial: Trial) -> None:
        fingerprint = records.fingerprint(trial)
        tags = records.tags(trial) | {pages.NOTE: pages.command_note(trial.command)}
        run = self._open(fingerprint, trial.label, trial.started, tags)
        if run.info.status == "RUNNING":
            status = "KILLED" if trial.state == "pruned" else "FINISHED"
            self._fill(run, records.points(self._store, trial), records.params(trial), trial.finished, status)

    def _add_report(self, verdict: dict[str, Any]) -> Run:
        best, finished = verdict["best"], max(trial.finished for trial in self._trials.values())
        note = f"{pages.verdict_lines(verdict)}\n\n{pages.command_note(best['command'])}"
        run = self._open(records.digest(verdict), "REPORT", finished, {"kind": "report", pages.NOTE: note})
        if run.info.status == "RUNNING":
            figures = dict(zip(("best/score_lo", "best/score_hi"), best["interval"] or (), strict=False))
            figures |= {"best/score": best["score"], "random_score": verdict["random_score"]}
            found = [Point(key, records.rounded(value)) for key, value in figures.items() if value is not None]
            self._fill(run, found, {}, finished, "FINISHED")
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

    def _upload(self, run: Run) -> Iterator[None]:
        folder, run_id = self._store.folder, run.info.run_id
        files = [path for pattern in _ARTIFACTS for path in sorted(folder.glob(pattern))]
        files += folder.glob("model/policy.npz")
        contents = records.digest([_checksum(path) for path in files])
        is_lost = _FILES in self._tags[run_id] and not self._client.list_artifacts(run_id)
        if is_lost or self._tags[run_id].get(_FILES) != contents:
            for path in files:
                self._client.log_artifact(run_id, str(path))
                yield
            self._set_tag(run, _FILES, contents)
        if (folder / "model").is_dir() and (is_lost or _MODEL not in self._tags[run_id]):
            delete_models(self._client, run.info)
            self._set_tag(run, _MODEL, log_model(self._client, folder / "model", run.info))
            yield

    def _describe_experiment(self, verdict: dict[str, Any] | None) -> None:
        if self._is_sweep:
            spaces = [arm["fixed"] | arm["space"] for arm in self._manifest["plan"]["arms"]]
            winner = [self._run_of(trial_key("search", verdict["best"]["trial"])).info.run_id] if verdict else []
            sign = verdict["objective"]["sign"] if verdict else 1
            view = pages.sweep_view({key: space[key] for space in spaces for key in space}, sign, winner)
            banner = pages.sweep_banner(verdict, self.links)
        else:
            view = pages.trainings_view()
            banner = pages.trainings_banner(self._manifest["env"], pages.links(self._experiment))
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
