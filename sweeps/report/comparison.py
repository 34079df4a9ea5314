"""The report that compares sweeps and trainings, by scores that chose nothing."""

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from reinforce.config.schema import Flat
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from sweeps.analysis.combining import task_name
from sweeps.analysis.comparisons import Difference, compare
from sweeps.analysis.figures import counted, with_interval
from sweeps.report import curve_charts, plotting
from sweeps.report.combined import write_combined
from sweeps.report.images import save_charts
from sweeps.report.page import Cell, Fact, Page, Section, Table
from sweeps.report.tables import exact
from sweeps.report.tiles import score_tile
from sweeps.results import Results
from sweeps.store.folder import OUTPUTS, Store
from sweeps.store.trial import Trial
from sweeps.store.verdict import Winner

_LONGEST_FILE_NAME = 120  # bytes
_METHOD = (
    "A sweep is represented by its winner's confirmation seeds, and a training by all of its seeds. Sides that ran on "
    "the same seeds are paired; otherwise the interval is Welch's. Each interval is 95% by itself. A difference is "
    "claimed by Holm's procedure, at 5% for all pairs together."
)


@dataclass(frozen=True)
class _Side:
    name: str
    results: Results
    trial: Trial

    @property
    def best(self) -> Winner:
        return self.results.verdict.best

    @property
    def scores(self) -> dict[int, float]:
        """By seed. Those of a trainer that may ignore its seed are one sample."""
        scores = list(zip(self.trial.seeds, self.trial.scores, strict=True))
        return dict(scores[:1] if self.results.verdict.equal_scores else scores)


def write_comparison(
    stores: Sequence[Store], charts: Sequence[str] = (), references: Flat | None = None
) -> dict[str, Any]:
    """Returns the page's path as `report`, the `lines` to print, and the figures.

    On one environment those are `sides` and `differences`. On several they are a `study`, and `references` may hold
    overrides of `sweep.reference_scores`.
    """
    sides = _sides(stores)
    manifests = [side.results.manifest for side in sides]
    tasks = {task_name(manifest.env) for manifest in manifests if not manifest.own_trainer}
    if len(tasks) > 1 or any(manifest.environments for manifest in manifests):
        results = {side.name: side.results for side in sides}
        return write_combined(results, _path(stores), charts, references or {})
    if references:
        raise InputError("sweep.reference_scores has no effect on results of one environment.")
    objective = sides[0].results.verdict.objective
    pairs = compare([side.scores for side in sides])
    scores = [
        f"{side.name} scores {with_interval(fmean(side.trial.scores), side.best.interval)} "
        f"on {counted(side.best.seeds, 'seed')}."
        for side in sides
    ]
    findings = [Fact(f"{sides[p.a].name} − {sides[p.b].name}", _finding(p, sides, objective.sign)) for p in pairs]
    findings += [Fact("Caution", caution) for caution in _cautions(sides)]
    page = Page(
        " against ".join(side.name for side in sides),
        f"Comparison {'of' if sides[0].results.manifest.own_trainer else 'on'} {sides[0].results.manifest.env}",
        [score_tile(f"{side.name}, {counted(side.best.seeds, 'seed')}", side.best) for side in sides],
        [*findings, Fact("Scored by", objective.description)],
        _sections(sides, pairs, [finding.heading for finding in findings]),
    )
    path = page.write(_path(stores))
    if charts:
        save_charts(page, path.with_suffix(""), charts)
    return {
        "report": str(path),
        "lines": scores + [f"{finding.heading}: {finding.text}" for finding in findings],
        "objective": objective.name,
        "sides": [
            {"name": side.name, "score": side.best.score, "interval": side.best.interval, "seeds": side.best.seeds}
            for side in sides
        ],
        "differences": [pair._asdict() | {"a": sides[pair.a].name, "b": sides[pair.b].name} for pair in pairs],
    }


def _sides(stores: Sequence[Store]) -> list[_Side]:
    if len({store.folder.resolve() for store in stores}) < max(2, len(stores)):
        raise InputError(f"A comparison needs different results, not {' and '.join(s.name for s in stores)}.")
    names_differ = len({store.name for store in stores}) == len(stores)
    sides = []
    for store in stores:
        results = Results.load(store)
        best = results.verdict.best
        if best.score is None:
            raise InputError(
                f"{store.name} skipped confirming, and its tuning scores are inflated. "
                f"Train its winner, and compare that: {best.command} seeds=40"
            )
        sides.append(
            _Side(store.name if names_differ else str(store.folder), results, results.required_trial(best.key))
        )
    for side in sides[1:]:
        if _task(side) != _task(sides[0]):
            raise InputError(
                f"{sides[0].name} has {_task(sides[0])}, and {side.name} has {_task(side)}. "
                "Only scores of one objective can be compared."
            )
    return sides


