"""The page of a sweep or training that has no verdict yet. It shows what is stored, and makes no claim."""

from pathlib import Path

import numpy as np

from sweeps.analysis.figures import counted
from sweeps.config.plan import Plan
from sweeps.execution.checkpoint import Snapshot, load_checkpoint
from sweeps.report import plotting
from sweeps.report.method import missing_facts, provenance, subtitle
from sweeps.report.page import Cell, Fact, Page, Section, Tile
from sweeps.report.search_charts import search_trials
from sweeps.report.tables import MOST_ROWS, column, exact, table_of, trial_table
from sweeps.report.trial_dots import key_axis, score_dots
from sweeps.store.folder import Store
from sweeps.store.progress_log import ProgressReader
from sweeps.store.trial import RunId, Trial

_MOST_CURVES = 8
_CURVE_POINTS = 100


def unfinished_page(store: Store, trials: list[Trial], missing: list[Path]) -> Page:
    manifest = store.manifest()
    plan = Plan.from_data(manifest.plan)
    under_way = {run_id: run for run_id, run in load_checkpoint(store.checkpoint).items() if not store.has(run_id[0])}
    sections = [
        *_searched_so_far(plan, trials, manifest.sign),
        trial_table(trials, manifest.sign, winner=None) if trials else None,
        None if manifest.is_suite else _returns_so_far(under_way),
        _scores_so_far(store),
        _runs_under_way(under_way),
        Section("Method", facts=[Fact("Command", code=manifest.command), *provenance(manifest)]),
    ]
    stored = sum(trial.runs for trial in trials)
    planned = "" if plan.options.sweep.minutes else f"of {plan.total_runs():,} planned"
    tiles = [
        Tile("State", "Unfinished", "still running, or stopped"),
        Tile("Runs stored", f"{stored:,}", planned),
    ]
    notice = Fact(
        "Unfinished",
        "There is no verdict yet, and nothing here is a finding. If it has stopped, continue with:",
        store.command("resume"),
    )
    facts = [notice, *missing_facts(store, missing)]
    return Page(f"{store.name} (unfinished)", subtitle(manifest, trials), tiles, facts, list(filter(None, sections)))


def _searched_so_far(plan: Plan, trials: list[Trial], sign: int) -> list[Section]:
    score_axis = plotting.axis("score" if sign > 0 else "score (lower is better)")
    sections = []
    for arm in plan.arms:
        searched = search_trials(arm, trials)
        if not searched or not arm.space:
            continue
        charts = [
            plotting.chart(score_dots(searched, key, dimension), key_axis(key, dimension), score_axis, 300)
            for key, dimension in arm.space.items()
        ]
        title = f"Scores so far, for {arm.name}" if arm.name else "Scores so far"
        sections.append(Section(title, "A dot is one trial's mean over its search seeds.", charts))
    return sections


def _returns_so_far(runs: dict[RunId, Snapshot]) -> Section | None:
    """Only a training keeps its episodes in the checkpoint."""
    played = {seed: np.concatenate(run.returns) for (_, seed), run in runs.items() if any(map(len, run.returns))}
    if not played:
        return None
    traces = []
    for index, seed in enumerate(list(played)[:_MOST_CURVES]):
        parts = np.array_split(played[seed], min(_CURVE_POINTS, len(played[seed])))
        episodes = np.cumsum([len(part) for part in parts])
        means = [part.mean() for part in parts]
        traces.append(plotting.line(f"seed {seed}", episodes, means, plotting.series_color(index), width=1.3))
    chart = plotting.chart(traces, plotting.axis("episodes", rangemode="tozero"), plotting.axis("return"), 360)
    caption = f"Up to the last checkpoint, for {len(traces)} of {counted(len(played), 'seed')}."
    return Section("Returns so far", caption, [chart])


def _scores_so_far(store: Store) -> Section | None:
    """The scores that the unfinished runs of a user's trainer have reported."""
    moments = ProgressReader(store).new_moments()
    subjects = {name: subject for moment in moments for name, subject in moment.subjects.items()}
    scores: dict[str, dict[int, float]] = {name: {} for name in moments[-1].points} if moments else {}
    for moment in moments:
        for name in scores.keys() & moment.points.keys():
            scores[name] |= {step: value for key, value, step in moment.points[name] if key == "curve/score"}
    labels = {name: f"{subject.trial_label} seed {subject.first_seed}" for name, subject in subjects.items()}
    runs = [(labels[name], curve) for name, curve in scores.items() if curve and name in labels]
    traces = [
        plotting.line(label, list(curve), list(curve.values()), plotting.series_color(index), width=1.3)
        for index, (label, curve) in enumerate(runs[:_MOST_CURVES])
    ]
    chart = plotting.chart(traces, plotting.axis("steps", rangemode="tozero"), plotting.axis("score"), 360)
    return Section("Runs under way", f"{len(traces)} of {counted(len(runs), 'run')}.", [chart]) if runs else None


def _runs_under_way(runs: dict[RunId, Snapshot]) -> Section | None:
    if not runs:
        return None
    shown = list(runs)[:MOST_ROWS]
    columns = [
        ("trial", [Cell(key) for key, _ in shown]),
        ("seed", [exact(seed) for _, seed in shown]),
        ("budget spent, %", column([round(100 * runs[run_id].progress) for run_id in shown])),
    ]
    return Section("Runs under way", f"{counted(len(runs), 'run')} at the last checkpoint.", table=table_of(columns))
