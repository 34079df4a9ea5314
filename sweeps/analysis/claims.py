"""What one arm's measurements allow to be said. Each key matters, matters by less than so much, or was not measured."""

from collections.abc import Iterator

from reinforce.config.schema import spell
from sweeps.analysis.figures import counted, figure, setting, with_interval, with_range
from sweeps.store.estimate import Estimate
from sweeps.store.verdict import Ablation, Broken, Findings, Measured, ProfilePoint, Winner

Line = tuple[str, str]  # a heading and a sentence


def claims(findings: Findings, sign: int) -> Iterator[Line]:
    better = [each for each in findings.measured if each.gap.is_ahead(sign)]
    if better:
        top = max(better, key=lambda each: sign * each.gap.mean)
        yield (
            "Better setting",
            f"{setting(top.params)} beats the winner by {_gain(top.gap, sign)}. It scores "
            f"{with_interval(top.score, top.score_interval)} on {counted(top.seeds, 'fresh seed')}: {top.command}",
        )
    if findings.best.learned is False and not better:  # there is no score to explain
        return
    if findings.gamma_profile:
        yield "Gamma", _gamma(findings, sign)
    yield from _keys(findings, sign)
    if findings.unmeasured:
        yield (
            "Not measured",
            f"{_listed(findings.unmeasured)}. That takes sweep.explain_runs={findings.runs_to_explain} or more.",
        )
    for key, bound in findings.bounds.items():
        yield (
            "On a bound",
            f"{key} lies near the {bound.side} end of its range, and may do better beyond. Widen it: {bound.command}",
        )


def standing(measured: Measured, best: Winner, sign: int) -> str:
    if measured.params == best.params:
        return "winner"
    if measured.gap.excludes_zero:
        return "better" if measured.gap.is_ahead(sign) else "worse"
    return "unclear" if measured.is_vague else "tied"


def gamma_in_brief(findings: Findings) -> str | None:
    low, high = findings.tied_gamma or (0, 0)
    if low < high:
        return f"gamma from {low:g} to {high:g} cannot be told from the best"
    nearest = _next_to_the_tied(findings)
    are_worse = nearest and all(point.gap.excludes_zero for point in nearest)
    return f"the gammas measured next to {low:g} score worse" if are_worse else None


def _next_to_the_tied(findings: Findings) -> list[ProfilePoint]:
    (low, high), profile = findings.tied_gamma or (0, 0), findings.gamma_profile
    below = [point for point in profile if point.gamma < low]
    above = [point for point in profile if point.gamma > high]
    return below[-1:] + above[:1]


def _gamma(findings: Findings, sign: int) -> str:
    low, high = findings.tied_gamma or (0, 0)
    parts = [f"{low:g} to {high:g} cannot be told from the winner"] if low < high else []
    for point in _next_to_the_tied(findings):
        parts.append(f"{point.gamma:g} {'has too few seeds to tell' if point.is_vague else _change(point, sign)}")
    tuned = ", each with its other keys tuned" if len(findings.effects) > 1 else ""
    return (
        f"{'; '.join(parts) or 'No other gamma had a score'}. Measured at {len(findings.gamma_profile)} gammas{tuned}."
    )


def _keys(findings: Findings, sign: int) -> Iterator[Line]:
    effects = findings.effects
    ablations = {key: [each for each in findings.ablations if each.key == key] for key in effects}
    claimed = [[each for each in own if each.gap.excludes_zero] for own in ablations.values()]
    largest = sorted(map(_largest, filter(None, claimed)), key=lambda ablation: -abs(ablation.gap.mean))
    if largest:
        yield "What mattered", "; ".join(f"{_name(each)} {_change(each, sign)}" for each in largest)
    if findings.broken:
        broken = dict.fromkeys(f"{_name(each)} on all {each.seeds} seeds" for each in findings.broken)
        yield "Always lost", f"Runs failed or diverged with {_listed(list(broken))}."
    limits, vague = [], []
    for key, effect in effects.items():
        if effect.mattered or effect.at_most is None:
            continue
        lost = sum(each.failed for each in ablations[key])
        name = f"{key} ({counted(lost, 'run')} lost)" if lost else key
        if any(each.is_vague for each in ablations[key]):
            vague.append(name)
        else:
            limits.append(f"{name} by {_at_most(effect.at_most)}")
    if limits:
        yield "No effect shown", f"At the values tried, the score changes with {_listed(limits)}."
    if vague:
        verb = "matters" if len(vague) == 1 else "matter"
        yield "Too few seeds", f"It is open whether {_listed(vague)} {verb}. Raise sweep.explain_runs."


def _name(changed: Ablation | Broken) -> str:
    return f"{changed.key}={spell(changed.value)}"


def _largest(ablations: list[Ablation]) -> Ablation:
    return max(ablations, key=lambda ablation: abs(ablation.gap.mean))


def _change(measured: Measured, sign: int) -> str:
    gap = measured.gap
    text = f"loses {_gain(gap, -sign)}" if gap.is_behind(sign) else f"gains {_gain(gap, sign)}"
    return f"{text}, with {measured.failed} of {measured.seeds} runs lost" if measured.failed else text


def _gain(gap: Estimate, sign: int) -> str:
    return with_range(sign * gap.mean, sorted(sign * end for end in gap.interval or ()))


def _at_most(limit: float) -> str:
    return f"less than {figure(limit, [0, limit])}" if limit else "nothing"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
