"""Makes MLflow agree with one folder. It may be killed between any two calls, and run any number of times.

A run carries the fingerprint of what it shows, and is RUNNING until all of that is logged. So a run that the folder
has outdated is retired, a RUNNING one is logged again (MLflow drops exact repeats), and the rest are left.
"""

import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.utils.validation import MAX_EXPERIMENT_TAG_VAL_LENGTH

from sweeps.config.plan import Plan
from sweeps.store.completeness import is_whole, missing_files
from sweeps.store.folder import Store
from sweeps.store.trial import EXPLAINING, Trial, is_key_of, is_race, trial_key
from sweeps.store.verdict import BestRun, Verdict
from sweeps.tracking import descriptions, notes, pages, records
from sweeps.tracking.live import LiveRuns
from sweeps.tracking.model import log_model
from sweeps.tracking.runs import FINGERPRINT, Runs

_FILES = "reinforce.files"  # a digest of the artifacts, set once all of them are uploaded
_MODEL = "model_uri"
_ARTIFACTS = ("report.html", "*.csv", "*.csv.gz", "policy.gif", "best.yaml", "verdict.json", "manifest.json")


class Mirror:
    """Its generators yield after each small piece of work, so that the caller can keep time, or stop."""

    def __init__(self, client: MlflowClient, store: Store, experiment: Experiment) -> None:
        self._client = client
        self._store = store
        self._manifest = store.manifest()
        self._is_sweep = self._manifest.kind == "sweep"
        self._judged_scores = (self._manifest.trial_scores or {}) if store.is_finished() else {}
        self._experiment = experiment
        self._runs = Runs(client, store, experiment.experiment_id)
        self._live = LiveRuns(self._runs, store)
        self._arms = Plan.from_data(self._manifest.plan).arms
        self._space = {key: dimension for arm in self._arms for key, dimension in arm.space.items()}
        self._trials: dict[str, Trial] = {}  # those that are mirrored, by key
        self._run_by_key: dict[str, Run] = {}
        self._report_description = ""  # as the survey found it
        self.links = pages.links(experiment.experiment_id)

    def survey(self) -> Iterator[None]:
        """Learns what MLflow has, and retires what is outdated. Comes first."""
        verdict = self._store.verdict()
        found: list[Run] = []
        for page in self._runs.search():
            found += page
            yield
        for run in found:
            if run.data.tags.get("kind") == "report":
                self._report_description = run.data.tags.get(notes.DESCRIPTION, "")
        if verdict is None or pages.VIEW not in self._experiment.tags:
            self._describe_experiment(None)
        lacks_files = bool(found and missing_files(self._store))
        for run in sorted(found, key=lambda run: run.info.status == "RUNNING"):  # of two alike, the complete one stays
            if self._is_current(run, verdict):
                self._adopt(run, verdict, lacks_files)
            else:
                self._runs.retire(run)
            yield

    def add_trials(self) -> Iterator[None]:
        for key in self._store.keys():  # noqa: SIM118
            if key in self._trials or key.startswith(EXPLAINING) or (trial := self._read_trial(key)) is None:
                continue
            self._trials[key] = trial
            if trial.stage in records.KINDS:
                self._add_trial(trial)
            self._tag_later_score(trial)
            yield

    def follow(self) -> Iterator[None]:
        """While a command trains."""
        yield from self.add_trials()
        yield from self._live.update()

    def conclude(self) -> Iterator[None]:
        """Adds the rest of the trials; then, if the folder is finished, its verdict, files and model."""
        verdict = self._store.verdict()
        yield from self.add_trials()
        yield from self._live.retire(all_runs=True)
        if verdict is None:
            return
        run = self._add_report(verdict) if self._is_sweep else self._run_by_key.get(verdict.best.key)
        if run is None:  # the training's only trial is missing
            return
        missing = missing_files(self._store)
        self._describe_run(run, verdict)
        yield from self._add_files(run, verdict.best_run, missing)
        has_report = (self._store.folder / "report.html").is_file()
        has_profile = self._is_sweep and bool(verdict.leader.gamma_profile)
        report_run = run.info.run_id if has_report else None
        self.links = pages.links(self._experiment.experiment_id, report_run, has_profile=has_profile)
        self._describe_experiment(verdict)
        yield
        model = self._store.folder / "model"
        if model.is_dir() and model not in missing and not self._runs.tag(run, _MODEL):
            self._runs.set_tag(run, _MODEL, log_model(self._client, model, run.info))

    def _read_trial(self, key: str) -> Trial | None:
        """None if its file is lost; also if it was rebuilt with another score than the verdict rests on."""
        if not is_whole(self._store.trial_path(key)):
            return None
        trial = self._store.trial(key)
        expected = self._judged_scores.get(key, trial.score)
        return trial if trial.score == expected else None

    def _is_current(self, run: Run, verdict: Verdict | None) -> bool:
        fingerprint = run.data.tags.get(FINGERPRINT)
        if fingerprint is None or self._runs.get(fingerprint):
            return False
        key = self._key_of(run)
        if key is None:
            return fingerprint == self._report_fingerprint()
        if trial := self._read_trial(key):
            return fingerprint == records.fingerprint(trial)
        if run.data.tags["kind"] == "confirm":  # extending a sweep drops these on purpose
            return verdict is not None and any(arm.best.key == key for arm in verdict.arms)
        return True  # the file is lost, and the run may be the only record of it

    def _key_of(self, run: Run) -> str | None:
        """Of the trial that a run shows. The report's run shows none."""
        tags = run.data.tags
        stages = {"trial": "search" if self._is_sweep else "train", "confirm": "confirm"}
        if tags.get("kind") in stages and tags.get("trial", "").isdecimal():
            return trial_key(stages[tags["kind"]], int(tags["trial"]))
        return None

    def _report_fingerprint(self) -> str:
        return records.digest(self._store.verdict_data())

    def _adopt(self, run: Run, verdict: Verdict | None, lacks_files: bool) -> None:
        """A sweep that was extended has lost its race and its winner, or has new ones."""
        self._runs.adopt(run)
        key = self._key_of(run)
        if key is None:
            return
        self._run_by_key[key] = run
        number = int(run.data.tags["trial"])
        is_winner = verdict is not None and verdict.best.trial == number
        if self._runs.tag(run, records.COLOR) == records.WINNER_COLOR and not is_winner:
            self._runs.set_tag(run, records.COLOR, records.color(run.data.params))
        for stage in pages.LATER_STAGES:
            if not lacks_files and not self._store.has(trial_key(stage, number)):
                self._runs.set_tag(run, stage, None)

    def _add_trial(self, trial: Trial) -> None:
        tags = records.tags(trial) | {notes.DESCRIPTION: descriptions.command_note(trial.command)}
        run = self._runs.get_or_create(records.fingerprint(trial), trial.label, trial.started, tags)
        earlier = self._run_by_key.get(trial.key)
        if earlier is not None and earlier is not run:  # its file was lost, and training it again gave other scores
            self._runs.retire(earlier)
        self._run_by_key[trial.key] = run
        if run.info.status == "RUNNING":
            status = {"pruned": "KILLED", "failed": "FAILED"}.get(trial.state, "FINISHED")
            points = records.points(self._store, trial, self._space)
            self._runs.complete(run, points, records.params(trial), trial.finished, status)

    def _tag_later_score(self, trial: Trial) -> None:
        """A search trial's scores in the race and the confirmation are tags on its run."""
        searched = self._run_by_key.get(trial_key("search", trial.number))
        if searched and (is_race(trial.stage) or trial.stage == "confirm"):
            self._runs.set_tag(searched, trial.stage, f"{records.rounded(trial.score or 0):g}")

    def _add_report(self, verdict: Verdict) -> Run:
        finished = max((trial.finished for trial in self._trials.values()), default=self._manifest.created)
        run = self._runs.get_or_create(self._report_fingerprint(), "REPORT", finished, {"kind": "report"})
        if run.info.status == "RUNNING":
            self._runs.complete(run, records.verdict_points(verdict), {}, finished, "FINISHED")
        if winner := self._run_by_key.get(trial_key("search", verdict.best.trial)):
            self._runs.set_tag(winner, records.COLOR, records.WINNER_COLOR)
        return run

    def _add_files(self, run: Run, best_run: BestRun, missing: list[Path]) -> Iterator[None]:
        run_id = run.info.run_id
        if self._runs.tag(run, _FILES) and not self._client.list_artifacts(run_id):  # the database came without them
            self._runs.set_tag(run, _MODEL, None)
            self._runs.set_tag(run, _FILES, None)
        if missing and self._runs.tag(run, _FILES):  # what MLflow has dates from when the folder was complete
            return
        files = [path for pattern in _ARTIFACTS for path in sorted(self._store.folder.glob(pattern))]
        files = [path for path in files if path not in missing]
        own_files = self._files_of_runs(best_run)
        contents = records.digest([_checksum(path) for path in (*files, *own_files)])
        if self._runs.tag(run, _FILES) == contents:
            return
        with tempfile.TemporaryDirectory() as scratch:
            if best_run.key in self._trials and not self._manifest.own_trainer:
                weights = Path(scratch, "weights.npz")
                np.savez(weights, allow_pickle=False, **records.weights(self._store, best_run.key, best_run.seed))
                files.append(weights)
            for path in files:
                self._client.log_artifact(run_id, str(path))
                yield
        for path in own_files:
            self._client.log_artifact(run_id, str(path), path.parent.relative_to(self._store.folder).as_posix())
            yield
        if not missing:
            self._runs.set_tag(run, _FILES, contents)

    def _files_of_runs(self, best_run: BestRun) -> list[Path]:
        """What the winner's runs wrote, at every stage. A link could lead to any file, so none is followed."""
        number = int(best_run.key.partition("-")[2])
        folders = (folder for folder in self._store.run_folders.glob("*") if is_key_of(folder.name, number))
        paths = (path for folder in folders for path in folder.glob("**/*"))
        inside = self._store.folder.resolve() / "runs"
        return sorted(path for path in paths if path.is_file() and path.resolve().is_relative_to(inside))

    def _describe_run(self, run: Run, verdict: Verdict) -> None:
        """A run starts with at most its command as the description, and gets the verdict before its files."""
        text = descriptions.verdict_note(verdict)
        unrecorded = text if self._runs.tag(run, _FILES) else descriptions.command_note(verdict.best.command)
        self._runs.describe(run, text, unrecorded)

    def _describe_experiment(self, verdict: Verdict | None) -> None:
        experiment_id = self._experiment.experiment_id
        if self._is_sweep:
            searched = dict.fromkeys(key for arm in self._arms for key in (*arm.fixed, *arm.space))
            view = pages.sweep_view(list(searched), self._space, self._manifest.sign, self._manifest.own_trainer)
            banner = descriptions.sweep_banner(verdict, self.links)
        else:
            view = pages.trainings_view(self._manifest.own_trainer)
            banner = descriptions.trainings_banner(self._manifest.env, pages.links(experiment_id))
        tags = self._client.get_experiment(experiment_id).tags  # afresh: someone may have typed since the survey
        unrecorded = notes.unrecorded_banner(tags, self._report_description)
        changes = notes.changed_tags(tags, banner, unrecorded, MAX_EXPERIMENT_TAG_VAL_LENGTH)
        if tags.get(pages.VIEW) != view:
            changes[pages.VIEW] = view
        if "Gamma" in self.links and pages.PROFILE_VIEW not in tags:
            changes[pages.PROFILE_VIEW] = pages.profile_view()
        for key, value in changes.items():
            self._client.set_experiment_tag(experiment_id, key, value)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
