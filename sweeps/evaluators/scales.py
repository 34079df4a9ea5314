"""Finds the score that counts as 1 on each of several environments."""

import math
from collections.abc import Iterable, Sequence

from reinforce.errors import InputError
from sweeps.config.plan import Plan
from sweeps.evaluators.interface import Evaluator, Reference
from sweeps.store.study import Scale
from sweeps.store.trial import Trial

# A smaller gain over the random policy may be noise, which dividing by it would magnify.
_LEAST_GAIN = 0.25  # standard deviations of the random policy's episodes


def known_scales(plan: Plan, evaluator: Evaluator) -> dict[str, Scale]:
    """The scales that need no training: where the user gives a reference, or the environment has a bar."""
    scales = {}
    for env in plan.environments:
        reference, given = _reference(plan, evaluator, env), plan.options.sweep.reference_scores.get(env)
        if scale := stated_scale(env, reference.random_score, given, reference.solved_above, evaluator.objective.sign):
            scales[env] = scale
    return scales


def all_scales(plan: Plan, evaluator: Evaluator, first_waves: Sequence[Trial]) -> dict[str, Scale]:
    """In the order of the environments. `first_waves` are every method's first trials, each on one environment."""
    known, scales = known_scales(plan, evaluator), {}
    for env in plan.environments:
        scores = [trial.score for trial in first_waves if trial.params["env"] == env and trial.score is not None]
        scales[env] = known.get(env) or first_wave_scale(plan, evaluator, env, scores)
    return scales


def stated_scale(env: str, random: float, given: float | None, bar: float | None, sign: int) -> Scale | None:
    if given is not None and sign * given <= sign * random:
        raise InputError(
            f"sweep.reference_scores.{env}={given:g} must be better than the random policy's score, {random:.6g}."
        )
    if given is not None:
        return Scale(random, given, "given")
    return Scale(random, bar, "bar") if bar is not None and sign * bar > sign * random else None


def first_wave_scale(plan: Plan, evaluator: Evaluator, env: str, scores: Iterable[float]) -> Scale:
    """`scores` are those of the settings of every method's first wave."""
    reference, sign = _reference(plan, evaluator, env), evaluator.objective.sign
    random = reference.random_score
    noise, rounding = _LEAST_GAIN * float(reference.random_scores.std()), 1e-9 * abs(random)
    gain = max((sign * (score - random) for score in scores), default=0.0)
    has_learned = gain > max(noise, rounding)
    if has_learned:
        unit = gain
    elif noise > rounding:
        unit = noise
    else:
        unit = abs(random) or 1.0
    digits = 3 - math.floor(math.log10(unit))  # so that a command can state it
    return Scale(random, round(random + sign * unit, digits), "first wave" if has_learned else "arbitrary")


def _reference(plan: Plan, evaluator: Evaluator, env: str) -> Reference:
    reference = evaluator.reference(plan.settings_on(env))
    if reference is None:
        raise InputError(f"env={env} gave the random policy no score, from which its scores would be normalised.")
    return reference
