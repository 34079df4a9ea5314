"""The results in outputs/, newest first, filtered by their settings and tags."""

import fnmatch
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from reinforce.config.schema import Flat, number_in, read_word, spell
from reinforce.config.scripts import dotted
from reinforce.config.settings import SETTINGS
from reinforce.errors import InputError, ReinforceError
from sweeps.config.keys import canonical
from sweeps.config.space import Choice, Interval
from sweeps.store.annotations import read_annotations
from sweeps.store.folder import Store
from sweeps.store.manifest import Manifest

log = logging.getLogger(__name__)

_CHOICES = {"kind": ("train", "sweep"), "state": ("finished", "running", "stopped")}
_PATTERNS = ("name", "note")  # with * and ?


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
    """Those that pass every filter, each a `key=value`."""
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
    """Also all that a filter can ask about, by key."""
    manifest, verdict, annotations = store.manifest(), store.verdict(), read_annotations(store)
    listed = Listed(
        store.name,
        manifest.kind,
        manifest.env,
        "finished" if verdict else "running" if store.is_running() else "stopped",
        verdict.best.score if verdict else None,
        verdict.best.interval if verdict else None,
        manifest.plan["options"].get("sweep.objective"),
        manifest.created,
        annotations.tags,
        annotations.note,
        verdict.best.settings if verdict else _pinned_settings(manifest),
        manifest.plan["arguments"],
    )
    own = {key: getattr(listed, key) for key in ("name", "kind", "state", "score", "note")}
    return listed, dict(dotted(manifest.plan["options"] | listed.settings | {"tags": listed.tags})) | own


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
    key = key.lower() if key.lower() in (*_CHOICES, "score") else canonical(key)
    if key in _PATTERNS:
        return lambda values, _: values[key] == text or fnmatch.fnmatchcase(values[key], text)
    if key.startswith("tags."):
        return lambda values, _: values.get(key) in (text, *text.split(",")) or (text == "*" and key in values)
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
        return wanted
    values = wanted.values if isinstance(wanted, Choice) else (wanted,)
    if key in _CHOICES and not set(map(str, values)) <= set(_CHOICES[key]):
        raise InputError(f"{word}: {key} is one of {', '.join(_CHOICES[key])}.")
    return values


def _has(values: Flat, listed: Listed, key: str, wanted: Any) -> bool:
    """A preset is known by the word that chose it, and an environment also by its id, with or without the version."""
    word = spell(wanted).strip('"').lower()
    if key == "env":
        known_as = [listed.env, re.sub(r"-v\d+$", "", listed.env)]
    elif key in values:
        known_as = [spell(values[key]).strip('"')]
        if spell(number_in(wanted)) == spell(values[key]) or _is_same_number(number_in(wanted), values[key]):
            return True
    else:
        known_as = []
    if key not in values or key == "gamma":
        known_as += [typed.partition("=")[2] for typed in listed.typed if typed.lstrip("+").startswith(f"{key}=")]
    return word in map(str.lower, known_as)


def _is_same_number(wanted: Any, value: Any) -> bool:
    return {type(wanted), type(value)} <= {int, float} and wanted == value
