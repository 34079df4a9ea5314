"""Format 1 heeded masks only in `info`, and cut every episode of an environment with no time limit at 10,000 steps."""

from collections.abc import Iterable

from reinforce.config.schema import Flat, spell
from reinforce.config.settings import Settings
from reinforce.envs.inspection import inspect
from reinforce.errors import InputError
from sweeps.execution.checkpoint import load_checkpoint
from sweeps.store.folder import Store

_OLD_LIMIT = 10_000
_OLD_MASK_SOURCE = "info['action_mask']"


def as_trained(stored: Flat) -> Settings:
    """The settings of a stored trial, under which its environment is played as it was then. This runs its code."""
    settings = Settings.of(stored)
    is_old = "env.masks" not in stored
    return Settings.of(stored | _restoring_overrides(settings)) if is_old else settings


def require_same_rules(store: Store, structures: Iterable[Settings]) -> None:
    """Refuses to add runs to a folder of format 1 whose stored runs would come out otherwise today."""
    overrides = {key: value for settings in structures for key, value in _restoring_overrides(settings).items()}
    reasons = []
    if "env.masks" in overrides:
        reasons.append("ignored this environment's action masks")
    if "env.max_steps" in overrides and _longest_episode(store) >= _OLD_LIMIT:
        reasons.append(f"cut its episodes at {_OLD_LIMIT:,} steps")
    else:
        overrides.pop("env.max_steps", None)
    if reasons:
        words = " ".join(f"{key}={spell(value)}" for key, value in overrides.items())
        raise InputError(
            f"{store.name} was trained by reinforce 0.1.0, which {' and '.join(reasons)}, so new runs would solve "
            f"another problem. Continue it with that version, or start afresh under another name: {words} gives "
            "the old problem. `report` and `evaluate` still work."
        )


def _restoring_overrides(settings: Settings) -> Flat:
    task = inspect(settings.env)
    overrides: Flat = {}
    if task.mask_source not in (None, _OLD_MASK_SOURCE):
        overrides["env.masks"] = False
    if task.capped and task.max_steps > _OLD_LIMIT:
        overrides["env.max_steps"] = _OLD_LIMIT
    return overrides


def _longest_episode(store: Store) -> int:
    keys = store.keys()
    runs = [store.runs(key, "longest_episode") for key in keys]
    runs += [snapshot.state for snapshot in load_checkpoint(store.checkpoint).values()]
    return max((int(each["longest_episode"].max()) for each in runs if "longest_episode" in each), default=0)
