"""Arranges finished results as a study: which method each is, on which environment, and on what scale."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reinforce.config.schema import Flat, number, spell
from reinforce.config.scripts import dotted
from reinforce.errors import InputError, suggest
from sweeps.analysis.studies import Sample
from sweeps.evaluators.scales import stated_scale
from sweeps.store.study import Scale
from sweeps.store.trial import arm_name

METHOD_TAG = "method"
_TASK_KEYS, _BUDGETS = ("env.max_steps", "env.kwargs", "env.wrappers"), ("steps", "episodes")


class Entry(NamedTuple):
    """One winner of one result, on one environment."""

    result: str
    env: str
    aliases: list[str]  # other names of that environment, starting with that in a study's list
    tag: str | None  # the user's name for its method
    keys: Flat  # the compared keys first, and then the settings that it did not search
    settings: Flat  # all of them
    lost: int  # runs that failed or diverged
    sample: Sample
    random: float | None
    bar: float | None
    scale: Scale | None  # where the result is a study itself


def task_name(env_id: str) -> str:
    """Results count as of one environment whatever its module and version."""
    return re.sub(r"^.*:|-v\d+$", "", env_id)


def with_task_names(entries: Sequence[Entry]) -> list[Entry]:
    """Each `env` is an id so far. Where a study lists one id twice, its tasks go by the names in that list."""

    def task(entry: Entry) -> str:
        return spell([task_name(entry.env), *(entry.settings[key] for key in _TASK_KEYS)])

    listed = {}
    for entry in entries:
        alike = [other for other in entries if other.result == entry.result and other.env == entry.env]
        if len({other.aliases[0] for other in alike}) > 1:
            listed[task(entry)] = entry.aliases[0]
    return [entry._replace(env=listed.get(task(entry), task_name(entry.env))) for entry in entries]


def cautions(methods: Mapping[str, Mapping[str, Entry]]) -> Iterator[str]:
    entries = [entry for own in methods.values() for entry in own.values()]
    for env in dict.fromkeys(entry.env for entry in entries):
        rivals = [entry.settings for entry in entries if entry.env == env]
        if keys := [key for key in _differing(rivals) if key in ("env.id", *_TASK_KEYS, *_BUDGETS)]:
            yield f"The results on {env} differ in {', '.join(keys)}, so they had no equal task and budget."
    for name, own in methods.items():
        differing = _differing([entry.keys for entry in own.values()])
        if keys := [key for key in differing if not key.startswith("env.") and key not in _BUDGETS]:
            yield f"The results that count as {name or 'one method'} differ in {', '.join(keys)}."
    for entry in entries:
        if entry.lost:
            runs = f"{entry.lost} of {len(entry.sample.scores)} runs"
            yield f"In {entry.result}, {runs} on {entry.env} failed or diverged, and got a poor score in their place."


def by_method(entries: Sequence[Entry]) -> dict[str, dict[str, Entry]]:
    """Then by environment. Every method needs exactly one entry on each."""
    envs = list(dict.fromkeys(entry.env for entry in entries))
    methods: dict[str, dict[str, Entry]] = {}
    advice = f"Name the method of each result, as in: reinforce tag {entries[0].result} tags.{METHOD_TAG}=NAME"
    for name, entry in zip(_names(entries, envs), entries, strict=True):
        if other := methods.setdefault(name, {}).get(entry.env):
            raise InputError(
                f"{other.result} and {entry.result} are both on {entry.env}, and differ in no key in which the "
                f"results on the other environments differ too. {advice}"
            )
        methods[name][entry.env] = entry
    for name, own in methods.items():
        if lacking := [env for env in envs if env not in own]:
            raise InputError(f"{name} has no result on {', '.join(lacking)}. Add one. Or else: {advice}")
    return methods


def scales_of(entries: Sequence[Entry], given: Flat, sign: int) -> dict[str, Scale]:
    """The reference is the one given here, or the most demanding that a result has, or else the best score."""
    envs = {name.lower(): entry.env for entry in entries for name in (*entry.aliases, entry.env)}
    references = {}
    for name, score in given.items():
        if str(name).lower() not in envs:
            known = list(dict.fromkeys(envs.values()))
            raise InputError(f"sweep.reference_scores.{name}: these are on {', '.join(known)}.{suggest(name, known)}")
        references[envs[str(name).lower()]] = number().check(f"sweep.reference_scores.{name}", score)
    by_env = {env: [entry for entry in entries if entry.env == env] for env in dict.fromkeys(e.env for e in entries)}
    return {env: _scale(env, own, references.get(env), sign) for env, own in by_env.items()}


def _scale(env: str, entries: list[Entry], given: float | None, sign: int) -> Scale:
    random = next((entry.random for entry in entries if entry.random is not None), None)
    if random is None:
        raise InputError(f"No result holds the random policy's score on {env}, from which it would be normalised.")
    stored = [entry.scale for entry in entries if entry.scale and entry.scale.source != "arbitrary"]
    if stored and given is None:
        return max(stored, key=lambda scale: (scale.source == "given", sign * scale.reference))
    bar = next((entry.bar for entry in entries if entry.bar is not None), None)
    if scale := stated_scale(env, random, given, bar, sign):
        return scale
    best = max((entry.sample.score for entry in entries), key=lambda score: sign * score.mean)
    if min(sign * (end - random) for end in best.interval or [best.mean]) <= 0:
        raise InputError(
            f"No result clearly beats the random policy on {env}, and it has no bar, so nothing sets its scale. "
            f"Give a good score, as in sweep.reference_scores.{env}=N."
        )
    return Scale(random, best.mean, "best result")


def _names(entries: Sequence[Entry], envs: list[str]) -> list[str]:
    """By the user's tags, and then by the keys that take the same several values on every environment."""
    is_tagged = all(entry.tag for entry in entries)
    flats = [dict(dotted(entry.keys)) for entry in entries]
    names: list[tuple[str, ...]] = [(str(entry.tag),) if is_tagged else () for entry in entries]
    for key in dict.fromkeys(key for flat in flats for key in flat):
        values = [arm_name({key: flat[key]}) if key in flat else "" for flat in flats]
        on_each = {frozenset(v for v, entry in zip(values, entries, strict=True) if entry.env == env) for env in envs}
        refined = [(*name, value) for name, value in zip(names, values, strict=True)]
        is_a_leaf = not any(isinstance(flat.get(key), dict) for flat in flats)
        if is_a_leaf and len(on_each) == 1 and _groups(refined, entries) > _groups(names, entries):
            names = refined
    return [" ".join(filter(None, name)) for name in names]


def _differing(flats: Sequence[Flat]) -> list[str]:
    """Of the keys that all of them have."""
    shared = [key for key in flats[0] if all(key in flat for flat in flats)]
    return [key for key in shared if len({spell(flat[key]) for flat in flats}) > 1]


def _groups(names: Sequence[tuple[str, ...]], entries: Sequence[Entry]) -> int:
    return len({(name, entry.env) for name, entry in zip(names, entries, strict=True)})
