"""Shows the trials that train now, from the folder's progress log. Their runs are drafts until the trial is stored."""

import time
from collections.abc import Callable, Iterator

from mlflow.entities import Run

from sweeps.store.folder import Store
from sweeps.store.progress_log import Moment, ProgressReader, Subject
from sweeps.store.trial import split_key
from sweeps.tracking import records
from sweeps.tracking.runs import FINGERPRINT, Runs, Timed

_DRAFT = "draft"
_PROGRESS_SECONDS = 5.0
_POINTS_AT_ONCE = 500


def key_of_draft(run: Run) -> str | None:
    """The key of the trial that a draft shows. None if the run is no draft."""
    mark, _, rest = run.data.tags.get(FINGERPRINT, "").partition(" ")
    return rest.partition(" ")[0] if mark == _DRAFT else None


class Live:
    def __init__(self, runs: Runs, store: Store, name: Callable[[str], str]) -> None:
        """`name` gives a run's name from its trial's label."""
        self._runs, self._store, self._name = runs, store, name
        self._reader = ProgressReader(store)
        self.moment: Moment | None = None  # the latest
        self._subjects: dict[str, Subject] = {}
        self._unlogged: dict[str, list[Timed]] = {}  # by the subject's id
        self._drafts: dict[str, dict[str, Run]] = {}  # by the trial's key, and then by fingerprint
        self._last_steps: dict[str, dict[str, int]] = {}  # of each metric, by the fingerprints of running drafts
        self._progress_shown = -_PROGRESS_SECONDS

    def adopt(self, run: Run) -> None:
        self._runs.claim(run)
        self._drafts.setdefault(str(key_of_draft(run)), {})[run.data.tags[FINGERPRINT]] = run

    def read(self) -> bool:
        """Whether the log has grown."""
        moments = self._reader.new_moments()
        for moment in moments:
            self._subjects |= moment.subjects
            for name, points in moment.points.items():
                self._unlogged.setdefault(name, []).extend((point, moment.time) for point in records.for_mlflow(points))
        self.moment = moments[-1] if moments else self.moment
        return bool(moments)

    def update(self) -> Iterator[None]:
        if not self.read() or self.moment is None:
            return
        for name, subject in list(self._subjects.items()):
            if self._store.has(subject.key):
                del self._subjects[name]
                self._unlogged.pop(name, None)
            elif name in self.moment.points:
                yield from self._grow(subject, self._unlogged.pop(name, []), self.moment)
            elif not subject.is_whole_trial:  # its seed has ended
                yield from self._end(subject.key, _fingerprint(subject), "ended", "FINISHED")

    def hand_over(self, key: str) -> list[Run]:
        """Gives up the drafts of a trial that is now stored."""
        return list(self._drafts.pop(key, {}).values())

    def keys_with_drafts(self) -> list[str]:
        return list(self._drafts)

    def stop(self) -> Iterator[None]:
        """The command has stopped. The drafts stay, and go on when it is resumed."""
        for key, drafts in self._drafts.items():
            for fingerprint in drafts:
                yield from self._end(key, fingerprint, "stopped", "KILLED")

    def _grow(self, subject: Subject, points: list[Timed], moment: Moment) -> Iterator[None]:
        fingerprint = _fingerprint(subject)
        if fingerprint not in self._last_steps:
            yield from self._begin(subject, fingerprint)
        run, last_steps = self._drafts[subject.key][fingerprint], self._last_steps[fingerprint]
        new = []
        for point, when in points:
            if point.step > last_steps.get(point.key, -1):  # a resumed run repeats what came after its checkpoint
                last_steps[point.key] = point.step
                new.append((point, when))
        for start in range(0, len(new), _POINTS_AT_ONCE):
            self._runs.log(run, new[start : start + _POINTS_AT_ONCE])
            yield
        is_a_training = subject.is_whole_trial and split_key(subject.key)[0] == "train"  # no banner shows its progress
        if is_a_training and time.monotonic() > self._progress_shown + _PROGRESS_SECONDS:
            self._progress_shown = time.monotonic()
            self._runs.set_tags(run, {"progress": moment.progress})

    def _begin(self, subject: Subject, fingerprint: str) -> Iterator[None]:
        is_resumed = self._runs.get(fingerprint) is not None
        tags = records.tags(subject.key, subject.settings, "running")
        is_one_seed = not subject.is_whole_trial and subject.seeds == 1
        name = self._name(subject.trial_label) + (f" seed {subject.first_seed}" if is_one_seed else "")
        run = self._runs.get_or_create(fingerprint, name, subject.started, tags)
        self._drafts.setdefault(subject.key, {})[fingerprint] = run
        self._runs.log(run, [], records.params(subject.settings, subject.params, subject.first_seed, subject.seeds))
        last_steps = {}
        if is_resumed:
            self._runs.set_status(run, "RUNNING")
            self._runs.set_tags(run, {"state": "running"})
            for logged in self._runs.history(self._runs.fresh(run)):
                last_steps[logged[0][0].key] = max(point.step for point, _ in logged)
                yield
        self._last_steps[fingerprint] = last_steps
        yield

    def _end(self, key: str, fingerprint: str, state: str, status: str) -> Iterator[None]:
        run = self._drafts.get(key, {}).get(fingerprint)
        if run and self._runs.tag(run, "state") == "running":
            self._last_steps.pop(fingerprint, None)
            self._runs.set_status(run, status, self.moment.time if self.moment else time.time())
            share = (self._runs.tag(run, "progress") or "").partition(",")[0]  # without the time left
            self._runs.set_tags(run, {"state": state, "progress": share or None})
            yield


def _fingerprint(subject: Subject) -> str:
    contents = records.digest(subject.settings, subject.first_seed, subject.seeds, subject.is_whole_trial)
    return f"{_DRAFT} {subject.key} {contents}"
