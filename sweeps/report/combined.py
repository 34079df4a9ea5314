"""The report that combines finished results across environments, as a study would have."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reinforce.config.schema import MAPPING, Flat
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from sweeps.analysis import study_wording
from sweeps.analysis.combining import METHOD_TAG, Entry, by_method, cautions, scales_of, with_task_names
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

_NO_PART_OF_A_METHOD = ("env", "env.test_kwargs", "reference")
_LUCK = "This compares the settings that each search found, and a search can be unlucky. sweep.compare checks for that."
_METHOD = (
    "A sweep is represented by its winners' confirmation seeds, and a training by all of its seeds. The intervals of "
    "all differences hold together at 95%."
)


def write_combined(
    several: Mapping[str, Results], path: Path, charts: Sequence[str], references: Flat
) -> dict[str, Any]:
    entries = with_task_names([entry for name, results in several.items() for entry in _entries(name, results)])
    first = next(iter(several.values()))
    typed = overlay({}, {canonical(key): value for key, value in references.items()})
    given = MAPPING.check("sweep.reference_scores", typed.get("sweep.reference_scores", {}))
    methods, scales = by_method(entries), scales_of(entries, given, _sign(first))
    pairs = list(itertools.combinations(methods, 2))
    samples = {name: {env: entry.sample for env, entry in own.items()} for name, own in methods.items()}
    study = summarize(samples, scales, _sign(first), pairs, ERROR_RATE / max(len(pairs), 1))

    lines = [*study_wording.overall(study), *study_wording.improvements(study), *study_wording.scales(study)]
    lines += [("Caution", caution) for caution in cautions(methods)]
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


def _entries(name: str, results: Results) -> Iterator[Entry]:
    verdict, plan = results.verdict, Plan.from_data(results.manifest.plan)
    scales = verdict.study.scales if verdict.study else {}
    typed = [word.partition("=")[2] for word in plan.arguments if word.startswith("env=")]
    for arm, findings in itertools.zip_longest(plan.arms, verdict.arms):
        best = findings.best if findings else verdict.best
        if best.score is None:
            raise InputError(f"{name} has no score on fresh seeds for {arm.name}.")
        parts = results.store.parts(results.required_trial(best.key))
        samples = samples_of(results.store, best, arm.fixed.get("env", ""), scales)
        for part, (env, sample) in zip(parts, samples.items(), strict=True):
            flat, scale = Settings.of(part.settings).flat, scales.get(env)
            unsearched = (key for key in arm.fixed | flat if key not in arm.space and key not in _NO_PART_OF_A_METHOD)
            yield Entry(
                name,
                flat["env.id"],
                aliases=[env, flat["env.id"], *typed],
                tag=results.tags.get(METHOD_TAG),
                keys={key: (flat | arm.fixed)[key] for key in unsearched},
                settings=flat,
                lost=sum(part.lost),
                sample=sample,
                random=scale.random if scale else verdict.random_score,
                bar=None if scale else verdict.solved_above,
                scale=scale,
            )


def _sign(results: Results) -> int:
    """Which way is better in the environments' own units. A suite's objective is normalised, and cannot tell."""
    study = results.verdict.study
    if not (study and study.scales):
        return results.verdict.objective.sign
    return next(iter(study.scales.values())).sign
