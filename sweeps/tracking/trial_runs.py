"""Writes the run of a stored trial, over whatever was logged while it trained or before a kill."""

from collections.abc import Generator, Iterator

import numpy as np
from mlflow.entities import Run

from sweeps.store.curve_points import Point
from sweeps.store.trial import Trial
from sweeps.tracking import descriptions, notes, records, user_tags
from sweeps.tracking.runs import FINGERPRINT, Runs, Timed

_STATUS = {"pruned": "KILLED", "failed": "FAILED"}


def write_trial(
    runs: Runs, trial: Trial, name: str, tags: dict[str, str], points: list[Point], drafts: list[Run]
) -> Iterator[None]:
    """A draft becomes the trial's run if its params and points are all among the trial's.

    MLflow cannot take a point back, so any other draft gives way to a new run, which takes its notes, tags and times.
    A run that a kill left half written counts as the first draft.
    """
    fingerprint, params = records.fingerprint(trial), records.trial_params(trial)
    drafts = [runs.fresh(run) for run in filter(None, [runs.get(fingerprint), *drafts])]
    kept: Run | None = None
    logged: set[Point] = set()  # in the draft that is kept
    times: list[Timed] = []
    for draft in drafts:
        if draft.data.params.items() <= params.items():
            history = yield from _history(runs, draft)
            times = times or history
            shown = {point for point, _ in history}
            if kept is None and shown <= set(points):
                kept, logged = draft, shown
    tags = tags | records.tags(trial.key, trial.settings, trial.state)
    half_written = runs.get(fingerprint)
    if kept is None or kept is not half_written:
        tags |= _from_people(trial, drafts)
        if half_written:  # another run takes its fingerprint
            runs.delete(half_written)
            drafts.remove(half_written)
    if kept:
        runs.set_status(kept, "RUNNING")  # until all of it is logged
        runs.set_tags(kept, {**tags, FINGERPRINT: fingerprint, "progress": None})
    run = kept or runs.get_or_create(fingerprint, name, trial.started, tags)
    runs.log(run, [(point, time) for point, time in _timed(points, trial, times) if point not in logged], params)
    for draft in drafts:
        if draft is not kept:
            yield
            runs.end_draft(draft, trial.finished)
            runs.delete(draft)
    runs.set_status(run, _STATUS.get(trial.state, "FINISHED"), trial.finished)


def _history(runs: Runs, draft: Run) -> Generator[None, None, list[Timed]]:
    history = []
    for logged in runs.history(draft):
        history += logged
        yield
    return history


def _from_people(trial: Trial, drafts: list[Run]) -> dict[str, str]:
    """The tags and notes that people gave the drafts. We write no description on a draft, so any is a note."""
    command = descriptions.command_note(trial.command)
    typed = [draft.data.tags.get(notes.DESCRIPTION, "").replace(command, "").strip() for draft in drafts]
    tags = {key: value for draft in drafts[::-1] for key, value in user_tags.set_by_people(draft.data.tags).items()}
    return tags | {notes.DESCRIPTION: "\n\n".join(filter(None, [command, *dict.fromkeys(typed)]))}


def _timed(points: list[Point], trial: Trial, seen: list[Timed]) -> list[Timed]:
    """Each point with its time, interpolated from the trial's start, the steps that were `seen` live, and its end."""
    last = max((point.step for point in points), default=0)
    known = {point.step: time for point, time in seen if 0 < point.step < last and time > trial.started}
    steps = [0, *sorted(known), last]
    times = np.maximum.accumulate([trial.started, *map(known.__getitem__, steps[1:-1]), trial.finished])
    is_a_curve = [point.key.startswith("curve/") for point in points]
    reached = np.where(is_a_curve, np.interp([point.step for point in points], steps, times), trial.finished)
    return list(zip(points, reached.tolist(), strict=True))
