"""The report of one sweep or training."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reinforce.arrays import Arrays
from reinforce.config.schema import Role, spell
from reinforce.config.settings import SETTINGS
from sweeps.analysis.figures import counted, figure, with_interval
from sweeps.config.space import key_with_role
from sweeps.report import curve_charts, measured_charts, search_charts
from sweeps.report.best_run import best_run_sections
from sweeps.report.curve_charts import Series
from sweeps.report.images import save_charts
from sweeps.report.method import method, missing_facts, subtitle
from sweeps.report.page import Fact, Page, Section, Tile
from sweeps.report.search_charts import Search
from sweeps.report.spreadsheets import write_curves, write_runs, write_trials
from sweeps.report.tables import seed_table, trial_table
from sweeps.results import Results
from sweeps.store.completeness import warn_of_missing_files
from sweeps.store.folder import Store
from sweeps.store.playback import keep_reported_tables
from sweeps.store.trial import Trial
from sweeps.store.verdict import Verdict, Winner

log = logging.getLogger(__name__)

_RIVALS = 3


def write_report(store: Store, *, trust: bool = False, is_complete: bool = False, charts: Sequence[str] = ()) -> Path:
    """Writes report.html, the CSV files, policy.gif if there is one to draw, and each chart in these formats."""
    keep_reported_tables(store)
    if not store.is_finished():
        path = _write_unfinished(store, charts)
        if not store.is_finished():  # or else it finished meanwhile, and we may have overwritten its report
            return path
    results = Results(store, trust=trust) if is_complete else Results.load(store, trust=trust)
    verdict = results.verdict
    curves = _write_spreadsheets(store, results.records, [verdict.best, *(arm.best for arm in verdict.arms)])
    lead, *rest = _sections(results, curves)
    best_run = best_run_sections(results) if verdict.best_run.key in curves else []
    tables, film = best_run[:-1], best_run[-1:]
    sections = list(filter(None, [lead, *tables, *rest, *film, method(results)]))
    facts = missing_facts(store, results.missing) + [_verdict_line(heading, text) for heading, text in verdict.lines]
    page = Page(store.name, subtitle(results.manifest, results.records), _tiles(verdict), facts, sections)
    return _write(page, store, charts)


def main_section(results: Results) -> Section | None:
    """The first of the report that has a chart."""
    curves = {trial.key: curve_charts.read_curves(results.store, trial) for trial in results.records}
    return next((section for section in _sections(results, curves) if section and section.figures), None)


def _sections(results: Results, curves: Mapping[str, Arrays]) -> list[Section | None]:
    return (_sweep_sections if results.verdict.kind == "sweep" else _training_sections)(results, curves)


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
    _write_spreadsheets(store, trials, [])
    return _write(unfinished_page(store, trials, missing), store, charts)


def _write_spreadsheets(store: Store, trials: list[Trial], winners: list[Winner]) -> dict[str, Arrays]:
    """Returns the curves that it read, by the trial's key."""
    curves = {trial.key: curve_charts.read_curves(store, trial) for trial in trials}
    write_trials(store.folder / "trials.csv", trials, winners)
    write_runs(store.folder / "runs.csv", trials)
    write_curves(store.folder / "curves.csv", trials, curves)
    return curves


def score_tile(heading: str, best: Winner) -> Tile:
    if best.score is None:
        return Tile(heading, "–", "not confirmed")
    score, _, interval = with_interval(best.score, best.interval).partition(" (")
    why_none = "one seed" if best.seeds - best.failed == 1 else "equal scores"
    return Tile(heading, score, interval.rstrip(")") or f"{why_none}, so no interval")


def _verdict_line(heading: str, text: str) -> Fact:
    """A command at the end of the sentence is set as code."""
    sentence, has_command, arguments = text.partition(": reinforce ")
    return Fact(heading, f"{sentence}:", f"reinforce {arguments}") if has_command else Fact(heading, text)


def _tiles(verdict: Verdict) -> list[Tile]:
    best = verdict.best
    if verdict.kind == "train":
        tiles = [score_tile("Score", best)]
        if verdict.random_score is not None:
            tiles.append(Tile("Random policy", figure(verdict.random_score)))
        for key in SETTINGS.with_role(Role.DISCOUNT, Role.LEARNING_RATE):
            if key in best.settings:
                tiles.append(Tile(key, spell(best.settings[key])))
        return tiles
    score = score_tile("Score on fresh seeds", best)
    if best.learned is False:
        return [Tile("Verdict", "Nothing learned"), score]
    return [*(Tile(f"Best {key}", spell(value), _standing(verdict, key)) for key, value in best.params.items()), score]


