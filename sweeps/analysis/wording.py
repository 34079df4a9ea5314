"""The verdict in plain sentences. The terminal, the report and MLflow all show these."""

import dataclasses
from collections.abc import Iterable, Iterator

from sweeps.analysis.figures import counted, figure, setting, with_interval
from sweeps.store.verdict import Failures, Findings, GammaCurve, Verdict, Winner

Line = tuple[str, str]  # a heading and a sentence


def with_words(verdict: Verdict, notes: Iterable[Line]) -> Verdict:
    return dataclasses.replace(verdict, lines=[*_lines(verdict), *notes], headline=_headline(verdict))


def _lines(verdict: Verdict) -> Iterator[Line]:
    best, is_sweep = verdict.best, verdict.kind == "sweep"
    if is_sweep:
        yield "Best setting", f"{setting(best.params)} (trial {best.trial})"
    yield "Score", _score(verdict)
    if verdict.equal_scores:
        yield (
            "Equal scores",
            "Every seed gave the same score, so there is no interval. Does the trainer ignore its seed?",
        )
    yield "Scored by", verdict.objective.description
    if best.tuning_score is not None:
        race = "it did not race" if best.race_score is None else f"{figure(best.race_score)} in the race"
        yield "Tuning score", f"{figure(best.tuning_score)} in the search; {race}. Choosing inflates these."
    if verdict.random_score is not None:
        yield "Random policy", figure(verdict.random_score)
    if best.learned is False and not verdict.best_run.diverged:
        yield "Nothing learned", "The score is not clearly better than the random policy's. Try a larger budget."
    if is_sweep:
        yield from _findings(verdict.leader)
    if len(verdict.arms) > 1:
        yield from _arms(verdict)
    yield from _best_run(verdict)
    if reason := verdict.best_run.why_it_samples:
        yield "Exported model", f"Its predict samples actions, since {reason}."
    if verdict.failures:
        yield from _failures(verdict.failures)


def _failures(failures: Failures) -> Iterator[Line]:
    first = failures.first
    yield "Failed runs", f"{failures.count:,} of {counted(failures.runs, 'run')} failed. Each counts against its trial."
    yield "First failure", f"Trial {failures.trial}, seed {first.seed}. {first.message}"
    yield "Repeat it", f"Alone, and with workers=0 for a debugger: {first.command}"


def _headline(verdict: Verdict) -> str:
    best, is_sweep = verdict.best, verdict.kind == "sweep"
    headline = f"Best {setting(best.params)}: " if is_sweep else ""
    headline += "not confirmed" if best.score is None else f"score {with_interval(best.score, best.interval)}"
    if best.failed:
        return f"{headline}; {best.failed:,} of its {best.seeds:,} seeds failed"
    if best.learned is False:
        return f"{headline}; nothing learned"
    if is_sweep and (curve := verdict.leader.gamma_curve):
        return f"{headline}; {_gamma_in_brief(curve, verdict.leader.effects[curve.key].mattered)}"
    return headline


def _score(verdict: Verdict) -> str:
    best = verdict.best
    if best.score is None:
        return (
            "Not confirmed, as no run on a fresh seed finished."
            if verdict.failures
            else "Not confirmed, as sweep.confirm_seeds=0."
        )
    seeds = counted(best.seeds, "fresh seed" if verdict.kind == "sweep" else "seed")
    text = f"{with_interval(best.score, best.interval)} on {seeds}"
    if best.failed:
        text += f", of which {best.failed:,} failed and got the worst score known"
    if best.solved is not None:
        text += f"; {'solved' if best.solved else 'not solved'} (the bar is {verdict.solved_above:g})"
    return text


def _gamma_in_brief(curve: GammaCurve, mattered: bool) -> str:
    low, high = curve.tied
    if not mattered:
        return f"no effect of {curve.key} was shown"
    if low == high:
        return f"no other {curve.key} ties"
    return f"{curve.key} from {low:g} to {high:g} cannot be told from the best"


def _findings(findings: Findings) -> Iterator[Line]:
    if findings.gamma_curve:
        low, high = findings.gamma_curve.tied
        if low < high:
            yield "Gamma", f"{low:g} to {high:g} cannot be told from the best (an estimate)"
        else:
            yield "Gamma", f"no other value ties with {low:g} (an estimate)"
    yield from _what_mattered(findings)
    for key, bound in findings.bounds.items():
        yield "On a bound", f"{key} lies at the {bound.side} end of its range. Widen it: {bound.command}"


def _what_mattered(findings: Findings) -> Iterator[Line]:
    effects = findings.effects
    mattered = sorted((key for key in effects if effects[key].mattered), key=lambda key: -effects[key].importance)
    others = [key for key in effects if key not in mattered]
    if mattered:
        text = ", ".join(f"{key} (p = {effects[key].p:.2g})" for key in mattered)
        if others:
            text += f". No effect was shown for {', '.join(others)}."
        yield "What mattered", text
    elif any(effect.p is None for effect in effects.values()):
        yield "What mattered", "There are too few trials and seeds to tell."
    elif effects:
        yield "Nothing differs", f"No effect of {' or '.join(effects)} was shown in {findings.trials} trials."


def _arms(verdict: Verdict) -> Iterator[Line]:
    for arm in verdict.arms:
        name, gap = arm.best.params["algorithm"], arm.versus_best
        text = _score_and_setting(arm.best)
        if gap:
            text += f"; against the best, {with_interval(gap.mean, gap.interval)}"
        yield name, text
        if gap and gap.excludes_zero and verdict.objective.sign * gap.mean > 0:
            yield "Overturned", f"On fresh seeds {name} beats the winner of the race. Use: {arm.best.command}"


def _score_and_setting(best: Winner) -> str:
    score = "not confirmed" if best.score is None else with_interval(best.score, best.interval)
    params = {key: value for key, value in best.params.items() if key != "algorithm"}
    return f"{score} with {setting(params)}" if params else score


def _best_run(verdict: Verdict) -> Iterator[Line]:
    run = verdict.best_run
    if run.diverged:
        yield "Diverged", "Every seed of this setting diverged. Lower lr, or set clip_norm."
    elif played := run.evaluation:
        text = (
            f'seed {run.seed} of the MLflow run "{run.label}". This one policy returns '
            f"{with_interval(played.score, played.interval)} on {played.episodes} fresh Gymnasium episodes"
        )
        yield "Best run", f"{text}, played greedily" if played.greedy else text
    elif verdict.best.seeds > 1:
        yield "Best run", f"seed {run.seed}, which scored {figure(run.score)}"
    if run.folder:
        yield "Its files", f"{run.folder}, in the results' folder"
