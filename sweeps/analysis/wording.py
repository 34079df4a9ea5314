"""The verdict in plain sentences, the most important first. The terminal, the report and MLflow all show these."""

import dataclasses
from collections.abc import Iterable, Iterator

from sweeps.analysis import study_wording
from sweeps.analysis.claims import Line, claims, gamma_in_brief
from sweeps.analysis.figures import counted, figure, setting, with_interval
from sweeps.analysis.tryout_wording import tryout_lines
from sweeps.store.verdict import Failures, Findings, Verdict, Winner

_FEW_SEEDS = 8
_ADVICE = {
    "collapsed": " The policies collapsed onto one action, so lower lr.",
    "rising": " The returns were still rising, so try a larger budget.",
    None: "",
}


def with_words(verdict: Verdict, notes: Iterable[Line]) -> Verdict:
    return dataclasses.replace(verdict, lines=[*_lines(verdict), *notes], headline=_headline(verdict))


def _lines(verdict: Verdict) -> Iterator[Line]:
    study = verdict.study
    if verdict.runs_without_a_value:
        lacking = f"{counted(verdict.runs_without_a_value, 'run')} gave no {verdict.objective.name} in the last tenth"
        advice = "If giving none is good, this verdict is wrong: give a number, such as 0, in every episode."
        yield "No value", f"{lacking}, and got the random policy's score. {advice}"
    yield from _each_environment(verdict) if verdict.tunes_environments_apart else _result(verdict)
    for check in verdict.cross_checks:
        score = with_interval(check.score.mean, check.score.interval)
        yield "Cross-check", f"{check.name} scores {score} at the setting of {check.rival}"
    if study:
        yield from study_wording.improvements(study)
    for own in verdict.by_environment():
        for arm in own.ranked_arms:
            whose = f"For {arm.name}: " if len(verdict.arms) > 1 else ""
            yield from ((heading, whose + text) for heading, text in claims(arm, verdict.objective.sign))
    yield "Scored by", verdict.objective.description
    if study:
        yield from study_wording.scales(study)
    if verdict.best.tuning_score is not None and not verdict.tunes_environments_apart:
        yield "Tuning score", _tuning_score(verdict.best)
    if not verdict.best_runs:
        if verdict.random_score is not None:
            yield "Random policy", figure(verdict.random_score)
        yield from _best_run(verdict)
    for run in verdict.exported_runs:
        if run.why_it_samples:
            whose = f"That for {run.env}" if run.env else "Its predict"
            yield "Exported model", f"{whose} samples actions, since {run.why_it_samples}."
    if verdict.failures:
        yield from _failures(verdict.failures)


def _result(verdict: Verdict) -> Iterator[Line]:
    best, study = verdict.best, verdict.study
    unscaled = [env for env, scale in study.scales.items() if scale.source == "first wave"] if study else []
    if verdict.kind == "train" and unscaled:
        text = "its own mean is the reference, so it scores 1 there however well it did"
        yield "No reference", f"On {', '.join(unscaled)} {text}. Give sweep.reference_scores, or read the raw scores."
    if diverged := [run for run in verdict.best_runs or [verdict.best_run] if run.diverged]:
        where = f" on {', '.join(str(run.env) for run in diverged)}" if verdict.best_runs else ""
        yield "Diverged", f"Every seed of this setting diverged{where}. Lower lr, or set clip_norm."
    elif best.learned is False:
        yield "Nothing learned", f"The score is not clearly better than the random policy's.{_ADVICE[verdict.symptom]}"
    if verdict.kind == "sweep":
        won = ", which won the race" if len(verdict.arms) > 1 else ""
        chosen = f"{setting(best.params)} (trial {best.trial}{won})"
        yield "Top setting" if best.learned is False else "Best setting", chosen
    yield "Score", _score(verdict)
    if best.median is not None and best.worst is not None and best.seeds > 1:
        lost = f"{best.failed:,} of {best.seeds:,}" if best.failed else "none"
        yield "Seeds", f"median {figure(best.median)}, worst {figure(best.worst)}; {lost} failed or diverged"
    if verdict.equal_scores:
        yield "Equal scores", "Every seed gave the same score, so all count as one. Does the trainer ignore its seed?"
    if study and (method := verdict.method_of(best)) and study.scales:
        yield from study_wording.by_environment(method, study)
    if len(verdict.arms) > 1:
        yield from _ranking(verdict)
    yield from _tryouts(verdict, names_arms=len(verdict.arms) > 1)


