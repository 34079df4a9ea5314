"""A folder's tags and note as tags of its runs. What a person sets in MLflow stays until the folder's changes."""

import json
import re
from collections.abc import Mapping

from sweeps.store.annotations import Annotations
from sweeps.tracking.records import digest

_RECORD = "mlflow.reinforce.tags"  # a digest of each that we last wrote. The UI hides tags of this prefix.
NAME, _OUR_NAME, _LONGEST_NAME = "mlflow.runName", "mlflow.reinforce.name", 250
_OURS = re.compile(r"kind|trial|state|name|note|progress|objective|model_uri|confirm|race\d+|(mlflow|reinforce)\..*")


def changes(run_tags: Mapping[str, str], annotations: Annotations) -> dict[str, str | None]:
    """The tags to set, where None deletes one. A name that we use ourselves gets the prefix `tags.`."""
    wanted = {f"tags.{name}" if _OURS.fullmatch(name) else name: value for name, value in annotations.tags.items()}
    if annotations.note:
        wanted["note"] = annotations.note
    before = json.loads(run_tags.get(_RECORD, "{}"))
    now = {name: digest(value) for name, value in wanted.items()}
    if before == now:
        return {}
    changed = {name: wanted.get(name) for name in before | now if before.get(name) != now.get(name)}
    return changed | {_RECORD: json.dumps(now)}


def set_by_people(run_tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that people have added or changed in MLflow, and the run's name if they changed that."""
    written = json.loads(run_tags.get(_RECORD, "{}"))
    others = {name: value for name, value in run_tags.items() if name == "note" or not _OURS.fullmatch(name)}
    if _OUR_NAME in run_tags:
        others[NAME], written[NAME] = run_tags[NAME], run_tags[_OUR_NAME]
    return {name: value for name, value in others.items() if written.get(name) != digest(value)}


def naming(name: str) -> dict[str, str]:
    """The tags that give a run this name, and tell it from a name that a person gives."""
    return {NAME: name[:_LONGEST_NAME], _OUR_NAME: digest(name[:_LONGEST_NAME])}
