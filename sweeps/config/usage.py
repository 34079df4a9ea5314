"""Refuses a key that would change nothing, since that is a mistake."""

from reinforce.config.settings import OWN_TRAINER_KEYS, SETTINGS, Settings
from reinforce.errors import InputError
from sweeps.config.keys import SPACE, TUNING_GROUPS, argument_key
from sweeps.config.overlay import DELETED
from sweeps.config.request import Request


def require_use(request: Request, structures: list[Settings]) -> None:
    """A file may hold keys for algorithms that this command does not use, but none for the other kind of trainer."""
    is_own = structures[0].is_own_trainer
    if any(settings.is_own_trainer != is_own for settings in structures):
        raise InputError("One sweep cannot hold both your own trainer and the built-in algorithms.")
    used = {key for settings in structures for key in settings.flat}
    typed = {
        key: each.text for key, each in request.typed.items() if each.value is not DELETED and each.value is not None
    }
    in_file = {key: f"{key} (in {request.file})" for key, value in request.composer.file_values().items() if value}
    for name, shown in (in_file | typed).items():
        key = name.removeprefix(SPACE)
        holder = argument_key(key) or key
        if holder in used or not (holder in SETTINGS.keys or holder in TUNING_GROUPS):
            continue
        if holder in OWN_TRAINER_KEYS:
            needed = "script=..." if holder == "script_score" else "trainer=... or script=..."
            raise InputError(f"{shown} has no effect without {needed}")
        if is_own and holder != "experiment":
            raise InputError(f"{shown} is a key of the built-in algorithms. Your trainer gets it as params.{key}.")
        if name in typed and holder in SETTINGS.keys:
            raise InputError(f"{shown} has no effect with {_obstacle(holder, structures[0])}.")


def _obstacle(name: str, settings: Settings) -> str:
    key, flat = SETTINGS.keys[name], SETTINGS.defaults | settings.flat
    other = str(key.obstacle(flat))
    return f"{other}={flat[other]}. Remove it, or use {other}={' or '.join(key.only[other])}"
