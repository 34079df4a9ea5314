"""Changes the tags and the note of a result, finished or not."""

import logging
from collections.abc import Sequence

from reinforce.errors import InputError
from sweeps.config.annotations import annotations_in, is_annotation
from sweeps.driver.words import typed_values
from sweeps.store.annotations import annotate
from sweeps.store.folder import Store
from sweeps.tracking.tracker import TrackingError, sync_now

log = logging.getLogger(__name__)


def tag(store: Store, overrides: Sequence[str]) -> None:
    """MLflow follows at once, unless the result was made with track=false."""
    typed = typed_values(overrides)
    if not typed or not all(map(is_annotation, typed)):
        raise InputError("`reinforce tag` takes tags.KEY=value and note=text. A value of null removes one.")
    changes, is_tracked = annotations_in(typed.items()), store.manifest().plan["options"]["track"]
    annotate(store, changes["tags"], changes.get("note"))
    if is_tracked:
        try:
            sync_now(store)
        except TrackingError as error:
            log.warning("%s The change is safe on disk, and `%s` shows it there.", error, store.command("sync"))
    else:
        log.info("%s was made with track=false, so only `%s` shows this in MLflow.", store.name, store.command("sync"))
