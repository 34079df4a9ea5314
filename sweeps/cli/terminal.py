"""What the commands print for people. Users' text is never read as markup."""

import os
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from reinforce.config.schema import spell
from sweeps.analysis.figures import counted, figure
from sweeps.execution.progress import duration
from sweeps.results import Results
from sweeps.store.trial import Trial

_TOP = 5


def print_results(results: Results, links: dict[str, str]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if results.verdict.kind == "sweep":
        console.print(_top_trials(results))
    _print_lines(console, results.verdict.lines)
    console.print()
    _print_lines(console, [*_work_done(results), *_next_steps(results, links)])


def print_dry_run(found: dict[str, Any]) -> None:
    lines = []
    for arm in found["arms"]:
        if arm["space"]:
            lines.append(("Space", " ".join(f"{key}={value}" for key, value in arm["space"].items())))
        lines += [(stage.capitalize(), counted(runs, "run")) for stage, runs in (arm["runs"] or {}).items()]
        if arm["runs"] is None:
            lines.append(("Runs", "as many as the time allows"))
    unknown = "unknown, since a dry run does not run your trainer"
    lines.append(("Expected time", unknown if found["seconds"] is None else duration(found["seconds"])))
    _print_lines(Console(markup=False, highlight=False, emoji=False), lines)


def _work_done(results: Results) -> list[tuple[str, str]]:
    trials = results.records
    runs = sum(len(trial.seeds) for trial in trials)
    steps = sum(trial.steps for trial in trials)
    seconds = sum(trial.seconds for trial in trials)
    work = f"{counted(runs, 'run')}, {steps:,} steps" if steps else counted(runs, "run")
    engine = ", compiled" if results.manifest.compiled else ", through Gymnasium"
    lines = [("Trained", f"{work} in {seconds:.1f} s{'' if results.manifest.own_trainer else engine}")]
    diverged = len({trial.number for trial in trials if trial.state == "diverged"})
    if diverged:
        total = len({trial.number for trial in trials})
        lines.append(("Diverged", f"Seeds diverged in {diverged} of {total} trials, and count against them."))
    return lines


def _next_steps(results: Results, links: dict[str, str]) -> list[tuple[str, str]]:
    lines = [("Train it again", results.verdict.best.command)]
    if not results.manifest.own_trainer:
        lines.append(("Play it", results.store.command("evaluate")))
    folder = Path(os.path.relpath(results.folder))
    if (folder / "report.html").exists():
        lines.append(("Report", str(folder / "report.html")))
    else:
        lines.append(("Results", str(folder)))
    if any("127.0.0.1:" in link for link in links.values()):
        lines.append(("MLflow UI", "`make ui` or `reinforce ui`, then:"))
    return lines + [(f"  {name}", link) for name, link in links.items()]


def _print_lines(console: Console, lines: Iterable[tuple[str, str]]) -> None:
    for heading, text in lines:  # not wrapped, so that commands and links can be copied
        console.print(f"{heading:<16}", style="bold", end="")
        console.print(text.replace("\n", "\n" + " " * 16), soft_wrap=True)


def _top_trials(results: Results) -> Table:
    """Those that went furthest first, then by their latest score."""
    sign = results.verdict.objective.sign
    by_number: dict[int, list[Trial]] = {}
    for trial in results.records:
        if trial.scores:
            by_number.setdefault(trial.number, []).append(trial)
    winner = results.verdict.best.trial

    def rank(history: list[Trial]) -> tuple[bool, bool, int, float]:
        last = history[-1]
        return last.number == winner, not all(last.lost), len(history), sign * fmean(last.scores)

    ranked = sorted(by_number.values(), key=rank, reverse=True)[:_TOP]
    keys = list(dict.fromkeys(key for trials in ranked for key in trials[0].params))
    stages = list(dict.fromkeys(trial.stage for trials in ranked for trial in trials))
    table = Table(title="Top trials", title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("trial", *keys, *stages):
        table.add_column(heading, justify="right", overflow="fold")
    for trials in ranked:
        params = trials[0].params
        scores = {trial.stage: figure(fmean(trial.scores)) for trial in trials}
        values = [spell(params[key]) if key in params else "" for key in keys]
        table.add_row(str(trials[0].number), *values, *(scores.get(stage, "") for stage in stages))
    return table
