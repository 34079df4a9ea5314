"""A folder's tags and note as tags of its runs. A tag that a person sets or edits in MLflow is left alone."""

import json
import re
from collections.abc import Mapping

from sweeps.store.annotations import Annotations
from sweeps.tracking.records import digest

_RECORD = "mlflow.reinforce.tags"  # a digest of each that we last wrote. The UI hides tags of this prefix.
_OURS = re.compile(r"kind|trial|state|name|note|progress|objective|model_uri|confirm|race\d+|(mlflow|reinforce)\..*")


def changes(run_tags: Mapping[str, str], annotations: Annotations) -> dict[str, str | None]:
    """None deletes a tag. One whose name we use ourselves gets the prefix `tags.`."""
    wanted = {f"tags.{name}" if _OURS.fullmatch(name) else name: value for name, value in annotations.tags.items()}
    wanted |= {"note": annotations.note} if annotations.note else {}
    before, now = json.loads(run_tags.get(_RECORD, "{}")), {name: digest(value) for name, value in wanted.items()}
    if before == now:
        return {}
    changed = {name: wanted.get(name) for name in before | now if before.get(name) != now.get(name)}
    return changed | {_RECORD: json.dumps(now)}


def set_by_people(run_tags: Mapping[str, str]) -> dict[str, str]:
    written = json.loads(run_tags.get(_RECORD, "{}"))
    others = {name: value for name, value in run_tags.items() if not _OURS.fullmatch(name)}
    return {name: value for name, value in others.items() if written.get(name) != digest(value)}
