"""The runs of unfinished trials, in memory and on disk."""

import dataclasses
import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reinforce.arrays import Arrays, join_shared, select
from reinforce.compiled.simd import LANES
from reinforce.errors import ReinforceError
from reinforce.files import read_arrays, write_arrays
from reinforce.state import PLAYED_EPISODES, PROGRESS, SEED
from reinforce.training.bookmarks import Bookmark
from sweeps.store.migrations import STATE_VERSION, can_upgrade_state, upgrade_state
from sweeps.store.trial import RunId

log = logging.getLogger(__name__)

_RETURNS, _LENGTHS, _ACTIONS = "episodes.returns", "episodes.lengths", "bookmarks.actions"
_ALWAYS_SAVED = {SEED, PROGRESS, _RETURNS, _LENGTHS}


@dataclass(frozen=True)
class Snapshot:
    """How far one run has come. It is replaced whole at each report, so an interrupt never finds it half changed."""

    state: Arrays  # its outcome, once it has stopped
    stopped: bool
    seconds: float
    started: float
    returns: list[np.ndarray]  # of its episodes, in pieces
    lengths: list[np.ndarray]
    bookmark: Bookmark | None = None
    failure: str | None = None

    @staticmethod
    def at_start(run_id: RunId) -> "Snapshot":
        state: Arrays = {SEED: np.array([run_id[1]]), PROGRESS: np.zeros(1)}
        return Snapshot(state, False, 0.0, time.time(), [np.empty(0)], [np.empty(0, np.int32)])

    @staticmethod
    def of_failure(run_id: RunId, failure: str) -> "Snapshot":
        return dataclasses.replace(Snapshot.at_start(run_id), stopped=True, failure=failure)

    @property
    def progress(self) -> float:
        return 1.0 if self.stopped else float(self.state[PROGRESS][0])

    def followed_by(
        self,
        state: Arrays,
        stopped: bool,
        bookmark: Bookmark | None,
        seconds: float,
        returns: np.ndarray,
        lengths: np.ndarray,
    ) -> "Snapshot":
        """`returns` and `lengths` are of the episodes that led up to `state`."""
        all_returns, all_lengths = self.returns, self.lengths
        if len(returns):
            earlier = int(state[PLAYED_EPISODES][0]) - len(returns)
            if PLAYED_EPISODES in self.state and earlier < self.state[PLAYED_EPISODES][0]:  # Dask ran its chunk again
                all_returns = [np.concatenate(all_returns)[:earlier]]
                all_lengths = [np.concatenate(all_lengths)[:earlier]]
            all_returns, all_lengths = [*all_returns, returns], [*all_lengths, lengths]
        return Snapshot(state, stopped, self.seconds + seconds, self.started, all_returns, all_lengths, bookmark)


def episode_arrays(snapshots: list[Snapshot]) -> Arrays:
    """The logged episodes of these runs, end to end."""
    return {
        _RETURNS: np.concatenate([piece for snapshot in snapshots for piece in snapshot.returns]),
        _LENGTHS: np.concatenate([piece for snapshot in snapshots for piece in snapshot.lengths]),
    }


def save_checkpoint(path: Path, snapshots: dict[RunId, Snapshot]) -> None:
    """A trial's runs are saved in up to three groups that share their arrays: unfinished, stopped and failed."""
    groups: dict[tuple[str, bool, bool], list[Snapshot]] = {}
    for (key, _), snapshot in snapshots.items():
        groups.setdefault((key, snapshot.stopped, snapshot.failure is not None), []).append(snapshot)
    headers = []
    arrays: Arrays = {}
    for index, ((key, stopped, _), members) in enumerate(groups.items()):
        bookmarks = [member.bookmark for member in members]
        headers.append(
            {
                "key": key,
                "stopped": stopped,
                "runs": [(member.seconds, member.started, sum(map(len, member.returns))) for member in members],
                "failures": [member.failure for member in members],
                "bookmarks": [each and (len(each.actions), each.fingerprint) for each in bookmarks],
            }
        )
        # The outcomes that format 1 saved have fewer arrays.
        shared = join_shared([member.state for member in members]) | episode_arrays(members)
        if any(bookmarks):
            shared[_ACTIONS] = np.concatenate([bookmark.actions for bookmark in bookmarks if bookmark])
        arrays |= {f"{index}/{name}": array for name, array in shared.items()}
    layout = f"{STATE_VERSION}/{LANES}"  # weights are padded to a multiple of LANES
    write_arrays(path, {"layout": layout, "groups": headers}, arrays)


def load_checkpoint(path: Path) -> dict[RunId, Snapshot]:
    """Nothing if it is damaged or its layout is unknown: its runs are then trained again from their seeds."""
    if not path.is_file():
        return {}
    try:
        header, arrays = read_arrays(path)
    except ReinforceError as damage:
        log.warning("%s Its runs are trained again.", damage)
        return {}
    version, _, lanes = header["layout"].partition("/")
    if not can_upgrade_state(version) or lanes != str(LANES):
        log.warning("%s comes from another kind of CPU or a newer version. Its runs are trained again.", path)
        return {}
    by_group: dict[str, Arrays] = {}
    for name, array in arrays.items():
        index, _, name = name.partition("/")
        by_group.setdefault(index, {})[name] = array
    snapshots: dict[RunId, Snapshot] = {}
    for number, group in enumerate(header["groups"]):
        shared = by_group.get(str(number), {})
        if missing := sorted(_ALWAYS_SAVED - shared.keys()):
            log.warning("%s lacks %s. Its runs are trained again.", path, ", ".join(missing))
            return {}
        snapshots |= _read_group(group, shared if group["stopped"] else upgrade_state(shared, version))
    return snapshots


def _read_group(group: dict[str, Any], state: Arrays) -> dict[RunId, Snapshot]:
    nothing = [None] * len(group["runs"])  # format 1 has neither failures nor bookmarks
    failures, bookmarks = group.get("failures", nothing), group.get("bookmarks", nothing)
    episode_ends = np.cumsum([episodes for _, _, episodes in group["runs"]])
    returns, lengths = np.split(state.pop(_RETURNS), episode_ends), np.split(state.pop(_LENGTHS), episode_ends)
    actions = np.split(state.pop(_ACTIONS, np.empty(0)), np.cumsum([each[0] if each else 0 for each in bookmarks]))
    return {
        (group["key"], int(state[SEED][run])): Snapshot(
            select(state, slice(run, run + 1)),
            group["stopped"],
            seconds,
            started,
            [returns[run]],
            [lengths[run]],
            bookmarks[run] and Bookmark(actions[run], bookmarks[run][1]),
            failures[run],
        )
        for run, (seconds, started, _) in enumerate(group["runs"])
    }
