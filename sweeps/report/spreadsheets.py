"""trials.csv, runs.csv and curves.csv. Importing pandas to write them would take as long as the rest of the report."""

import csv
import io
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import spell
from reinforce.files import replacing, write_text
from sweeps.analysis.intervals import estimate_of_runs
from sweeps.report.curve_charts import COUNTERS
from sweeps.store.trial import Trial, param_keys
from sweeps.store.verdict import Winner

_SEEDS_AT_ONCE = 256


def write_trials(path: Path, trials: Sequence[Trial], winners: Sequence[Winner]) -> None:
    """One row for each trial and stage. A winner's has the verdict's interval."""
    judged = {winner.key: winner.interval for winner in winners if winner.score is not None}
    keys = param_keys(trials)
    figures = ["state", "score", "score_low", "score_high", "seeds", "mean_return", "steps_trained", "command"]
    rows: list[list[Any]] = [["stage", "trial", *keys, *figures]]
    for trial in trials:
        interval = estimate_of_runs(trial.scores, trial.failed).interval if trial.scores else None
        low, high = judged.get(trial.key, interval) or (None, None)
        params = [trial.params.get(key) for key in keys]
        values = [trial.state, trial.score, low, high, len(trial.seeds), trial.mean_return, trial.steps, trial.command]
        rows.append([trial.stage, trial.number, *params, *values])
    write_text(path, _csv(rows))


def write_runs(path: Path, trials: Sequence[Trial]) -> None:
    """One row for each seed of each trial, with its score in full."""
    keys = param_keys(trials)
    rows: list[list[Any]] = [["stage", "trial", *keys, "seed", "state", "score"]]
    for trial in trials:
        params = [trial.params.get(key) for key in keys]
        states = ["pruned"] * len(trial.seeds) if trial.state == "pruned" else trial.run_states(trial.lost)
        runs = itertools.zip_longest(trial.seeds, states, trial.scores)
        rows += [[trial.stage, trial.number, *params, *run] for run in runs]
    write_text(path, _csv(rows))


def write_curves(path: Path, trials: Sequence[Trial], curves: Mapping[str, Arrays]) -> None:
    """One row for each seed and each part of its budget in which it has a value. `curves` is by the trial's key."""
    found = dict.fromkeys(name for trial in trials for name in curves[trial.key])
    names = list(dict.fromkeys([*(name for name in COUNTERS if name in found or not found), *found]))
    env = ["env"] if any(map(_env_of, trials)) else []
    with replacing(path) as file:
        file.write(_csv([["stage", "trial", *env, "seed", *names]]).encode())
        for trial in trials:
            for first in range(0, len(trial.seeds), _SEEDS_AT_ONCE):
                file.write(_curve_rows(trial, curves[trial.key], names, slice(first, first + _SEEDS_AT_ONCE)))


def _curve_rows(trial: Trial, curves: Arrays, names: list[str], seeds: slice) -> bytes:
    """Fills one template for all rows at once, which is several times faster than the csv module."""
    table = np.stack([curves[name][seeds] for name in names if name in curves], axis=2)  # [seeds, parts, curves]
    has_value = ~np.isnan(table[:, :, len(curves.keys() & COUNTERS) :]).all(axis=2)
    formats = dict.fromkeys(curves, "%.6g") | dict.fromkeys(COUNTERS, "%d")
    cells = ",".join(formats.get(name, "") for name in names)
    row_counts = zip(trial.seeds[seeds], has_value.sum(axis=1).tolist(), strict=True)
    template = "".join(f"\0,{seed},{cells}\n" * count for seed, count in row_counts)
    values = tuple(table[has_value].ravel().tolist())
    label = _csv([[trial.stage, trial.number, *_env_of(trial)]]).rstrip("\n")
    return (template.encode() % values).replace(b"nan", b"").replace(b"\0", label.encode())


def _env_of(trial: Trial) -> list[str]:
    return [trial.params["env"]] if "env" in trial.params else []


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue()


def _escape_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = value if isinstance(value, str) else spell(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
