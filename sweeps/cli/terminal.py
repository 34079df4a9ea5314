"""What the commands print for people. Users' text is never read as markup."""

import os
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from rich import box
from rich.console import Console
from rich.table import Table

from reinforce.config.schema import spell
from sweeps.analysis.figures import figure
from sweeps.results import Results
from sweeps.store.trial import Trial

_TOP = 5


def print_results(results: Results, links: dict[str, str]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    verdict, folder = results.verdict, Path(os.path.relpath(results.folder))
    if verdict.kind == "sweep":
        console.print(_top_trials(results))
    _print_lines(console, verdict.lines)
    diverged = len({trial.number for trial in results.records if trial.state == "diverged"})
    steps, seconds = (sum(getattr(trial, name) for trial in results.records) for name in ("steps", "seconds"))
    runs = sum(len(trial.seeds) for trial in results.records)
    engine = "compiled" if results.manifest.compiled else "through Gymnasium"
    lines = [("Trained", f"{runs:,} run{'s' * (runs > 1)}, {steps:,} steps in {seconds:.1f} s, {engine}")]
    if diverged:
        trials = len({trial.number for trial in results.records})
        lines.append(("Diverged", f"Seeds diverged in {diverged} of {trials} trials, and count against them."))
    lines += [("Train it again", verdict.best.command)]
    lines += [("Play it", results.store.command("evaluate"))]
    lines += [
        ("Report", str(folder / "report.html")) if (folder / "report.html").exists() else ("Results", str(folder))
    ]
    lines += [("MLflow UI", "`make ui` or `reinforce ui`, then:")] * any(
        "127.0.0.1:" in link for link in links.values()
    )
    console.print()
    _print_lines(console, [*lines, *((f"  {name}", link) for name, link in links.items())])


def _print_lines(console: Console, lines: Iterable[tuple[str, str]]) -> None:
    for heading, text in lines:  # not wrapped, so that commands and links can be copied
        console.print(f"{heading:<16}", style="bold", end="")
        console.print(text, soft_wrap=True)


def _top_trials(results: Results) -> Table:
    """Those that went furthest first, then by their latest score."""
    sign = results.verdict.objective.sign
    by_number: dict[int, list[Trial]] = {}
    for trial in results.records:
        if trial.scores:
            by_number.setdefault(trial.number, []).append(trial)
    winner = results.verdict.best.trial
    ranked = sorted(
        by_number.values(), key=lambda ts: (ts[0].number != winner, -len(ts), -sign * fmean(ts[-1].scores))
    )[:_TOP]
    keys = list(dict.fromkeys(key for trials in ranked for key in trials[0].params))
    stages = list(dict.fromkeys(trial.stage for trials in ranked for trial in trials))
    table = Table(title="Top trials", title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("trial", *keys, *stages):
        table.add_column(heading, justify="right", overflow="fold")
    for trials in ranked:
        params, scores = trials[0].params, {trial.stage: figure(fmean(trial.scores)) for trial in trials}
        values = [spell(params[key]) if key in params else "" for key in keys]
        table.add_row(str(trials[0].number), *values, *(scores.get(stage, "") for stage in stages))
    return table
