"""The tags and the note of a result. They have a file of their own, so that they can change at any time."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field

import filelock

from reinforce.errors import InputError
from reinforce.files import read_json, write_json, writing
from sweeps.store.folder import Store, typed

MOST_TAGS = 50


@dataclass(frozen=True)
class Annotations:
    tags: dict[str, str] = field(default_factory=dict)
    note: str = ""


def read_annotations(store: Store) -> Annotations:
    path = store.annotations
    return typed(read_json(path), Annotations, path) if path.is_file() else Annotations()


def annotate(store: Store, tags: Mapping[str, str | None], note: str | None) -> None:
    """A tag of None is removed. A note of None leaves the note as it is."""
    if not tags and note is None:
        return
    with writing(store.annotations), filelock.FileLock(store.folder / ".annotations.lock"):
        before = read_annotations(store)
        kept = {name: value for name, value in {**before.tags, **tags}.items() if value is not None}
        if len(kept) > MOST_TAGS:
            raise InputError(f"{store.name} would have {len(kept)} tags, and the limit is {MOST_TAGS}.")
        write_json(store.annotations, dataclasses.asdict(Annotations(kept, before.note if note is None else note)))
