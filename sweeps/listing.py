"""The results in outputs/, newest first, filtered by their settings and tags."""

import fnmatch
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from reinforce.config.schema import Flat, number, number_in, read_word, spell
from reinforce.config.scripts import dotted
from reinforce.config.settings import SETTINGS
from reinforce.errors import InputError, ReinforceError
from sweeps.config.keys import GROUPS, KEYS, canonical
from sweeps.config.space import Choice, Interval
from sweeps.store.annotations import read_annotations
from sweeps.store.estimate import Estimate
from sweeps.store.folder import Store
from sweeps.store.manifest import Manifest
from sweeps.store.verdict import Verdict

log = logging.getLogger(__name__)

_CHOICES = {"kind": ("train", "sweep"), "state": ("finished", "running", "stopped")}
_TEXTS = ("name", "note", "env", "objective", "init")


@dataclass(frozen=True)
class Listed:
    name: str
    kind: str
    env: str  # or the name of the user's trainer
    state: str
    score: float | None  # the verdict's
    interval: list[float] | None
    objective: str | None
    created: float  # Unix time
    tags: dict[str, str]
    note: str
    settings: Flat  # of a finished sweep, the winner's; of an unfinished one, those that it does not search
    typed: list[str]  # the words that pinned a setting


def find_results(filters: Sequence[str] = ()) -> list[Listed]:
    """The results that pass every filter. A filter is a `key=value`."""
    tests, found = list(map(_test, filters)), []
    for store in reversed(Store.all()):
        try:
            listed, values = _read(store)
        except ReinforceError as error:
            log.warning("%s is left out. %s", store.name, error)
            continue
        if all(test(values, listed) for test in tests):
            found.append(listed)
    return found


def _read(store: Store) -> tuple[Listed, Flat]:
    """The result's row, and every value that a filter can ask about, by key."""
    manifest, verdict, annotations = store.manifest(), store.verdict(), read_annotations(store)
    score = _score(verdict) if verdict else None
    listed = Listed(
        store.name,
        manifest.kind,
        manifest.env,
        _state(store, verdict),
        score.mean if score else None,
        score.interval if score else None,
        manifest.plan["options"].get("sweep.objective"),
        manifest.created,
        annotations.tags,
        annotations.note,
        verdict.best.settings if verdict and not verdict.tunes_environments_apart else _pinned_settings(manifest),
        [*manifest.plan["arguments"], *(f"env={env}" for env in manifest.environments)],
    )
    own = {key: getattr(listed, key) for key in ("name", "kind", "env", "state", "score", "objective", "note")}
    own["init"] = (manifest.plan["options"].get("init") or "").rpartition("@")[0]
    return listed, dict(dotted(manifest.plan["options"] | listed.settings | {"tags": listed.tags})) | own


def _state(store: Store, verdict: Verdict | None) -> str:
    if verdict:
        return "finished"
    return "running" if store.is_running() else "stopped"


def _score(verdict: Verdict) -> Estimate | None:
    """The winner's score. Where environments were tuned apart, the best method's normalised mean."""
    if verdict.tunes_environments_apart:
        return next((method.mean for method in verdict.study.methods), None) if verdict.study else None
    return None if verdict.best.score is None else Estimate(verdict.best.score, verdict.best.interval)


def _pinned_settings(manifest: Manifest) -> Flat:
    arms = manifest.plan["arms"]
    searched = {key for arm in arms for key in arm["space"]}
    first, *others = (SETTINGS.applicable(SETTINGS.defaults | v["values"]) for arm in arms for v in arm["variants"])
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    return {key: value for key, value in shared.items() if key not in searched}


def _test(word: str) -> Callable[[Flat, Listed], bool]:
    key, has_value, text = word.partition("=")
    if not has_value:
        raise InputError(f"{word}: `reinforce list` takes filters such as env=cartpole, tags.KEY=value or 'name=lr*'.")
    key = key.lower() if key.lower() in (*_CHOICES, *_TEXTS, "score") else canonical(key)
    if key in _TEXTS or key.startswith("tags."):
        return lambda values, listed: _has_text(values, listed, key, text)
    wanted = _wanted(key, word)
    if isinstance(wanted, Interval):
        return lambda values, _: type(values.get(key)) in (int, float) and wanted.low <= values[key] <= wanted.high
    return lambda values, listed: any(_has(values, listed, key, value) for value in wanted)


def _wanted(key: str, word: str) -> Interval | tuple[Any, ...]:
    text = word.partition("=")[2]
    if re.fullmatch(r"[\w./:+-]+", text):  # Hydra's parser takes longer to load than all the rest takes
        wanted = read_word(text)
    else:
        from sweeps.config.overrides import parse_override

        wanted = parse_override(word).value
    if isinstance(wanted, Interval):
        if not wanted.low <= wanted.high:
            raise InputError(f"{word}: the lower bound must come first.")
        return wanted
    values = wanted.values if isinstance(wanted, Choice) else (wanted,)
    if key in _CHOICES and not set(map(str, values)) <= set(_CHOICES[key]):
        raise InputError(f"{word}: {key} is one of {', '.join(_CHOICES[key])}.")
    if key == "score" or (key in KEYS and key not in GROUPS):  # a preset may have any name
        return tuple((number() if key == "score" else KEYS[key].rule).check(key, value) for value in values)
    return tuple(map(number_in, values))


def _has_text(values: Flat, listed: Listed, key: str, text: str) -> bool:
    """An environment also goes by its preset, and by its id without the version, in either case."""
    known_as = [values[key]] if values.get(key) else []
    if key == "env":
        ids = [listed.env, *listed.env.split(",")]
        names = [*ids, *(re.sub(r"-v\d+$", "", each) for each in ids), *_typed(listed, key)]
        known_as = [name.lower() for name in names]
        text = text.lower()
    patterns = text.split(",")
    if not known_as:
        return "null" in patterns or text == ""
    return any(name == text or fnmatch.fnmatchcase(name, each) for name in known_as for each in patterns)


def _has(values: Flat, listed: Listed, key: str, wanted: Any) -> bool:
    """A preset is known by the word that chose it."""
    if key in values and (values[key] == wanted or spell(values[key]).lower() == spell(wanted).lower()):
        return True
    return (key not in values or key == "gamma") and wanted in _typed(listed, key)


def _typed(listed: Listed, key: str) -> list[str]:
    return [word.partition("=")[2] for word in listed.typed if word.lstrip("+").startswith(f"{key}=")]