def _standing(verdict: Verdict, key: str) -> str:
    """How far to trust the winner's value of this key."""
    findings = verdict.leader
    if key not in findings.effects:
        gaps = [arm.versus_best for arm in verdict.arms if arm.versus_best]
        leads = gaps and all(gap.is_behind(verdict.objective.sign) for gap in gaps)
        return "ahead of the others" if leads else "no lead was shown"
    effect = findings.effects[key]
    if key in findings.bounds:
        return f"near the {findings.bounds[key].side} end of its range"
    if key in SETTINGS.with_role(Role.DISCOUNT) and len(set(findings.tied_gamma or ())) > 1:
        return "tied from {:g} to {:g}".format(*findings.tied_gamma or ())
    if effect.mattered:
        return "it mattered"
    if any(ablation.is_vague for ablation in findings.ablations if ablation.key == key):
        return "too few seeds to tell"
    return "not measured" if effect.at_most is None and effect.p is None else "no effect was shown"


def _training_sections(results: Results, curves: Mapping[str, Arrays]) -> list[Section | None]:
    if not results.records:  # its file is missing
        return [None]
    (trial,) = results.records
    name = f"mean of {len(trial.seeds):,} seeds" if len(trial.seeds) > 1 else f"seed {trial.seeds[0]}"
    series = Series(name, trial, curves[trial.key])
    return [
        curve_charts.learning_curves([series], results.verdict),
        curve_charts.score_histogram(trial),
        curve_charts.diagnostics(series, results.verdict),
        seed_table(results),
    ]


def _sweep_sections(results: Results, curves: Mapping[str, Arrays]) -> list[Section | None]:
    verdict = results.verdict
    searches = search_charts.searches(results)
    leader = searches[0]
    winners = []
    for search in searches:
        if search.findings.best.key not in curves:  # its file is missing
            continue
        trial = results.store.trial(search.findings.best.key)
        name = f"{search.algorithm or 'winner'}, {counted(len(trial.seeds), 'seed')}"
        winners.append(Series(name, trial, curves[trial.key]))

    rivals, note = [], ""
    if len(searches) == 1 and (key := _main_key(leader)):
        for trial in _rivals(leader, key, verdict.objective.sign):
            rivals.append(Series(f"{key}={spell(trial.params[key])}", trial, curves[trial.key], is_context=True))
            note = f"Thin lines are the top trials at other values of {key}, smoothed. Being chosen flatters them."
    explained = [search for search in searches if search.findings.best.learned is not False]
    profiles = [measured_charts.gamma_profile(search, verdict) for search in explained] or [None]
    return [
        profiles[0],
        search_charts.algorithms(searches, verdict),
        *profiles[1:],
        *(measured_charts.ablations(search) for search in explained),
        *(measured_charts.scores_by_choice(search, verdict) for search in explained),
        curve_charts.learning_curves([*winners, *rivals], verdict, note) if winners else None,
        search_charts.score_against_each_key(leader, verdict),
        search_charts.discount_by_rate(leader, verdict),
        trial_table(results.records, verdict.objective.sign, verdict.best.trial),
        curve_charts.diagnostics(winners[0], verdict) if verdict.best.key in curves else None,
    ]


def _main_key(search: Search) -> str | None:
    """The discount if it was searched, and otherwise the most important key that applies to the winner."""
    findings = search.findings
    space = {key: dimension for key, dimension in search.space.items() if key in findings.best.params}
    most_important = max(space, key=lambda key: findings.effects[key].importance, default=None)
    return key_with_role(space, Role.DISCOUNT) or most_important


def _rivals(search: Search, key: str, sign: int) -> list[Trial]:
    """Cuts the key's range into equal parts, and takes the best trial of each part but the winner's."""

    def part(value: Any) -> int:
        return min(int(search.space[key].unit(value) * (_RIVALS + 1)), _RIVALS)

    scored = [trial for trial in search.trials if trial.score is not None and key in trial.params]
    worst_first = sorted(scored, key=lambda trial: sign * (trial.score or 0))
    best_by_part = {part(trial.params[key]): trial for trial in worst_first}
    best_by_part.pop(part(search.findings.best.params[key]), None)
    return [best_by_part[index] for index in sorted(best_by_part, reverse=True)]
