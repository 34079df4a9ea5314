"""What `manifest.json` holds: what was asked, by which command, with which versions."""

from dataclasses import dataclass
from typing import Any

from sweeps.store.verdict import Kind

FORMAT = 1


@dataclass(frozen=True)
class Manifest:
    format: int
    id: str  # MLflow finds the folder's experiment by it, whatever the folder is called
    created: float  # Unix time
    git_commit: str | None
    kind: Kind
    command: str
    env: str
    compiled: bool
    sign: int  # -1 where a lower score is better
    versions: dict[str, str]
    plan: dict[str, Any]  # `Plan.to_data`
    trial_scores: dict[str, float | None] | None = None  # by key, of the trials behind the verdict
