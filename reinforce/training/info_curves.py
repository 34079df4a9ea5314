"""The numbers in `info` at episodes' ends, summed in the bins of each run's budget.

A key may first appear at any time, and a state's shape is fixed. So each run has MOST_KEYS slots, and names them as it
meets keys. `by_name` lines up the slots of several runs.
"""

import math
from collections.abc import Sequence

import numpy as np

from reinforce.arrays import Arrays
from reinforce.envs.infos import LONGEST_NAME, PREFIX
from reinforce.envs.task import Task
from reinforce.rollouts.episodes import Episodes
from reinforce.state import Field, Layout, State, as_arrays
from reinforce.training.history import BINS, last_tenth

MOST_KEYS = 20

_NAMES = Field("info_slots.names", (MOST_KEYS,), f"U{LONGEST_NAME}")  # empty where a slot is free
_SUMS = Field("info_slots.sums", (MOST_KEYS, BINS))
_COUNTS = Field("info_slots.counts", (MOST_KEYS, BINS), np.int32)  # of the episodes that gave a number
_OVERFLOWED = Field("info_slots.overflowed", dtype=np.bool_)  # a key found no free slot
_FIELDS = (_NAMES, _SUMS, _COUNTS, _OVERFLOWED)


class InfoCurves:
    """`reserved` is the name that a sweep scores by. It has a slot however many keys come before it."""

    def __init__(self, task: Task, reserved: str | None = None) -> None:
        self.fields = () if task.compiled_as else _FIELDS
        self._reserved = reserved

    def blank(self, runs: int) -> Arrays:
        """The slots of runs that have recorded nothing."""
        state = Layout(self.fields).new(runs)
        if self.fields and self._reserved:
            state[_NAMES][:, 0] = self._reserved
        return as_arrays(state)

    def record(self, state: State, episodes: Episodes, infos: Sequence[dict[str, float]], bins: np.ndarray) -> None:
        """`infos` and `bins` have an entry for each episode. NaN counts as no value."""
        if not self.fields or not any(infos):
            return
        ends, places = episodes.run_episodes.tolist(), bins.tolist()
        for run in range(episodes.runs):
            slots = {name: slot for slot, name in enumerate(state[_NAMES][run].tolist()) if name}
            sums, counts = state[_SUMS][run], state[_COUNTS][run]
            for episode in range(ends[run], ends[run + 1]):
                for name, value in infos[episode].items():
                    if math.isnan(value):
                        continue
                    if name not in slots:
                        if len(slots) == MOST_KEYS:
                            state[_OVERFLOWED][run] = True
                            continue
                        state[_NAMES][run, len(slots)] = name
                        slots[name] = len(slots)
                    sums[slots[name], places[episode]] += value
                    counts[slots[name], places[episode]] += 1


def by_name(runs: Arrays) -> Arrays:
    """These runs' outcomes, with a `curve.info.KEY` and a `measure.info.KEY` in the place of each slot.

    Both are means over the episodes that gave the key, the measure over the last tenth of training. NaN if none did.
    """
    named = {name: array for name, array in runs.items() if name not in _FIELDS}
    if _NAMES not in runs:
        return named
    is_late = last_tenth(np.diff(runs["curve.episodes"], axis=1, prepend=0))
    for name in _names(runs)[:MOST_KEYS]:
        in_slot = (runs[_NAMES] == name)[:, :, None]
        sums, counts = (np.where(in_slot, runs[field], 0).sum(axis=1) for field in (_SUMS, _COUNTS))
        with np.errstate(all="ignore"):
            named[f"curve.{PREFIX}{name}"] = (sums / counts).astype(np.float32)
            named[f"measure.{PREFIX}{name}"] = sums.sum(axis=1, where=is_late) / counts.sum(axis=1, where=is_late)
    return named


def has_too_many_keys(runs: Arrays) -> bool:
    """Whether these runs gave keys that `by_name` leaves out."""
    return _NAMES in runs and (bool(runs[_OVERFLOWED].any()) or len(_names(runs)) > MOST_KEYS)


def _names(runs: Arrays) -> list[str]:
    """The distinct names: those in every run's first slot, then those in the second, and so on."""
    return list(dict.fromkeys(filter(None, runs[_NAMES].T.ravel().tolist())))