def _each_environment(verdict: Verdict) -> Iterator[Line]:
    sweeps = verdict.by_environment()
    for own in sweeps:
        warning = "Nothing learned. " if own.best.learned is False else ""
        chosen = {key: value for key, value in own.best.params.items() if key != "env"}
        yield f"On {own.best_run.env}", f"{warning}{setting(chosen)}: {_score(own)}"
    if verdict.study:
        yield from study_wording.overall(verdict.study)
    for own in sweeps:
        if len(own.arms) > 1:
            yield from _ranking(own)
        yield from _tryouts(own, names_arms=True)


def _tryouts(verdict: Verdict, *, names_arms: bool) -> Iterator[Line]:
    for arm in verdict.ranked_arms:
        yield from tryout_lines(arm.best, f"For {arm.name}: " if names_arms else "")
    if not verdict.arms:
        yield from tryout_lines(verdict.best)


def _tuning_score(best: Winner) -> str:
    race = "it did not race" if best.race_score is None else f"{figure(best.race_score)} in the race"
    return f"{figure(best.tuning_score or 0)} in the search; {race}. Choosing inflates these."


def _failures(failures: Failures) -> Iterator[Line]:
    first = failures.first
    yield "Failed runs", f"{failures.count:,} of {counted(failures.runs, 'run')} failed. Each counts against its trial."
    yield "First failure", f"Trial {failures.trial}, seed {first.seed}. {first.message}"
    yield "Repeat it", f"Alone, and with workers=0 for a debugger: {first.command}"


def _headline(verdict: Verdict) -> str:
    if verdict.tunes_environments_apart:
        winners = "; ".join(f"{own.leader.name}: {setting(own.leader.tuned)}" for own in verdict.by_environment())
        return f"Each environment was tuned apart; {winners}"
    best, is_sweep = verdict.best, verdict.kind == "sweep"
    headline = "not confirmed" if best.score is None else f"score {with_interval(best.score, best.interval)}"
    if best.learned is False:
        headline = f"Nothing learned: {headline}"
    elif is_sweep:
        headline = f"Best {setting(best.params)}: {headline}"
    if best.failed:
        return f"{headline}; {best.failed:,} of its {best.seeds:,} seeds failed or diverged"
    if any(each.gap.is_ahead(verdict.objective.sign) for arm in verdict.arms for each in arm.measured):
        return f"{headline}; a better setting turned up"
    if is_sweep and best.learned is not False and (brief := gamma_in_brief(verdict.leader)):
        return f"{headline}; {brief}"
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
    if verdict.best_runs and not verdict.tunes_environments_apart:
        text += f", normalised and averaged over {len(verdict.best_runs)} environments"
    if best.failed:
        text += f", of which {best.failed:,} failed or diverged and got a poor score in its place"
    if best.solved is not None:
        text += f"; {'solved' if best.solved else 'not solved'} (the bar is {verdict.solved_above:g})"
    if best.interval is None and best.seeds > 1 and not verdict.equal_scores:
        text += ". The seeds are too few for an interval" + (": none differed." if best.worst == best.score else ".")
    elif best.interval and best.seeds < _FEW_SEEDS:
        text += ". So few seeds may miss a rare outcome."
    return text


def _ranking(verdict: Verdict) -> Iterator[Line]:
    leader = verdict.leader.name
    for place, arm in enumerate(verdict.ranked_arms, 1):
        yield f"{place}. {arm.name}", _score_and_setting(arm) + _gap(arm, leader)
    for arm in verdict.ranked_arms:
        if arm.versus_best and arm.versus_best.is_ahead(verdict.objective.sign):
            yield "Overturned", f"On fresh seeds {arm.name} beats {leader}, which won the race. Use: {arm.best.command}"


def _gap(arm: Findings, leader: str) -> str:
    if arm.versus_best is None:
        return ""
    shown = "" if arm.versus_best.excludes_zero else ", which shows no difference"
    return f"; against {leader}, {with_interval(arm.versus_best.mean, arm.versus_best.interval)}{shown}"


def _score_and_setting(arm: Findings) -> str:
    score = "not confirmed" if arm.best.score is None else with_interval(arm.best.score, arm.best.interval)
    return f"{score} with {setting(arm.tuned)}" if arm.tuned else score


def _best_run(verdict: Verdict) -> Iterator[Line]:
    run = verdict.best_run
    if played := run.evaluation:
        episodes = f"{played.episodes} fresh Gymnasium episodes"
        is_constant = played.interval == [played.score] * 2
        returns = (
            f"{figure(played.score)} on each of"
            if is_constant
            else f"{with_interval(played.score, played.interval)} on"
        )
        text = f'seed {run.seed} of "{run.label}". This one policy returns {returns} {episodes}'
        yield "Best run", f"{text}, played greedily" if played.greedy else text
    elif verdict.best.seeds > 1 and not run.diverged:
        yield "Best run", f"seed {run.seed}, which scored {figure(run.score)}"
    if run.folder:
        yield "Its files", f"{run.folder}, in the results' folder"
