"""Which charts and tables the report of one sweep or training shows, and in what order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reinforce.arrays import Arrays
from reinforce.config.schema import Role, spell
from sweeps.analysis.figures import counted
from sweeps.config.space import key_with_role
from sweeps.report import curve_charts, measured_charts, search_charts
from sweeps.report.curve_charts import Series
from sweeps.report.page import Section
from sweeps.report.search_charts import Search
from sweeps.report.study_charts import study_sections
from sweeps.report.tables import seed_table, trial_table
from sweeps.results import Results
from sweeps.store.folder import Store
from sweeps.store.trial import Trial
from sweeps.store.verdict import Verdict

_RIVALS = 3


def read_curves(store: Store, trials: list[Trial]) -> dict[str, Arrays]:
    """The curves of these trials, by key."""
    return {key: store.curves(key) for key in dict.fromkeys(trial.key for trial in trials)}


def main_section(results: Results) -> Section | None:
    """The first section that has a chart."""
    curves = read_curves(results.store, [*results.records, *results.parts])
    return next((section for section in evidence_sections(results, curves) if section and section.figures), None)


def evidence_sections(results: Results, curves: Mapping[str, Arrays]) -> list[Section | None]:
    """The most telling come first. A None keeps the place of a section that this result lacks."""
    verdict = results.verdict
    study = study_sections(verdict.study) if verdict.study and verdict.study.methods else []
    if verdict.kind == "train":
        own = _training_sections(results, curves)
    elif verdict.tunes_environments_apart:
        own = [
            _about(section, str(each.best_run.env))
            for each in verdict.by_environment()
            for section in filter(None, _sweep_sections(results, each, curves))
        ]
    else:
        own = _sweep_sections(results, verdict, curves)
    if not verdict.best_runs:
        return [*own[:2], *study, *own[2:]]
    return [*study, *_curves_by_environment(results, curves), *own]


def _about(section: Section, env: str) -> Section:
    return section if env in section.title else replace(section, title=f"{section.title}, on {env}")


def _curves_by_environment(results: Results, curves: Mapping[str, Arrays]) -> list[Section]:
    """The learning curves of a suite's winners, in each environment's own units."""
    verdict, sections = results.verdict, []
    winners = {arm.name or "winner": arm.best for arm in verdict.ranked_arms} or {"mean": verdict.best}
    for place, (env, scale) in enumerate(verdict.study.scales.items() if verdict.study else ()):
        keys = {name: f"{best.key}-{place}" for name, best in winners.items()}
        series = [Series(name, results.store.trial(key), curves[key]) for name, key in keys.items() if key in curves]
        bar = scale.reference if scale.source == "bar" else None
        there = replace(verdict, random_score=scale.random, solved_above=bar)
        if series and (section := curve_charts.learning_curves(series, there)):
            sections.append(_about(section, env))
    return sections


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


def _sweep_sections(results: Results, verdict: Verdict, curves: Mapping[str, Arrays]) -> list[Section | None]:
    searches = search_charts.searches(results, verdict)
    trials = [trial for trial in results.records if trial.params.get("env") == verdict.best.params.get("env")]
    leader = searches[0]
    winners = []
    for search in searches:
        if search.findings.best.key not in curves:  # its file is missing
            continue
        trial = results.store.trial(search.findings.best.key)
        name = f"{search.name or 'winner'}, {counted(len(trial.seeds), 'seed')}"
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
        None if results.manifest.is_suite else search_charts.methods(searches, verdict),
        *profiles[1:],
        *(measured_charts.ablations(search) for search in explained),
        *(measured_charts.scores_by_choice(search, verdict) for search in explained),
        curve_charts.learning_curves([*winners, *rivals], verdict, note) if winners else None,
        search_charts.score_against_each_key(leader, verdict),
        search_charts.discount_by_rate(leader, verdict),
        trial_table(trials, verdict.objective.sign, verdict.best.trial),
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
