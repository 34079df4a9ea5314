"""Unfinished runs, in memory and on disk."""

import itertools
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reinforce.arrays import Arrays, join, select
from reinforce.compiled.simd import LANES
from reinforce.errors import ReinforceError
from reinforce.files import read_arrays, write_arrays
from reinforce.state import PROGRESS, SEED
from sweeps.store.migrations import STATE_VERSION, can_upgrade_state, upgrade_state

log = logging.getLogger(__name__)

RunId = tuple[str, int]  # the trial's key, and the seed
_ALWAYS_SAVED = {SEED, PROGRESS, "episodes.returns", "episodes.lengths"}


@dataclass(frozen=True)
class RunRecord:
    """Replaced whole after each slice of work, so an interrupt never finds one half changed."""

    state: Arrays  # of one run; its outcome once it has stopped
    stopped: bool
    seconds: float
    started: float
    returns: list[np.ndarray]  # of its episodes, in pieces
    lengths: list[np.ndarray]

    @property
    def progress(self) -> float:
        return 1.0 if self.stopped else float(self.state[PROGRESS][0])


def episode_arrays(records: list[RunRecord]) -> Arrays:
    """The logged episodes of these runs, end to end."""
    return {
        "episodes.returns": np.concatenate([piece for record in records for piece in record.returns]),
        "episodes.lengths": np.concatenate([piece for record in records for piece in record.lengths]),
    }


def save_checkpoint(path: Path, records: dict[RunId, RunRecord]) -> None:
    def group_of(item: tuple[RunId, RunRecord]) -> tuple[str, bool]:
        return item[0][0], item[1].stopped

    groups = []
    arrays: Arrays = {}
    for index, ((key, stopped), items) in enumerate(itertools.groupby(sorted(records.items(), key=group_of), group_of)):
        members = [record for _, record in items]
        facts = [(record.seconds, record.started, sum(map(len, record.returns))) for record in members]
        groups.append({"key": key, "stopped": stopped, "runs": facts})
        state = join([record.state for record in members]) | episode_arrays(members)
        arrays |= {f"{index}/{name}": array for name, array in state.items()}
    layout = f"{STATE_VERSION}/{LANES}"  # weights are padded to a multiple of LANES
    write_arrays(path, {"layout": layout, "groups": groups}, arrays)


def load_checkpoint(path: Path) -> dict[RunId, RunRecord]:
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
        return {}
    states: dict[str, Arrays] = {}
    for name, array in arrays.items():
        index, _, name = name.partition("/")
        states.setdefault(index, {})[name] = array
    records = {}
    for number, group in enumerate(header["groups"]):
        state, first = states.get(str(number), {}), 0
        if missing := sorted(_ALWAYS_SAVED - state.keys()):
            log.warning("%s lacks %s. Its runs are trained again.", path, ", ".join(missing))
            return {}
        if not group["stopped"]:
            state = upgrade_state(state, version)
        returns, lengths = state.pop("episodes.returns"), state.pop("episodes.lengths")
        for run, (seconds, started, count) in enumerate(group["runs"]):
            own, first = slice(first, first + count), first + count
            records[group["key"], int(state[SEED][run])] = RunRecord(
                select(state, slice(run, run + 1)), group["stopped"], seconds, started, [returns[own]], [lengths[own]]
            )
    return records
