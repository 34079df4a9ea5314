"""Plays a trial's final policies on held-out episodes, and the user's rule on the same ones."""

import logging
from collections.abc import Callable

import numpy as np

from reinforce.config.settings import Settings
from reinforce.envs.inspection import inspect
from reinforce.errors import InputError, ReinforceError
from reinforce.export.shapes import require_same_spaces
from reinforce.training.rules import rule_scores
from sweeps.config.overlay import overlay
from sweeps.evaluators.interface import Played, Reference
from sweeps.evaluators.scoring import scored_info
from sweeps.store.folder import Store
from sweeps.store.trial import Trial
from sweeps.store.verdict import RETURN_OBJECTIVES, Objective

log = logging.getLogger(__name__)


def held_out(settings: Settings) -> Settings:
    """With `env.test_kwargs` laid over `env.kwargs`."""
    flat = settings.flat
    return Settings.of(overlay(flat, {"env.kwargs": flat["env.test_kwargs"]}) | {"env.test_kwargs": {}})


def check_tryouts(structures: list[Settings]) -> None:
    """Before anything trains, since a mistake would otherwise show only at the end."""
    for settings in {(repr(each.env), each.reference): each for each in structures}.values():
        try:
            task = inspect(held_out(settings).env) if settings.env.test_kwargs else inspect(settings.env)
            require_same_spaces(inspect(settings.env), task)
        except ReinforceError as error:
            raise InputError(f"env.test_kwargs: {error}") from None
        if settings.reference:
            rule_scores(settings.reference, task, seed=0, episodes=1)


def try_out(
    store: Store, trial: Trial, objective: Objective, episodes: int, reference: Callable[[Settings], Reference | None]
) -> Played | None:
    """A policy that is lost or cannot play gets the worst of the others' scores and the random policy's."""
    trained = Settings.of(trial.settings)
    if not (trained.env.test_kwargs or trained.reference):
        return None
    settings, info = held_out(trained) if trained.env.test_kwargs else trained, scored_info(objective.name)
    sign, task = objective.sign if info else 1, inspect(settings.env)
    policies = np.full((len(trial.seeds), episodes), np.nan)
    for row, (seed, is_lost) in enumerate(zip(trial.seeds, trial.lost, strict=True)):
        try:
            if not is_lost:
                saved = store.policy(trial.key, seed).on(settings.env)
                # A compiled twin draws other episodes than the environment that the rule plays.
                policies[row] = saved.returns(
                    episodes, greedy=objective.plays_greedily, twins=not trained.reference, info=info
                )
        except ReinforceError as error:
            log.warning("The policy of seed %s could not be tried out: %s", seed, str(error).strip().splitlines()[-1])
    lost = np.isnan(policies).all(axis=1)
    if lost.all():
        raise ReinforceError(f"No policy finished an episode{f' that gave info.{info}' if info else ''}.")
    if lost.any():
        random = reference(settings) if info or objective.name in RETURN_OBJECTIVES else None
        known = [*np.nanmean(policies[~lost], axis=1), *([random.random_score] if random else [])]
        policies[lost] = min(known, key=lambda score: sign * score)
    rule = None
    if trained.reference:
        rule = np.array([rule_scores(trained.reference, task, seed, episodes, info) for seed in trial.seeds])
        if np.isnan(rule).all(axis=1).any():
            raise ReinforceError(f"The rule's episodes gave no info.{info}.")
    of = objective.name if info else "return"
    return Played(
        of, sign, bool(trained.env.test_kwargs), _filled(policies), lost, None if rule is None else _filled(rule)
    )


def _filled(scores: np.ndarray) -> np.ndarray:
    """An episode that gave no number in `info` counts as the mean of its row."""
    return np.where(np.isnan(scores), np.nanmean(scores, axis=1, keepdims=True), scores)
