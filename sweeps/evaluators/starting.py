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
    """Refuses a policy that does not fit. Returns the verdict's line on what the runs start from."""
    run, critic_fits = origin.run, []
    for settings, trainer in trainers:
        if misfit := _other_space(origin, trainer) or start.misfit(settings, trainer.policy):
            raise InputError(f"init={run.name} does not fit: {misfit}")
        if (fits := start.has_critic_for(trainer.algorithm)) is not None:
            critic_fits.append(fits)
    parts = []
    if any(critic_fits):
        parts.append("critic" if all(critic_fits) else "critic where that fits")
    if start.normalises:
        parts.append("normalisation")
    text = f"the best policy of {run.name} (seed {run.seed}, which scored {run.score:.4g} on {start.settings.env.id})"
    text += f", with its {' and '.join(parts)}." if parts else "."
    if critic_fits and not any(critic_fits):
        text += " The critic is new, since it holds none of this shape."
    return "Started from", text


def _other_space(origin: Origin, trainer: Trainer) -> str | None:
    """Inputs or outputs of one size can mean other things."""
    for part, now in spaces_of(trainer.task).items():
        then = origin.run.shapes.get(part)
        if then and _without_bounds(now) not in map(_without_bounds, then.split(" or ")):
            return f"its {part} is {then}, and that of {trainer.task.settings.id} is {now}."
    return None


def _without_bounds(space: str) -> str:
    """Those of a Box may change, since a policy acts between -1 and 1."""
    return re.sub(r"(Box\(\[[^]]*\]), from [^)]*", r"\1", space)
