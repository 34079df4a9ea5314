"""How the results came about, and how to get them again."""

from datetime import UTC, datetime
from pathlib import Path

from reinforce.config.schema import spell
from sweeps.analysis.figures import counted
from sweeps.config.plan import Plan
from sweeps.report.page import Fact, Section
from sweeps.results import Results
from sweeps.store.folder import Store
from sweeps.store.manifest import Manifest
from sweeps.store.trial import Trial

_INTERVAL = "Student's t over the seeds' scores, lengthened on the side to which they are skewed."


def subtitle(manifest: Manifest, trials: list[Trial]) -> str:
    names = ", ".join(manifest.environments) or manifest.env
    subject = f"{'of' if manifest.own_trainer else 'on'} {names}"
    if manifest.kind == "sweep":
        searched = sum(trial.stage == "search" for trial in trials)
        parts = [f"Sweep {subject}", counted(searched, "trial")]
    else:
        parts = [f"Training {subject}"]
    parts.append(counted(sum(trial.runs for trial in trials), "run"))
    if steps := sum(trial.steps for trial in trials):
        parts.append(counted(steps, "step"))
    return " · ".join(parts)


def missing_facts(store: Store, missing: list[Path]) -> list[Fact]:
    if not missing:
        return []
    names = ", ".join(path.relative_to(store.folder).as_posix() for path in missing)
    return [Fact("Missing", f"Lost or damaged, and left out here: {names}. To rebuild:", store.command("resume"))]


def method(results: Results) -> Section:
    best = results.verdict.best
    is_sweep = results.verdict.kind == "sweep"
    facts = [Fact("Command", code=results.manifest.command)]
    if is_sweep:
        facts += [Fact("Train the winner", code=best.command), *_stages(results)]
    else:
        facts.append(Fact("Interval", _INTERVAL))
    settings = " ".join(f"{key}={spell(value)}" for key, value in best.settings.items())
    if not results.manifest.own_trainer:
        facts.append(Fact("Diverged seeds", "They score no better than the random policy, and are never dropped."))
    facts += [
        Fact("Winner's settings" if is_sweep else "Settings", code=settings),
        *provenance(results.manifest),
    ]
    return Section("Method", facts=facts)


def provenance(manifest: Manifest) -> list[Fact]:
    facts = [] if manifest.own_trainer else [Fact("Engine", "compiled" if manifest.compiled else "Gymnasium")]
    facts += [
        Fact("Versions", ", ".join(f"{name} {version}" for name, version in manifest.versions.items())),
        Fact("Started", f"{datetime.fromtimestamp(manifest.created, UTC):%Y-%m-%d %H:%M} UTC"),
    ]
    if manifest.git_commit:
        facts.append(Fact("Commit", code=manifest.git_commit))
    return facts


def _stages(results: Results) -> list[Fact]:
    facts = []
    for arm in Plan.from_data(results.manifest.plan).arms:
        facts.append(Fact("Searched", code=" ".join(f"{key}={value}" for key, value in arm.spelled.items())))
    sizes = []
    for stage in dict.fromkeys(trial.stage for trial in results.records):
        trials = [trial for trial in results.records if trial.stage == stage]
        runs = sum(trial.runs for trial in trials)
        sizes.append(f"{stage}, {counted(len(trials), 'trial')} in {counted(runs, 'run')}")
    facts.append(Fact("Stages", f"{'; '.join(sizes).capitalize()}. runs.csv has every seed's score."))
    if results.verdict.best.median is None:  # it is unconfirmed, or was judged by the methods of format 1
        return facts
    return [
        *facts,
        Fact("Fresh seeds", "The stages confirm, explain and cross share theirs, which no choice was made on."),
        Fact("Interval", _INTERVAL),
        Fact(
            "Differences",
            "Paired by seed where that cancels noise, with Bonferroni's correction over all of them.",
        ),
    ]
