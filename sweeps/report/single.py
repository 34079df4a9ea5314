"""Writes the report of one sweep or training, with its spreadsheets and tables."""

import logging
from collections.abc import Sequence
from pathlib import Path

from reinforce.arrays import Arrays
from sweeps.report.best_run import best_run_sections
from sweeps.report.images import save_charts
from sweeps.report.method import method, missing_facts, subtitle
from sweeps.report.page import Fact, Page
from sweeps.report.paper_tables import write_tables
from sweeps.report.sections import evidence_sections, read_curves
from sweeps.report.spreadsheets import write_curves, write_runs, write_trials
from sweeps.report.tiles import tiles
from sweeps.results import Results
from sweeps.store.completeness import warn_of_missing_files
from sweeps.store.folder import Store
from sweeps.store.playback import keep_reported_tables
from sweeps.store.trial import Trial
from sweeps.store.verdict import Winner

log = logging.getLogger(__name__)


def write_report(store: Store, *, trust: bool = False, is_complete: bool = False, charts: Sequence[str] = ()) -> Path:
    """Writes report.html, the CSV files, policy.gif if there is one to draw, and each chart in these formats."""
    keep_reported_tables(store)
    if not store.is_finished():
        path = _write_unfinished(store, charts)
        if not store.is_finished():  # or else it finished meanwhile, and we may have overwritten its report
            return path
    results = Results(store, trust=trust) if is_complete else Results.load(store, trust=trust)
    verdict = results.verdict
    winners = [verdict.best, *(arm.best for arm in verdict.arms)]
    curves = _write_spreadsheets(store, results.records, winners, results.parts)
    if verdict.study and verdict.study.methods:
        write_tables(store.folder / "table", verdict.study)
    lead, *rest = evidence_sections(results, curves)
    tables, film = best_run_sections(results)
    sections = list(filter(None, [lead, *tables, *rest, film, method(results)]))
    facts = missing_facts(store, results.missing) + [_verdict_line(heading, text) for heading, text in verdict.lines]
    page = Page(store.name, subtitle(results.manifest, results.records), tiles(verdict), facts, sections)
    return _write(page, store, charts)


def _write(page: Page, store: Store, charts: Sequence[str]) -> Path:
    path = page.write(store.folder / "report.html")
    if charts:
        save_charts(page, store.folder / "charts", charts)
    return path


def _write_unfinished(store: Store, charts: Sequence[str]) -> Path:
    from sweeps.report.unfinished import unfinished_page  # it loads numba to read the checkpoint

    store.manifest()  # refuses a newer format before anything is written
    log.warning("%s is unfinished, so its report has no verdict.", store.name)
    missing = warn_of_missing_files(store)
    trials = store.trials(without=missing)
    parts = [part for trial in trials for part in store.parts(trial, without=missing)]
    _write_spreadsheets(store, trials, [], parts)
    return _write(unfinished_page(store, trials, missing), store, charts)


def _write_spreadsheets(
    store: Store, trials: list[Trial], winners: list[Winner], parts: list[Trial]
) -> dict[str, Arrays]:
    """Returns the curves that it read."""
    curves = read_curves(store, [*trials, *parts])
    write_trials(store.folder / "trials.csv", trials, winners)
    write_runs(store.folder / "runs.csv", parts)
    write_curves(store.folder / "curves.csv", parts, {part.key: curves[part.key] for part in parts})
    return curves


def _verdict_line(heading: str, text: str) -> Fact:
    """A command at the end of the sentence is set as code."""
    sentence, has_command, arguments = text.partition(": reinforce ")
    return Fact(heading, f"{sentence}:", f"reinforce {arguments}") if has_command else Fact(heading, text)
