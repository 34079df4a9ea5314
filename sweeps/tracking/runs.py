"""One folder's runs in MLflow, by fingerprint. It remembers their tags, so that what is already true costs no call."""

import getpass
from collections.abc import Iterator

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.utils.validation import MAX_TAG_VAL_LENGTH

from sweeps.store.folder import Store
from sweeps.tracking import experiments, notes
from sweeps.tracking.model import is_registered, models_of
from sweeps.tracking.records import Point

FINGERPRINT = "reinforce.fingerprint"
_SUPERSEDED = "superseded"
_PAGE = 200
_LONGEST_NAME = 250


class Runs:
    def __init__(self, client: MlflowClient, store: Store, experiment_id: str) -> None:
        self._client = client
        self._experiment_id = experiment_id
        self._origin = {
            experiments.ID: experiments.folder_id(store),
            "name": store.name,
            "mlflow.user": _user(),
            "mlflow.source.name": "reinforce",
        }
        if commit := store.manifest().git_commit:
            self._origin["mlflow.source.git.commit"] = commit
        self._by_fingerprint: dict[str, Run] = {}
        self._tags: dict[str, dict[str, str]] = {}  # by run id

    def search(self) -> Iterator[list[Run]]:
        """Those that MLflow has, a page at a time."""
        ours = f"tags.`{experiments.ID}` = '{self._origin[experiments.ID]}'"
        token = None
        while True:
            page = self._client.search_runs([self._experiment_id], ours, max_results=_PAGE, page_token=token)
            yield page
            token = page.token
            if not token:
                return

    def get(self, fingerprint: str) -> Run | None:
        return self._by_fingerprint.get(fingerprint)

    def adopt(self, run: Run) -> None:
        self._by_fingerprint[run.data.tags[FINGERPRINT]] = run
        self._tags[run.info.run_id] = dict(run.data.tags)

    def get_or_create(self, fingerprint: str, name: str, started: float, tags: dict[str, str]) -> Run:
        if fingerprint not in self._by_fingerprint:
            tags = self._origin | tags | {FINGERPRINT: fingerprint}
            run = self._client.create_run(self._experiment_id, _milliseconds(started), tags, name[:_LONGEST_NAME])
            self._by_fingerprint[fingerprint] = run
            self._tags[run.info.run_id] = tags
        return self._by_fingerprint[fingerprint]

    def complete(self, run: Run, points: list[Point], params: dict[str, str], finished: float, status: str) -> None:
        self._client.log_batch(run.info.run_id, _metrics(run, points), [Param(*pair) for pair in params.items()])
        self._client.set_terminated(run.info.run_id, status, _milliseconds(finished))

    def log(self, run: Run, points: list[Point]) -> None:
        self._client.log_batch(run.info.run_id, _metrics(run, points))

    def retire(self, run: Run) -> None:
        """Deletes an outdated run and its model. One with a note or a registered model is only marked, and let go."""
        run_id = run.info.run_id
        models = models_of(self._client, run.info)
        if notes.has_note(run.data.tags) or (models and is_registered(self._client, run.info)):
            name = f"{_SUPERSEDED} {run.info.run_name}"[:_LONGEST_NAME]
            marks = {"kind": _SUPERSEDED, experiments.ID: _SUPERSEDED, "mlflow.runName": name}
            self._client.log_batch(run_id, tags=[RunTag(*pair) for pair in marks.items()])
            return
        for model in models:
            self._client.delete_logged_model(model.model_id)
        self._client.delete_run(run_id)

    def describe(self, run: Run, text: str, unrecorded: str) -> None:
        """Reads the description afresh, since someone may have typed in it while the command ran."""
        tags = self._client.get_run(run.info.run_id).data.tags
        for key, value in notes.changed_tags(tags, text, unrecorded, MAX_TAG_VAL_LENGTH).items():
            self._client.set_tag(run.info.run_id, key, value)

    def tag(self, run: Run, key: str) -> str | None:
        return self._tags[run.info.run_id].get(key)

    def set_tag(self, run: Run, key: str, value: str | None) -> None:
        """None deletes it."""
        if self.tag(run, key) == value:
            return
        if value is None:
            self._client.delete_tag(run.info.run_id, key)
            del self._tags[run.info.run_id][key]
        else:
            self._client.set_tag(run.info.run_id, key, value)
            self._tags[run.info.run_id][key] = value


def _metrics(run: Run, points: list[Point]) -> list[Metric]:
    return [Metric(key, value, run.info.start_time, step) for key, value, step in points]


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user with no name
        return "unknown"
