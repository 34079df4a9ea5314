"""The keys `tags` and `note`. As typed, they are text whatever they look like, so Hydra composes none of them."""

import re
from collections.abc import Iterable
from typing import Any

from reinforce.config.schema import Flat, Rule, spell
from reinforce.config.scripts import dotted
from sweeps.store.annotations import MOST_TAGS

_LONGEST_TAG, _LONGEST_NOTE = 500, 3000


def _text(value: Any, longest: int) -> str:
    text = value if isinstance(value, str) else spell(value)
    if len(text) > longest or re.search(r"[\x00\ud800-\udfff]", text):  # no database stores these
        raise ValueError
    return text


def _tags(value: Any) -> dict[str, str | None]:
    if not isinstance(value, dict | None):
        raise ValueError
    tags = {name: each for name, each in dotted(value or {}) if not isinstance(each, dict)}
    if len(tags) > MOST_TAGS or not all(re.fullmatch(r"(?!_items_)\w([\w.-]{0,58}\w)?", name) for name in tags):
        raise ValueError
    return {name: None if each is None else _text(each, _LONGEST_TAG) for name, each in tags.items()}


TAGS = Rule(
    f"given as tags.NAME=text: at most {MOST_TAGS} names of up to 60 letters, digits, _ . and -, "
    f"each with up to {_LONGEST_TAG} characters",
    _tags,
    holds_arguments=True,
)
NOTE = Rule(f"text of up to {_LONGEST_NOTE:,} characters", lambda value: _text(value, _LONGEST_NOTE))


def is_annotation(key: str) -> bool:
    return key.lower().partition(".")[0] == "tags" or key.lower() == "note"


def annotations_in(typed: Iterable[tuple[str, Any]]) -> Flat:
    """Keys and values as typed, as the options `tags` and `note`. A null removes a tag or the note."""
    tags: dict[str, str | None] = {}
    note = {}
    for key, value in typed:
        if key.lower() == "note":
            note = {"note": "" if value is None else NOTE.check(key, value)}
        else:
            tags |= TAGS.check("tags", {key.partition(".")[2]: value} if "." in key else value)
    return note | {"tags": tags}
