"""Writes the run of a stored trial, over whatever was logged while it trained or before a kill."""

from collections.abc import Generator, Iterator

import numpy as np
from mlflow.entities import Run

from sweeps.store.curve_points import Point
from sweeps.store.trial import Trial
from sweeps.tracking import descriptions, notes, records, user_tags
from sweeps.tracking.live import key_of_draft
from sweeps.tracking.runs import FINGERPRINT, Runs, Timed

_STATUS = {"pruned": "KILLED", "failed": "FAILED"}


def write_trial(
    runs: Runs, trial: Trial, name: str, tags: dict[str, str], points: list[Point], drafts: list[Run]
) -> Iterator[None]:
    """A draft becomes the trial's run if all that it shows has come true.

    MLflow cannot take a point back, so any other gives way to a new run, which takes its notes, tags and times.
    """
    fingerprint, params = records.fingerprint(trial), records.trial_params(trial)
    drafts = [runs.fresh(run) for run in filter(None, [runs.get(fingerprint), *drafts])]
    kept, logged = None, set()
    times: list[Timed] = []
    for draft in drafts:
        if draft.data.params.items() <= params.items() and (key_of_draft(draft) or not kept):
            history = yield from _history(runs, draft)
            times = times or history
            if not kept and {point for point, _ in history} <= set(points):
                kept, logged = draft, {point for point, _ in history}
    tags = tags | records.tags(trial.key, trial.settings, trial.state)
    if kept is None or key_of_draft(kept):
        tags |= _from_people(trial, drafts)
    if unfit := None if kept and not key_of_draft(kept) else runs.get(fingerprint):
        runs.delete(unfit)
        drafts.remove(unfit)
    if kept:
        runs.set_status(kept, "RUNNING")  # until all of it is logged
        runs.set_tags(kept, {**tags, FINGERPRINT: fingerprint, "progress": None})
    run = kept or runs.get_or_create(fingerprint, name, trial.started, tags)
    runs.log(run, [each for each in _timed(points, trial, times) if each[0] not in logged], params)
    for draft in drafts:
        if draft is not kept:
            yield
            runs.set_status(draft, "FINISHED", trial.finished)
            runs.set_tags(draft, {"state": "ended", "progress": None})
            runs.delete(draft)
    runs.set_status(run, _STATUS.get(trial.state, "FINISHED"), trial.finished)


def _history(runs: Runs, draft: Run) -> Generator[None, None, list[Timed]]:
    history = []
    for logged in runs.history(draft):
        history += logged
        yield
    return history


def _from_people(trial: Trial, drafts: list[Run]) -> dict[str, str]:
    """We write no description on a draft, so any is a note."""
    command = descriptions.command_note(trial.command)
    typed = [draft.data.tags.get(notes.DESCRIPTION, "").replace(command, "").strip() for draft in drafts]
    tags = {key: value for draft in drafts[::-1] for key, value in user_tags.set_by_people(draft.data.tags).items()}
    return tags | {notes.DESCRIPTION: "\n\n".join(filter(None, [command, *dict.fromkeys(typed)]))}


def _timed(points: list[Point], trial: Trial, seen: list[Timed]) -> list[Timed]:
    """When each step was reached: between the times at which steps were seen, and the trial's start and end."""
    last = max((point.step for point in points), default=0)
    known = {point.step: time for point, time in seen if 0 < point.step < last and time > trial.started}
    steps = [0, *sorted(known), last]
    times = np.maximum.accumulate([trial.started, *map(known.__getitem__, steps[1:-1]), trial.finished])
    is_a_curve = [point.key.startswith("curve/") for point in points]
    reached = np.where(is_a_curve, np.interp([point.step for point in points], steps, times), trial.finished)
    return list(zip(points, reached.tolist(), strict=True))
