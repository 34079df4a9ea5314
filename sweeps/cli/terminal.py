"""What the commands print for people. Users' text is never read as markup."""

import os
import shlex
import textwrap
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table

from reinforce.config.schema import spell
from sweeps.analysis import study_wording
from sweeps.analysis.claims import standing
from sweeps.analysis.figures import counted, figure, with_range
from sweeps.execution.progress import duration
from sweeps.listing import Listed
from sweeps.results import Results
from sweeps.results.ranking import ranked_histories
from sweeps.store.folder import OUTPUTS
from sweeps.store.study import Study
from sweeps.store.trial import param_keys, stage_order
from sweeps.store.verdict import Verdict
from sweeps.tracking.address import Address

_TOP = 5


def print_results(results: Results, links: dict[str, str]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    verdict = results.verdict
    if verdict.kind == "sweep" and not verdict.tunes_environments_apart:
        console.print(_top_trials(results, console.width))
    _print_lines(console, verdict.lines)
    console.print()
    if verdict.study and verdict.study.scales and len(verdict.study.methods) > 1:
        console.print(_study(verdict.study))
    for own in verdict.by_environment():
        if own.arms and own.leader.gamma_profile and own.best.learned is not False:
            console.print(_gamma_profile(own, console.width))
    _print_lines(console, [*_work_done(results), *_next_steps(results, links)])


def print_list(found: list[Listed], *, is_filtered: bool) -> None:
    """Plain columns, a line for each result, so that `grep` and `head` work on them."""
    if not found:
        print("No result passes these filters." if is_filtered else f"There are no results in {OUTPUTS.absolute()}.")
        return
    rows = [("name", "kind", "env", "state", "score (95% interval)", "started", "tags and note")]
    for each in found:
        score = "" if each.score is None else with_range(each.score, each.interval)
        score += f" {each.objective}" if score and each.objective not in (None, "final") else ""
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.created))
        labels = " ".join([*(f"{name}={value}" for name, value in each.tags.items()), each.note])
        labels = "".join(letter if letter.isprintable() else " " for letter in labels[:200])
        rows.append((each.name, each.kind, each.env, each.state, score, started, labels))
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())


def print_dry_run(found: dict[str, Any]) -> None:
    lines = []
    where = f" on each of {', '.join(found['environments'])}" if found["environments"] else ""
    for arm in found["arms"]:
        if arm["space"]:
            lines.append(("Space", " ".join(f"{key}={value}" for key, value in arm["space"].items())))
        lines += [(stage.capitalize(), counted(runs, "run") + where) for stage, runs in (arm["runs"] or {}).items()]
        if arm["runs"] is None:
            lines.append(("Runs", "as many as the time allows"))
    unknown = "unknown, since a dry run does not run your trainer"
    lines.append(("Expected time", unknown if found["seconds"] is None else duration(found["seconds"])))
    _print_lines(Console(markup=False, highlight=False, emoji=False), lines)


def _work_done(results: Results) -> list[tuple[str, str]]:
    trials = results.records
    runs = sum(trial.runs for trial in trials)
    steps = sum(trial.steps for trial in trials)
    seconds = sum(trial.seconds for trial in trials)
    work = f"{counted(runs, 'run')}, {steps:,} steps" if steps else counted(runs, "run")
    engine = ", compiled" if results.manifest.compiled else ", through Gymnasium"
    lines = [("Trained", f"{work} in {seconds:.1f} s{'' if results.manifest.own_trainer else engine}")]
    trials = [trial for trial in trials if not trial.explains]
    diverged = len({trial.number for trial in trials if trial.state == "diverged"})
    if diverged:
        total = len({trial.number for trial in trials})
        lines.append(("Diverged", f"Seeds diverged in {diverged} of {total} trials, and count against them."))
    return lines


