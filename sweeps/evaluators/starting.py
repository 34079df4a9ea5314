"""Checks that the policy of `init=NAME` fits what is to be trained, and says what is taken from it."""

import re
from collections.abc import Iterable

from reinforce.config.settings import Settings
from reinforce.errors import InputError
from reinforce.export.shapes import spaces_of
from reinforce.training.trainer import Trainer
from reinforce.training.warm_start import WarmStart
from sweeps.store.origin import Origin


def checked_start(origin: Origin, start: WarmStart, trainers: Iterable[tuple[Settings, Trainer]]) -> tuple[str, str]:
    """The verdict's line."""
    run, critics = origin.run, set()
    for settings, trainer in trainers:
        if misfit := _other_actions(origin, trainer) or start.misfit(settings, trainer.policy):
            raise InputError(f"init={run.name} does not fit: {misfit}")
        critics.add(start.has_critic_for(trainer.algorithm))
    critic = "critic where that fits" if False in critics else "critic"
    parts = [
        *([critic] if True in critics else []),
        *(["normalisation"] if start.normalises else []),
    ]
    text = f"the best policy of {run.name} (seed {run.seed}, which scored {run.score:.4g} on {start.settings.env.id})"
    text += f", with its {' and '.join(parts)}." if parts else "."
    if False in critics and True not in critics:
        text += " The critic is new, since it holds none of this shape."
    return "Started from", text


def _other_actions(origin: Origin, trainer: Trainer) -> str | None:
    """Outputs of one size can mean other actions. Bounds may change, since a policy acts between -1 and 1."""
    then, now = origin.run.action_space, spaces_of(trainer.task)["action space"]
    if then is None or _without_bounds(now) in map(_without_bounds, then.split(" or ")):
        return None
    return f"its action space is {then}, and that of {trainer.task.settings.id} is {now}."


def _without_bounds(space: str) -> str:
    return re.sub(r", from [^)]*", "", space)
