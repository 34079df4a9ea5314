"""What one arm's measurements allow to be said. Each key matters, matters by less than so much, or was not measured."""

from collections.abc import Iterator

from reinforce.config.schema import spell
from sweeps.analysis.figures import counted, figure, setting, with_interval, with_range
from sweeps.store.verdict import Ablation, Findings, Measured, Winner

Line = tuple[str, str]  # a heading and a sentence


def claims(findings: Findings, sign: int) -> Iterator[Line]:
    better = [each for each in findings.measured if each.gap.is_ahead(sign)]
    if better:
        top = max(better, key=lambda each: sign * each.gap.mean)
        gain = with_range(sign * top.gap.mean, sorted(sign * end for end in top.gap.interval or ()))
        yield (
            "Better setting",
            f"{setting(top.params)} beats the winner by {gain}. It scores "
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
        yield "On a bound", f"{key} lies near the {bound.side} end of its range. Widen it: {bound.command}"


def standing(measured: Measured, best: Winner, sign: int) -> str:
    if measured.params == best.params:
        return "winner"
    return "better" if measured.gap.is_ahead(sign) else "worse" if measured.gap.is_behind(sign) else "tied"


def gamma_in_brief(findings: Findings) -> str:
    low, high = findings.tied_gamma or (0, 0)
    if low == high:
        return f"the gammas measured next to {low:g} score worse"
    return f"gamma from {low:g} to {high:g} cannot be told from the best"


def _gamma(findings: Findings, sign: int) -> str:
    low, high = findings.tied_gamma or (0, 0)
    worse = [point for point in findings.gamma_profile if point.gap.is_behind(sign)]
    nearest = [
        *[point for point in worse if point.gamma < low][-1:],
        *[point for point in worse if point.gamma > high][:1],
    ]
    losses = [f"{point.gamma:g} loses {_loss(point.gap.mean, point.gap.interval, sign)}" for point in nearest]
    ties = [f"{low:g} to {high:g} cannot be told from the best"] if low < high else []
    tuned = ", each with its other keys tuned" if len(findings.effects) > 1 else ""
    return f"{'; '.join([*ties, *losses])}. {len(findings.gamma_profile)} gammas were measured{tuned}."


def _keys(findings: Findings, sign: int) -> Iterator[Line]:
    effects = findings.effects
    mattered = sorted((key for key in effects if effects[key].mattered), key=lambda key: -effects[key].importance)
    largest = [_largest([a for a in findings.ablations if a.key == key and a.gap.excludes_zero]) for key in mattered]
    if largest:
        yield "What mattered", "; ".join(_change(ablation, sign) for ablation in largest)
    bounded = {key: effect.at_most for key, effect in effects.items() if not effect.mattered}
    limits = [f"{key} by {_at_most(limit)}" for key, limit in bounded.items() if limit is not None]
    if limits:
        yield "No effect shown", f"At the values tried, the score changes with {_listed(limits)}."


def _largest(ablations: list[Ablation]) -> Ablation:
    return max(ablations, key=lambda ablation: abs(ablation.gap.mean))


def _change(ablation: Ablation, sign: int) -> str:
    gap = ablation.gap
    verb, direction = ("loses", sign) if gap.is_behind(sign) else ("gains", -sign)
    text = f"{ablation.key}={spell(ablation.value)} {verb} {_loss(gap.mean, gap.interval, direction)}"
    return f"{text}, with {ablation.failed} of {ablation.seeds} runs lost" if ablation.failed else text


def _loss(mean: float, interval: list[float] | None, sign: int) -> str:
    return with_range(-sign * mean, sorted(-sign * end for end in interval or ()))


def _at_most(limit: float) -> str:
    return f"less than {figure(limit, [0, limit])}" if limit else "nothing"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