def _next_steps(results: Results, links: dict[str, str]) -> list[tuple[str, str]]:
    verdict = results.verdict
    lines = [("Train it again", own.best.command) for own in verdict.by_environment()]
    if not results.manifest.own_trainer:
        words = [f"env={spell(verdict.best_run.env)}"] if verdict.best_runs else []
        if verdict.objective.plays_greedily:
            words.append("greedy=true")
        lines.append(("Play it", f"{results.store.command('evaluate')} {shlex.join(words)}".strip()))
    folder = Path(os.path.relpath(results.folder))
    if (folder / "report.html").exists():
        lines.append(("Report", str(folder / "report.html")))
    else:
        lines.append(("Results", str(folder)))
    if links and not Address.current().has_ui():
        lines.append(("MLflow UI", "`make ui` or `reinforce ui`, then:"))
    return lines + [(f"  {name}", link) for name, link in links.items()]


def _print_lines(console: Console, lines: Iterable[tuple[str, str]]) -> None:
    """On a terminal, sentences break between words. Commands and links stay on one line, so that they can be copied."""
    for heading, text in lines:
        if console.is_terminal and "reinforce " not in text and "\n" not in text:
            text = textwrap.fill(text, max(console.width - 16, 20), break_long_words=False, break_on_hyphens=False)
        console.print(f"{heading:<15} ", style="bold", end="")
        console.print(text.replace("\n", "\n" + " " * 16), soft_wrap=True)


def _study(study: Study) -> Table:
    """A method is a column, since there are often more environments."""
    (_, *figures), rows, _ = study_wording.table(study)
    return _table("Methods, with 95% intervals", {"": figures} | {name: cells for name, *cells in rows})


def _gamma_profile(verdict: Verdict, width: int) -> Table:
    profile, sign = verdict.leader.gamma_profile, verdict.objective.sign
    untuned = ("gamma", "algorithm", *verdict.leader.fixed)
    keys = list(dict.fromkeys(key for point in profile for key in point.params if key not in untuned))
    columns = {
        "gamma": [spell(point.gamma) for point in profile],
        "score (95% interval)": [with_range(point.score, point.score_interval) for point in profile],
        "seeds": [str(point.seeds) for point in profile],
        "": [standing(point, verdict.best, sign) for point in profile],
    }
    for key in keys:  # as many as fit; the report has all
        values = [spell(point.params[key]) if key in point.params else "" for point in profile]
        if _width(columns | {key: values}) <= width:
            columns[key] = values
    whose = f" of {verdict.leader.name}" if verdict.leader.name else ""
    return _table(f"Gamma profile{whose}, on fresh seeds", columns)


def _width(columns: dict[str, list[str]]) -> int:
    return sum(max(map(len, [heading, *cells])) + 3 for heading, cells in columns.items()) - 1


def _table(title: str, columns: dict[str, list[str]]) -> Table:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, min_width=len(title))
    for heading in columns:
        table.add_column(heading, justify="right", overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*row)
    return table


def _top_trials(results: Results, width: int) -> Table:
    """A trial is a row, or a column if the keys would not fit side by side."""
    scored, verdict = [trial for trial in results.records if trial.scores], results.verdict
    ranked = ranked_histories(scored, verdict.objective.sign, verdict.best.trial)[:_TOP]
    keys = param_keys(trials[0] for trials in ranked)
    stages = sorted({trial.stage for trials in ranked for trial in trials}, key=stage_order)
    columns = {"trial": [str(trials[0].number) for trials in ranked]}
    columns |= {key: [spell(own[0].params[key]) if key in own[0].params else "" for own in ranked] for key in keys}
    scores = [{trial.stage: figure(fmean(trial.scores)) for trial in trials} for trials in ranked]
    columns |= {stage: [own.get(stage, "") for own in scores] for stage in stages}
    if _width(columns) <= width:
        return _table("Top trials", columns)
    numbers = columns.pop("trial")
    turned = {"trial": list(columns)}
    for place, number in enumerate(numbers):
        cells = [cells[place] for cells in columns.values()]
        if not place or _width(turned | {number: cells}) <= width:
            turned[number] = cells
    return _table("Top trials", turned)
