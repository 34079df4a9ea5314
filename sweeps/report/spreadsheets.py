"""trials.csv and curves.csv. Importing pandas to write them would take as long as the rest of the report."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import spell
from reinforce.files import replacing, write_text
from sweeps.analysis.intervals import estimate
from sweeps.report.curve_charts import COUNTERS
from sweeps.store.trial import Trial

_SEEDS_AT_ONCE = 256


def write_trials(path: Path, trials: Sequence[Trial]) -> None:
    """One row for each trial and stage."""
    keys = list(dict.fromkeys(key for trial in trials for key in trial.params))
    figures = ["state", "score", "score_low", "score_high", "seeds", "mean_return", "steps_trained", "command"]
    rows: list[list[Any]] = [["stage", "trial", *keys, *figures]]
    for trial in trials:
        interval = estimate(trial.scores).interval if trial.scores else None
        rows.append([trial.stage, trial.number, *map(trial.params.get, keys), trial.state, trial.score])
        rows[-1] += [*(interval or (None, None)), len(trial.seeds), trial.mean_return, trial.steps, trial.command]
    write_text(path, _csv(rows))


def write_curves(path: Path, trials: Sequence[Trial], curves: Mapping[str, Arrays]) -> None:
    """One row for each seed and each part of its budget in which it has a value. `curves` is by the trial's key."""
    names = list(dict.fromkeys([*COUNTERS, *(name for trial in trials for name in curves[trial.key])]))
    with replacing(path) as file:
        file.write(_csv([["stage", "trial", "seed", *names]]).encode())
        for trial in trials:
            for first in range(0, len(trial.seeds), _SEEDS_AT_ONCE):
                file.write(_curve_rows(trial, curves[trial.key], names, slice(first, first + _SEEDS_AT_ONCE)))


def _curve_rows(trial: Trial, curves: Arrays, names: list[str], seeds: slice) -> bytes:
    table = np.stack([curves[name][seeds] for name in names if name in curves], axis=2)
    filled = ~np.isnan(table[:, :, len(COUNTERS) :]).all(axis=2)
    cells = ",".join("%d" if name in COUNTERS else "%.6g" * (name in curves) for name in names)
    rows = zip(trial.seeds[seeds], filled.sum(axis=1).tolist(), strict=True)
    template = "".join(f"{trial.stage},{trial.number},{seed},{cells}\n" * count for seed, count in rows)
    return (template.encode() % tuple(table[filled].ravel().tolist())).replace(b"nan", b"")


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = value if isinstance(value, str) else spell(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
