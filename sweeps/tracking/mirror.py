"""Makes MLflow agree with one folder. It may be killed between any two calls, and run any number of times.

A run carries the fingerprint of what it shows, and is RUNNING until all of that is logged. So a run that the folder
has outdated is retired, a RUNNING one is completed, and the rest are left.
"""

import time
from collections.abc import Iterator

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.utils.validation import MAX_EXPERIMENT_TAG_VAL_LENGTH

from sweeps.config.plan import Plan
from sweeps.store.annotations import read_annotations
from sweeps.store.completeness import is_whole, missing_files
from sweeps.store.folder import Store
from sweeps.store.trial import EXPLAINING, Trial, is_race, trial_key
from sweeps.store.verdict import Verdict
from sweeps.tracking import artifacts, descriptions, experiments, notes, pages, records
from sweeps.tracking.live import Live, key_of_draft
from sweeps.tracking.model import MODEL, OldServer, link, log_model, models_of
from sweeps.tracking.runs import FILES, FINGERPRINT, Runs
from sweeps.tracking.stamps import STAMP, stamp
from sweeps.tracking.trial_runs import write_trial

_BANNER_SECONDS = 4.0


class Mirror:
    """Its generators yield after each small piece of work, so that the caller can keep time, or stop."""

    def __init__(self, client: MlflowClient, store: Store, experiment: Experiment) -> None:
        self._client = client
        self._store = store
        self._manifest = store.manifest()
        self._plan = Plan.from_data(self._manifest.plan)
        self._is_sweep = self._manifest.kind == "sweep"
        self._judged_scores = (self._manifest.trial_scores or {}) if store.is_finished() else {}
        self._space = records.searched_space(self._plan)
        self._experiment = experiment
        self._pages = experiments.pages_of(experiment, store)
        self._runs = Runs(client, store, experiment.experiment_id)
        self._live = Live(self._runs, store, self._name)
        self._annotations = read_annotations(store)
        self._trials: dict[str, Trial] = {}  # those that are mirrored, by key
        self._run_by_key: dict[str, Run] = {}
        self._report_description = ""  # as the survey found it
        self._banner, self._banner_due = "", 0.0
        self.links = self._pages.links()
        self.lacks_model = False  # as the server is too old for one

    def survey(self) -> Iterator[None]:
        """Learns what MLflow has, and retires what is outdated. Comes first."""
        verdict = self._store.verdict()
        found: list[Run] = []
        for page in self._runs.search():
            found += page
            yield
        if self._pages.guest or not self._is_sweep:  # a copy of the folder has its runs in this experiment too
            owners = {run.data.tags.get("name", "") for run in found}
            copies = {name for name in owners if experiments.is_copy(name, self._store)}
            found = [run for run in found if run.data.tags.get("name") not in copies]
        for run in found:
            if run.data.tags.get("kind") == "report":
                self._report_description = run.data.tags.get(notes.DESCRIPTION, "")
        for key, view in self._pages.views(self._plan, self._manifest.own_trainer or self._manifest.is_suite).items():
            if self._experiment.tags.get(key) != view:
                self._client.set_experiment_tag(self._experiment.experiment_id, key, view)
        lacks_files = bool(found and missing_files(self._store))
        for run in sorted(found, key=lambda run: run.info.status == "RUNNING"):  # of two alike, the complete one stays
            if not self._is_current(run, verdict):
                self._runs.retire(run)
            elif key_of_draft(run):
                self._live.adopt(run)
            else:
                self._adopt(run, verdict, lacks_files)
            yield

    def follow(self) -> Iterator[None]:
        """Logs what is new in the folder. It is called again and again while a command trains."""
        yield from self._annotate()
        yield from self._live.update()
        if time.monotonic() > self._banner_due:
            self._banner_due = time.monotonic() + _BANNER_SECONDS
            self._show_banner(descriptions.running_banner(self._live.moment, self.links))
        yield from self._add_trials()

    def stop(self) -> Iterator[None]:
        """Shows that the command has stopped, unless it reached a verdict."""
        if not self._store.is_finished():
            self._live.read()
            self._show_banner(descriptions.stopped_banner(self._live.moment, self._store.command("resume"), self.links))
            yield from self._live.stop()

    def conclude(self) -> Iterator[None]:
        """Adds the rest of the trials; then, if the folder is finished, its verdict, files and model."""
        stamped, verdict = stamp(self._store), self._store.verdict()
        yield from self._annotate()
        yield from self._add_trials()
        if verdict is None:
            yield from self.follow() if self._store.is_running() else self.stop()
            return
        yield from self._retire_drafts(self._live.keys_with_drafts())
        run = self._add_report(verdict) if self._is_sweep else self._run_by_key.get(verdict.best.key)
        if run is None:  # the training's only trial is missing
            return
        missing = missing_files(self._store)
        self._add_verdict(run, verdict)
        has_weights = verdict.best_run.key in self._trials and not (self._manifest.own_trainer or verdict.best_runs)
        yield from artifacts.upload(self._client, self._runs, run, self._store, verdict.best_run, missing, has_weights)
        report_run = run.info.run_id if (self._store.folder / "report.html").is_file() else None
        self.links = self._pages.links(report_run, has_profile=self._is_sweep and bool(verdict.leader.gamma_profile))
        self._show_banner(descriptions.sweep_banner(verdict, self.links) if self._is_sweep else "")
        if winner := self._run_by_key.get(trial_key("search", verdict.best.trial)):
            self._runs.set_tags(winner, {records.COLOR: records.WINNER_COLOR, records.RANK: records.WINNER_RANK})
        model = self._store.folder / "model"
        if model.is_dir() and model not in missing:
            yield from self._add_model(run, verdict)
        has_all_trials = all(key in self._trials or key.startswith(EXPLAINING) for key in self._judged_scores)
        if has_all_trials and not missing and not self.lacks_model:
            self._runs.set_tags(run, {STAMP: stamped})

    def _annotate(self) -> Iterator[None]:
        self._annotations = read_annotations(self._store)
        yield from self._runs.annotate(self._annotations)

    def _name(self, label: str) -> str:
        return label if self._is_sweep else records.training_name(self._store.name, self._plan, label)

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
        if key_of_draft(run):
            return run.data.tags.get("kind") == "trial"
        key = self._key_of(run)
        if key is None:
            return run.data.tags.get("kind") == "report" and fingerprint == self._report_fingerprint()
        if trial := self._read_trial(key):
            return fingerprint == records.fingerprint(trial)
        if run.data.tags["kind"] == "confirm":  # extending a sweep drops these on purpose
            return verdict is not None and any(arm.best.key == key for arm in verdict.arms)
        return True  # the file is lost, and the run may be the only record of it

    def _key_of(self, run: Run) -> str | None:
        """The key of the trial that a run shows. The report's run shows none."""
        tags = run.data.tags
        stages = {"trial": "search" if self._is_sweep else "train", "confirm": "confirm"}
        if tags.get("kind") in stages and tags.get("trial", "").isdecimal():
            return trial_key(stages[tags["kind"]], int(tags["trial"]))
        return None

    def _report_fingerprint(self) -> str:
        return records.digest(self._store.verdict_data())

    def _adopt(self, run: Run, verdict: Verdict | None, lacks_files: bool) -> None:
        """Keeps the run, but not the tags of a race or a win that an extension of the sweep has undone."""
        self._runs.claim(run)
        key = self._key_of(run)
        if key is None:
            return
        self._run_by_key[key] = run
        number = int(run.data.tags["trial"])
        is_winner = verdict is not None and verdict.best.trial == number
        if self._runs.tag(run, records.COLOR) == records.WINNER_COLOR and not is_winner:
            self._runs.set_tags(run, {records.COLOR: records.color(run.data.params), records.RANK: None, MODEL: None})
        if not lacks_files:
            gone = [stage for stage in pages.LATER_STAGES if not self._store.has(trial_key(stage, number))]
            self._runs.set_tags(run, dict.fromkeys(gone))

    def _add_trials(self) -> Iterator[None]:
        for key in self._store.keys():  # noqa: SIM118
            if key in self._trials or key.startswith(EXPLAINING) or (trial := self._read_trial(key)) is None:
                continue
            self._trials[key] = trial
            if trial.stage in records.KINDS:
                yield from self._add_trial(trial)
            self._tag_later_score(trial)
            yield
        yield from self._retire_drafts(list(filter(self._is_over, self._live.keys_with_drafts())))

    def _is_over(self, key: str) -> bool:
        """Whether its trial is stored, and has no more use for a draft."""
        return key in self._trials or (key.startswith(EXPLAINING) and self._store.has(key))

    def _add_trial(self, trial: Trial) -> Iterator[None]:
        fingerprint, name = records.fingerprint(trial), self._name(trial.label)
        run, earlier = self._runs.get(fingerprint), self._run_by_key.get(trial.key)
        if earlier is not None and earlier is not run:  # it has more seeds now, or was lost and came out differently
            self._runs.retire(earlier)
        rank = {records.RANK: records.rank(trial.score, self._manifest.sign)}
        if run is None or run.info.status == "RUNNING":
            objective = self._plan.options.sweep.objective
            points = records.points(self._store, trial, self._space, objective, self._can_be_solved())
            yield from write_trial(self._runs, trial, name, rank, points, self._live.hand_over(trial.key))
        elif run.info.run_name == trial.label != name:  # as version 0.1.0 named it
            self._runs.rename(run, name)
        elif not self._runs.tag(run, records.RANK):
            self._runs.set_tags(run, rank)
        if written := self._runs.get(fingerprint):
            self._run_by_key[trial.key] = written

    def _can_be_solved(self) -> bool:
        if self._manifest.can_be_solved is not None:
            return self._manifest.can_be_solved
        verdict = self._store.verdict()  # an older manifest does not say
        return verdict is not None and verdict.solved_above is not None

    def _retire_drafts(self, keys: list[str]) -> Iterator[None]:
        for key in keys:
            for draft in self._live.hand_over(key):
                self._runs.end_draft(draft, time.time())
                self._runs.retire(draft)
                yield

    def _tag_later_score(self, trial: Trial) -> None:
        """A search trial's scores in the race and the confirmation are tags on its run."""
        searched = self._run_by_key.get(trial_key("search", trial.number))
        if searched and (is_race(trial.stage) or trial.stage == "confirm"):
            shown = trial.state if trial.score is None else f"{records.rounded(trial.score):g}"
            self._runs.set_tags(searched, {trial.stage: shown})

    def _add_report(self, verdict: Verdict) -> Run:
        finished = max((trial.finished for trial in self._trials.values()), default=self._manifest.created)
        run = self._runs.get_or_create(self._report_fingerprint(), "REPORT", finished, {"kind": "report"})
        if run.info.status == "RUNNING":
            self._runs.set_status(run, "FINISHED", finished)
        return run

    def _add_verdict(self, run: Run, verdict: Verdict) -> None:
        """Logs the verdict with the winner's params, so that one search ranks sweeps and trainings together."""
        if not self._runs.tag(run, "objective"):
            best, params = verdict.best, None
            if self._is_sweep:
                params = records.params(best.settings, best.params, self._plan.options.seed, best.seeds)
            points = [point for point in records.verdict_points(verdict) if point.key not in run.data.metrics]
            self._runs.log(run, [(point, run.info.start_time / 1000) for point in points], params)
            self._runs.set_tags(run, {"objective": verdict.objective.name})
        # A run starts with at most its command as the description, and gets the verdict before its files.
        text = descriptions.verdict_note(verdict)
        unrecorded = text if self._runs.tag(run, FILES) else descriptions.command_note(verdict.best.command)
        self._runs.describe(run, descriptions.with_annotations(text, self._annotations), unrecorded)

    def _add_model(self, run: Run, verdict: Verdict) -> Iterator[None]:
        """Logs the model, and links to it from this run and from the winner's."""
        uri = self._runs.tag(run, MODEL)
        if uri and uri not in [model.model_uri for model in models_of(self._client, run.info)]:  # it was deleted
            uri = None
        try:
            uri = uri or log_model(self._client, self._store.folder / "model", run.info, verdict)
        except OldServer:
            self.lacks_model = True
            return
        keys = trial_key("search", verdict.best.trial), verdict.best.key
        for each in filter(None, [run, *map(self._run_by_key.get, keys)]):
            yield
            if self._runs.tag(each, MODEL) != uri:
                link(self._client, each.info, uri)
                self._runs.set_tags(each, {MODEL: uri})

    def _show_banner(self, sweeps_text: str) -> None:
        """An experiment that the user chose keeps its own description."""
        if self._is_sweep:
            text = descriptions.with_annotations(sweeps_text, self._annotations)
        else:
            text = descriptions.trainings_banner(self._manifest.env, self._pages.links())
        if self._pages.guest or text == self._banner:
            return
        experiment_id = self._experiment.experiment_id
        tags = self._client.get_experiment(experiment_id).tags  # afresh: someone may have typed in it
        unrecorded = notes.unrecorded_banner(tags, self._report_description)
        for key, value in notes.changed_tags(tags, text, unrecorded, MAX_EXPERIMENT_TAG_VAL_LENGTH).items():
            self._client.set_experiment_tag(experiment_id, key, value)
        self._banner = text
