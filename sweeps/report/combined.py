"""The report that combines finished results across environments, as a study would have."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reinforce.config.schema import Flat, spell
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from sweeps.analysis import study_wording
from sweeps.analysis.combining import METHOD_TAG, Entry, by_method, scales_of, task_name
from sweeps.analysis.intervals import ERROR_RATE
from sweeps.analysis.samples import samples_of
from sweeps.analysis.studies import summarize
from sweeps.config.keys import canonical
from sweeps.config.overlay import overlay
from sweeps.config.plan import Plan
from sweeps.report.images import save_charts
from sweeps.report.page import Fact, Page, Section
from sweeps.report.paper_tables import write_tables
from sweeps.report.study_charts import study_sections
from sweeps.results import Results
from sweeps.results.study_json import study_json

_MUST_AGREE = ("env.id", "env.max_steps", "env.kwargs", "env.wrappers", "steps", "episodes")
_LUCK = "This compares the settings that each search found, and a search can be unlucky. sweep.compare checks for that."
_METHOD = (
    "A sweep is represented by its winners' confirmation seeds, and a training by all of its seeds. The intervals of "
    "all differences hold together at 95%."
)


def write_combined(
    several: Mapping[str, Results], path: Path, charts: Sequence[str], references: Flat
) -> dict[str, Any]:
    found = [each for name, results in several.items() for each in _entries(name, results)]
    entries, first = [entry for entry, _ in found], next(iter(several.values()))
    given = overlay({}, {canonical(key): value for key, value in references.items()}).get("sweep.reference_scores", {})
    methods, scales = by_method(entries), scales_of(entries, given, _sign(first))
    pairs = list(itertools.combinations(methods, 2))
    samples = {name: {env: entry.sample for env, entry in own.items()} for name, own in methods.items()}
    study = summarize(samples, scales, _sign(first), pairs, ERROR_RATE / max(len(pairs), 1))

    lines = [*study_wording.overall(study), *study_wording.improvements(study), *study_wording.scales(study)]
    lines += [("Caution", caution) for caution in _cautions(found)]
    if pairs and any(results.verdict.arms for results in several.values()):
        lines.append(("Caution", _LUCK))
    lines += [
        ("Results", f"{name or 'One method'}: {', '.join(f'{each.result} on {env}' for env, each in own.items())}")
        for name, own in methods.items()
    ]
    commands = [Fact(name, code=results.manifest.command) for name, results in several.items()]
    sections = [*filter(None, study_sections(study)), Section("Method", _METHOD, facts=commands)]
    page = Page(", ".join(several), f"Study on {', '.join(scales)}", [], [Fact(*line) for line in lines], sections)
    page.write(path)
    if charts:
        save_charts(page, path.with_suffix(""), charts)
    return {
        "report": str(path),
        "tables": list(map(str, write_tables(path.with_suffix(""), study))),
        "lines": [f"{heading}: {text}" for heading, text in lines],
        "objective": first.verdict.objective.name,
        "study": study_json(study),
    }


def _entries(name: str, results: Results) -> Iterator[tuple[Entry, Settings]]:
    verdict, plan = results.verdict, Plan.from_data(results.manifest.plan)
    scales = verdict.study.scales if verdict.study else {}
    for arm, findings in itertools.zip_longest(plan.arms, verdict.arms):
        best = findings.best if findings else verdict.best
        if best.score is None:
            raise InputError(f"{name} has no score on fresh seeds for {arm.name}.")
        results.required_trial(best.key)
        for env, sample in samples_of(results.store, best, arm.fixed.get("env", ""), scales).items():
            settings = arm.settings(best.params | ({"env": env} if arm.suite else {}))
            scale = scales.get(env)
            keys = {key: value for key, value in (arm.fixed | settings.flat).items() if key not in arm.space}
            keys = {key: value for key, value in keys.items() if key != "env"}
            random, bar = (scale.random, None) if scale else (verdict.random_score, verdict.solved_above)
            typed = [word.partition("=")[2] for word in plan.arguments if word.startswith("env=")]
            is_ambiguous = len(plan.subject.split(",")) < len(plan.environments)  # it has one id twice
            task = env if is_ambiguous else task_name(settings.env.id)
            aliases, tag = [env, settings.env.id, *typed], results.tags.get(METHOD_TAG)
            yield Entry(name, task, aliases, tag, keys, sample, random, bar, scale), settings


def _sign(results: Results) -> int:
    """Of the scores before any scale."""
    study = results.verdict.study
    units = [scale.unit for scale in study.scales.values()] if study else []
    return (1 if units[0] > 0 else -1) if units else results.verdict.objective.sign


def _cautions(found: list[tuple[Entry, Settings]]) -> Iterator[str]:
    for env in dict.fromkeys(entry.env for entry, _ in found):
        flats = [settings.flat for entry, settings in found if entry.env == env]
        if differing := [key for key in _MUST_AGREE if len({spell(flat[key]) for flat in flats}) > 1]:
            yield f"The results on {env} differ in {', '.join(differing)}, so they had no equal task and budget."