def _task(side: _Side) -> str:
    """What two sides must share."""
    manifest, objective = side.results.manifest, side.results.verdict.objective
    scoring = f"sweep.objective={objective.name}"
    if manifest.own_trainer or objective.is_info:
        scoring += f" sweep.direction={manifest.plan['options'].get('sweep.direction', 'maximize')}"
    return f"your own trainer with {scoring}" if manifest.own_trainer else scoring


def _finding(pair: Difference, sides: list[_Side], sign: int) -> str:
    gap = with_interval(pair.mean, pair.interval)
    if pair.interval is None:
        return f"{gap}. One seed gives no interval, so nothing can be claimed. Train with seeds=10 or more."
    if pair.paired:
        gap += ", paired by seed"
    if pair.differs:
        better = pair.a if sign * pair.mean > 0 else pair.b
        name, trial = sides[better].name, sides[better].trial
        if trial.failures:
            return f"{gap}. {name} scores better, but {len(trial.failures)} of its {len(trial.seeds)} runs failed."
        return f"{gap}. {name} is better."
    if pair.interval[0] <= 0 <= pair.interval[1]:
        return f"{gap}. No difference was shown."
    return f"{gap}. No difference was shown, given how many pairs were compared."


def _differing(sides: list[_Side]) -> list[str]:
    settings = [Settings.of(side.trial.settings).flat for side in sides]  # with the keys that an old one lacks
    keys = dict.fromkeys(key for flat in settings for key in flat)
    return [key for key in keys if any(flat.get(key) != settings[0].get(key) for flat in settings)]


def _cautions(sides: list[_Side]) -> list[str]:
    differing = _differing(sides)
    task = [key for key in differing if key.startswith("env.") and key not in ("env.compiled", "env.solved_above")]
    task += [key for key in differing if key in ("trainer", "script", "script_score")]
    diverged = [side.name for side in sides if side.trial.state == "diverged"]
    cautions = []
    if task:
        cautions.append(f"They differ in {', '.join(task)}, so the scores may not measure the same task.")
    if "episodes" in differing or "steps" in differing:
        cautions.append("Their training budgets differ.")
    if edited := _edited_code(sides):
        cautions.append(f"They were made with different versions of {', '.join(edited)}.")
    if equal := [side.name for side in sides if side.results.verdict.equal_scores]:
        cautions.append(f"Every seed of {', '.join(equal)} gave the same score, so they count as one.")
    if diverged:
        cautions.append(f"Seeds of {', '.join(diverged)} diverged, and count against it.")
    if failed := [side.name for side in sides if side.trial.failures]:
        cautions.append(f"Runs of {', '.join(failed)} failed, and count against it.")
    return cautions


def _edited_code(sides: list[_Side]) -> list[str]:
    codes = [side.results.manifest.code or {} for side in sides]
    files = sorted({file for code in codes for file in code})
    return [file for file in files if len({code[file] for code in codes if file in code}) > 1]


def _sections(sides: list[_Side], pairs: list[Difference], names: list[str]) -> list[Section]:
    gaps = [
        (name, pair.mean, pair.interval, plotting.BLUE if pair.differs else plotting.GREY)
        for name, pair in zip(names, pairs, strict=False)
    ]
    chart = plotting.intervals_chart(gaps, plotting.axis("difference in score", zeroline=True, rangemode="tozero"))
    series = [curve_charts.Series(s.name, s.trial, s.results.store.curves(s.trial.key)) for s in sides]
    rows = [
        [Cell(key), *(Cell(exact(s.trial.settings[key]).text if key in s.trial.settings else "") for s in sides)]
        for key in _differing(sides)
    ]
    settings = Table(["key", *(side.name for side in sides)], rows) if rows else None
    commands = [Fact(side.name, code=side.results.manifest.command) for side in sides]
    again = Fact("This page", code=shlex.join(["reinforce", "report", *(side.name for side in sides)]))
    sections = [
        Section("Differences", "With 95% intervals. Blue ones are claimed; grey ones may be noise.", [chart]),
        curve_charts.learning_curves(series, sides[0].results.verdict),
        Section("Settings that differ", "" if rows else "None.", table=settings),
        Section("Method", _METHOD, facts=[*commands, again]),
    ]
    return list(filter(None, sections))


def _path(stores: Sequence[Store]) -> Path:
    name = "-vs-".join(store.name for store in stores).encode()
    if len(name) > _LONGEST_FILE_NAME:
        name = name[:_LONGEST_FILE_NAME] + b"-" + hashlib.sha256(name).hexdigest()[:8].encode()
    return OUTPUTS.absolute() / "comparisons" / f"{name.decode(errors='ignore')}.html"
