"""One folder's runs in MLflow, by fingerprint. It remembers their tags, so that what is already true costs no call."""

from collections.abc import Iterable, Iterator, Mapping

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType
from mlflow.utils.validation import MAX_TAG_VAL_LENGTH

from sweeps.store.annotations import Annotations
from sweeps.store.curve_points import Point
from sweeps.store.folder import Store
from sweeps.tracking import experiments, notes, user_tags
from sweeps.tracking.model import MODEL, has_edits, is_registered, models_of
from sweeps.tracking.records import ID

FINGERPRINT = "reinforce.fingerprint"
FILES = "reinforce.files"  # a digest of the artifacts, set once all of them are uploaded
SUPERSEDED = "superseded"
_PAGE = 200

Timed = tuple[Point, float]  # with its Unix time


class Runs:
    def __init__(self, client: MlflowClient, store: Store, experiment_id: str) -> None:
        self._client = client
        self._experiment_id = experiment_id
        self._origin = {
            ID: experiments.folder_id(store),
            "name": store.name,
            "mlflow.user": experiments.user(),
            "mlflow.source.name": "reinforce",
        }
        if commit := store.manifest().git_commit:
            self._origin["mlflow.source.git.commit"] = commit
        self._annotations = Annotations()
        self._by_fingerprint: dict[str, Run] = {}
        self._tags: dict[str, dict[str, str]] = {}  # by run id

    def search(self) -> Iterator[list[Run]]:
        """The folder's runs in MLflow, a page at a time."""
        return search_runs(self._client, [self._experiment_id], f"tags.`{ID}` = '{self._origin[ID]}'")

    def get(self, fingerprint: str) -> Run | None:
        return self._by_fingerprint.get(fingerprint)

    def adopt(self, run: Run) -> None:
        self._by_fingerprint[run.data.tags[FINGERPRINT]] = run
        self._tags[run.info.run_id] = dict(run.data.tags)

    def claim(self, run: Run) -> None:
        """Adopts the run, and updates its name and tag if the folder was renamed."""
        self.adopt(run)
        is_named_after_folder = run.info.run_name == run.data.tags.get("name")
        if is_named_after_folder and run.info.run_name != self._origin["name"]:
            self.rename(run, self._origin["name"])
        self.set_tags(run, {"name": self._origin["name"]})

    def fresh(self, run: Run) -> Run:
        """Reads the run again, with whatever a person has done to it since."""
        run = self._client.get_run(run.info.run_id)
        self.adopt(run)
        return run

    def get_or_create(self, fingerprint: str, name: str, started: float, tags: Mapping[str, str]) -> Run:
        if fingerprint not in self._by_fingerprint:
            labels = user_tags.changes({}, self._annotations) | user_tags.naming(name)
            tags = {key: value for key, value in {**self._origin, **labels, **tags}.items() if value is not None}
            tags[FINGERPRINT] = fingerprint
            run = self._client.create_run(self._experiment_id, _milliseconds(started), tags)
            self._by_fingerprint[fingerprint] = run
            self._tags[run.info.run_id] = tags
        return self._by_fingerprint[fingerprint]

    def annotate(self, annotations: Annotations) -> Iterator[None]:
        """Gives every run these tags and this note, and those that are made later too."""
        self._annotations = annotations
        for run in list(self._by_fingerprint.values()):
            if changes := user_tags.changes(self._tags[run.info.run_id], annotations):
                self.set_tags(run, changes)
                yield

    def log(self, run: Run, points: Iterable[Timed], params: Mapping[str, str] | None = None) -> None:
        metrics = [Metric(key, value, _milliseconds(time), step) for (key, value, step), time in points]
        self._client.log_batch(run.info.run_id, metrics, [Param(*pair) for pair in (params or {}).items()])

    def history(self, run: Run) -> Iterator[list[Timed]]:
        """The logged points, one metric at a time. Only the metrics that `run` had when it was read count."""
        for key in run.data.metrics:
            logged = self._client.get_metric_history(run.info.run_id, key)
            yield [(Point(key, metric.value, metric.step), metric.timestamp / 1000) for metric in logged]

    def set_status(self, run: Run, status: str, finished: float | None = None) -> None:
        if finished is None:
            self._client.update_run(run.info.run_id, status)
        else:
            self._client.set_terminated(run.info.run_id, status, _milliseconds(finished))

    def end_draft(self, draft: Run, finished: float) -> None:
        self.set_status(draft, "FINISHED", finished)
        self.set_tags(draft, {"state": "ended", "progress": None})

    def retire(self, run: Run) -> None:
        """Deletes an outdated run and its model. One that a person has added to is only marked, and let go."""
        tags = self._client.get_run(run.info.run_id).data.tags
        models = models_of(self._client, run.info) if tags.keys() & {FILES, MODEL} else []
        is_edited = notes.has_note(tags) or user_tags.set_by_people(tags) or any(map(has_edits, models))
        if is_edited or (models and is_registered(self._client, run.info)):
            name = user_tags.naming(f"{SUPERSEDED} {tags[user_tags.NAME]}")
            self._write_tags(run, {"kind": SUPERSEDED, ID: SUPERSEDED} | name)
            self._forget(run)
            return
        for model in models:
            self._client.delete_logged_model(model.model_id)
        self.delete(run)

    def delete(self, run: Run) -> None:
        """Marks the run first, to tell it from one that a person has deleted."""
        self._write_tags(run, {"kind": SUPERSEDED})
        self._client.delete_run(run.info.run_id)
        self._forget(run)

    def describe(self, run: Run, text: str, unrecorded: str) -> None:
        """Reads the description afresh, since someone may have typed in it while the command ran."""
        tags = self._client.get_run(run.info.run_id).data.tags
        for key, value in notes.changed_tags(tags, text, unrecorded, MAX_TAG_VAL_LENGTH).items():
            self._client.set_tag(run.info.run_id, key, value)

    def tag(self, run: Run, key: str) -> str | None:
        return self._tags[run.info.run_id].get(key)

    def set_tags(self, run: Run, tags: Mapping[str, str | None]) -> None:
        """A value of None deletes its tag. The other tags are written in one call."""
        known = self._tags[run.info.run_id]
        for key in [key for key, value in tags.items() if value is None and key in known]:
            self._client.delete_tag(run.info.run_id, key)
            del known[key]
        changed = {key: value for key, value in tags.items() if value is not None and known.get(key) != value}
        if changed:
            self._write_tags(run, changed)
        if FINGERPRINT in changed:
            self._by_fingerprint[changed[FINGERPRINT]] = self._by_fingerprint.pop(known[FINGERPRINT])
        known |= changed

    def rename(self, run: Run, name: str) -> None:
        self.set_tags(run, user_tags.naming(name))

    def _write_tags(self, run: Run, tags: Mapping[str, str]) -> None:
        self._client.log_batch(run.info.run_id, tags=[RunTag(*pair) for pair in tags.items()])

    def _forget(self, run: Run) -> None:
        if known := self._tags.pop(run.info.run_id, None):
            del self._by_fingerprint[known[FINGERPRINT]]


def search_runs(
    client: MlflowClient, experiment_ids: list[str], query: str, view: int = ViewType.ACTIVE_ONLY
) -> Iterator[list[Run]]:
    """A page at a time."""
    token = None
    while experiment_ids:
        page = client.search_runs(experiment_ids, query, view, max_results=_PAGE, page_token=token)
        yield page
        if not (token := page.token):
            return


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
