"""What `manifest.json` holds: what was asked, by which command, with which code and versions."""

from dataclasses import dataclass, field
from typing import Any

from sweeps.store.verdict import Kind

FORMAT = 2


@dataclass(frozen=True)
class CodeChange:
    """One that the user declared harmless."""

    files: list[str]
    trials: int  # how many were stored by then


@dataclass(frozen=True)
class Manifest:
    format: int
    id: str  # MLflow finds the folder's experiment by it, whatever the folder is called
    created: float  # Unix time
    git_commit: str | None
    kind: Kind
    command: str
    env: str  # or several with commas between them, or the name of the user's trainer
    compiled: bool
    sign: int  # -1 where a lower score is better
    versions: dict[str, str]
    plan: dict[str, Any]  # `Plan.to_data`
    # Format 1 has none of these.
    code: dict[str, str] | None = None  # `source_digests`
    shapes: dict[str, str] | None = None  # `shapes_of`
    own_trainer: bool = False  # a user's function or command trained, so there is no policy
    can_be_solved: bool | None = None  # whether the environment has a bar for that
    environments: list[str] = field(default_factory=list)  # as they were listed, if they are several
    is_suite: bool = False  # each trial trains on all of those
    code_changes: list[CodeChange] = field(default_factory=list)
    model_files: list[str] = field(default_factory=list)
    trial_scores: dict[str, float | None] | None = None  # by key, of the trials behind the verdict
