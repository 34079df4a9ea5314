"""The sortable tables of a page."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

from reinforce.config.schema import spell
from sweeps.analysis.figures import figure
from sweeps.report.page import Cell, Section, Table
from sweeps.results import Results
from sweeps.results.ranking import ranked_histories
from sweeps.store.trial import Trial, param_keys

MOST_ROWS = 1000


def exact(value: Any) -> Cell:
    """A setting or an identifier, as it would be typed."""
    return Cell(spell(value), value if type(value) in (int, float) else None)


def column(values: Sequence[Any]) -> list[Cell]:
    """Text, and measured numbers with the same decimals, so that they line up. A missing value is a blank."""
    numbers = {row: float(v) for row, v in enumerate(values) if isinstance(v, Real) and not isinstance(v, bool)}
    decimals = _decimals(numbers.values())

    def cell(row: int, value: Any) -> Cell:
        if row in numbers and math.isfinite(numbers[row]):
            return Cell(figure(numbers[row]) if decimals is None else f"{numbers[row]:z,.{decimals}f}", numbers[row])
        return Cell("" if value is None or math.isnan(numbers.get(row, 0)) else str(value))

    return [cell(row, value) for row, value in enumerate(values)]


def _decimals(numbers: Iterable[float]) -> int | None:
    """As many as the median number is shown with, or fewer if those show every number exactly.

    None if it is shown with an exponent.
    """
    sizes = sorted(abs(number) for number in numbers if number and math.isfinite(number))
    if not sizes:
        return 0
    median = sizes[len(sizes) // 2]
    if "e" in figure(median):
        return None
    most = len(figure(median).partition(".")[2])
    for decimals in range(most):
        if all(round(size, decimals) == size for size in sizes):
            return decimals
    return most


def table_of(columns: Sequence[tuple[str, list[Cell]]], *, marks_first_row: bool = False) -> Table:
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    return Table([name for name, _ in columns], rows, marks_first_row)


def trial_table(trials: list[Trial], sign: int, winner: int | None) -> Section:
    """One row for each trial number, with its score at each stage. Those that went furthest come first."""
    trials = [trial for trial in trials if not trial.explains]
    stages = list(dict.fromkeys(trial.stage for trial in trials))
    keys, histories = param_keys(trials), ranked_histories(trials, sign, winner)
    shown = histories[:MOST_ROWS]
    scores = [{trial.stage: trial.score for trial in history} for history in shown]
    # Formatted as one column, so that all stages get the same decimals.
    score_cells = iter(column([by_stage.get(stage) for by_stage in scores for stage in stages]))
    rows = []
    for first, *later in shown:
        params = [exact(first.params[key]) if key in first.params else Cell("") for key in keys]
        stage_scores = [next(score_cells) for _ in stages]
        state = next((trial.state for trial in later if trial.state != "complete"), first.state)
        rows.append([exact(first.number), *params, *stage_scores, Cell(state)])
    caption = "Mean scores at each stage. The top ones of a stage that helped to choose are inflated."
    has_winner = any(trial.number == winner for trial in trials)
    table = Table(["trial", *keys, *stages, "state"], rows, marks_first_row=has_winner)
    return Section("Trials", f"{caption} {_extent(len(shown), len(histories), 'trials.csv')}", table=table)


def seed_table(results: Results) -> Section:
    (trial,) = results.records
    runs = results.store.runs(trial.key, "diverged", "played.", "measure.")
    states = trial.run_states(runs["diverged"])
    sign, best = results.verdict.objective.sign, None if trial.parts else results.verdict.best_run.seed
    order = sorted(range(len(trial.seeds)), key=lambda run: (trial.seeds[run] != best, -sign * trial.scores[run]))
    shown = order[:MOST_ROWS]
    measures = [name for name in runs if name.startswith("measure.")]
    counters = [name for name in ("episodes", "steps") if any(runs.get(f"played.{name}", ()))]
    columns = [
        ("seed", [exact(trial.seeds[run]) for run in shown]),
        ("score", column([trial.scores[run] for run in shown])),
        *((name.removeprefix("measure."), column(runs[name][shown].tolist())) for name in measures),
        *((name, column(runs[f"played.{name}"][shown].tolist())) for name in counters),
        ("state", [Cell(states[run]) for run in shown]),
    ]
    table = table_of(columns, marks_first_row=len(shown) > 1)
    caption = _extent(len(shown), len(order), "curves.csv") if len(shown) > 1 else ""
    return Section("Seeds", caption, table=table)


def _extent(shown: int, total: int, file: str) -> str:
    hint = "Click a heading to sort."
    return f"These are the best {shown:,} of {total:,}; {file} has all. {hint}" if shown < total else hint
