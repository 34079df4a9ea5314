"""A study in plain sentences, and as the cells of a table."""

from collections.abc import Iterator

from sweeps.analysis.claims import Line
from sweeps.analysis.figures import counted, figure, with_interval, with_range
from sweeps.store.estimate import Estimate
from sweeps.store.study import Gap, Method, Scale, Study

_SOURCES = {
    "given": "as given",
    "bar": "its bar",
    "first wave": "the best of the first wave",
    "best result": "the best of these results",
    "arbitrary": "an arbitrary figure, as nothing beat the random policy by then; set sweep.reference_scores",
}


def by_environment(method: Method, study: Study) -> Iterator[Line]:
    """Of a method that has one setting for all."""
    yield "IQM", f"{_full(method.iqm)}, the mean of the middle half of its runs"
    for env, own in method.by_env.items():
        yield f"On {env}", f"{_full(own.score)}, which is {study.scales[env].normalize(own.score.mean):z.2f} normalised"


def overall(study: Study) -> Iterator[Line]:
    """Of methods that were tuned on each environment apart."""
    for place, method in enumerate(study.methods, 1):
        heading = f"{place}. {method.name}" if len(study.methods) > 1 else "Over all"
        yield heading, f"normalised mean {_full(method.mean)}; IQM {with_range(method.iqm.mean, method.iqm.interval)}"
    for gap in study.gaps:
        yield "Over all", _difference(gap)


def improvements(study: Study) -> Iterator[Line]:
    for gap in study.gaps:
        is_likely, chance = gap.probability.mean >= 0.5, gap.probability
        a, b = (gap.a, gap.b) if is_likely else (gap.b, gap.a)
        if not is_likely:
            chance = Estimate(1 - chance.mean, chance.interval and [1 - end for end in reversed(chance.interval)])
        yield "Improvement", f"At their settings, a run of {a} beats a run of {b} with probability {_full(chance)}"


def scales(study: Study) -> Iterator[Line]:
    if study.scales:
        ends = "; ".join(_ends(env, scale) for env, scale in study.scales.items())
        yield "Normalised", f"0 is the random policy's score, and 1 a reference: {ends}"


def table(study: Study) -> tuple[list[str], list[list[str]], str]:
    """The headings, a row for each method, and a caption."""
    envs = list(study.methods[0].by_env)
    headings = ["Method", *(["Mean", "IQM", *envs] if study.scales else [*envs, "IQM"])]
    rows = []
    for method in study.methods:
        own = [each.score for each in method.by_env.values()]
        figures = [method.mean, method.iqm, *own] if study.scales else [*own, method.iqm]
        rows.append([method.name or "Tuned", *(with_range(each.mean, each.interval) for each in figures)])
    counts = sorted({len(each.scores) for method in study.methods for each in method.by_env.values()})
    seeds = counted(counts[-1], "seed") if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,} seeds"
    caption = f"Means over {seeds}, with 95% intervals. IQM is the interquartile mean."
    if study.scales:
        caption += " Mean and IQM are of normalised scores, and each environment has its own units."
    return headings, rows, caption


def _difference(gap: Gap) -> str:
    found = gap.difference
    if not found.excludes_zero:
        return f"{gap.a} less {gap.b} is {_full(found)}, which shows no difference"
    return f"{gap.a} less {gap.b} is {_full(found)}, so {gap.a if found.mean > 0 else gap.b} is better"


def _ends(env: str, scale: Scale) -> str:
    return f"{env} {figure(scale.random)} to {figure(scale.reference)}, {_SOURCES[scale.source]}"


def _full(found: Estimate) -> str:
    return with_interval(found.mean, found.interval)
