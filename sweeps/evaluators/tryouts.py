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
    """Tries `env.test_kwargs` and the rule before anything trains, or a mistake would show only at the end."""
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
    """None unless the trial has held-out episodes or a rule to beat. `reference` gives the random policy's scores."""
    trained = Settings.of(trial.settings)
    is_held_out, rule = bool(trained.env.test_kwargs), trained.reference
    if not (is_held_out or rule):
        return None
    settings = held_out(trained) if is_held_out else trained
    info = scored_info(objective.name)
    of, sign = (objective.name, objective.sign) if info else ("return", 1)

    policies = _policy_scores(store, trial, settings, objective, episodes)
    lost = np.isnan(policies).all(axis=1)
    if lost.all():
        raise ReinforceError(f"No policy finished an episode{f' that gave info.{info}' if info else ''}.")
    if lost.any():  # those get the worst of the others' scores and the random policy's
        known = list(np.nanmean(policies[~lost], axis=1))
        if (info or objective.name in RETURN_OBJECTIVES) and (random := reference(settings)):
            known.append(random.random_score)
        policies[lost] = min(known, key=lambda score: sign * score)
    if not rule:
        return Played(of, sign, is_held_out, _filled(policies), lost, rule=None)

    task = inspect(settings.env)
    by_rule = np.array([rule_scores(rule, task, seed, episodes, info) for seed in trial.seeds])
    if np.isnan(by_rule).all(axis=1).any():
        raise ReinforceError(f"The rule's episodes gave no info.{info}.")
    return Played(of, sign, is_held_out, _filled(policies), lost, _filled(by_rule))


def _policy_scores(store: Store, trial: Trial, settings: Settings, objective: Objective, episodes: int) -> np.ndarray:
    """[seeds, episodes] in the environment of `settings`. A policy that is lost or cannot play has a row of NaN."""
    scores, info = np.full((len(trial.seeds), episodes), np.nan), scored_info(objective.name)
    twins = not settings.reference  # a compiled twin draws other episodes than the environment that the rule plays
    for row, (seed, is_lost) in enumerate(zip(trial.seeds, trial.lost, strict=True)):
        if is_lost:
            continue
        try:
            saved = store.policy(trial.key, seed).on(settings.env)
            scores[row] = saved.returns(episodes, greedy=objective.plays_greedily, twins=twins, info=info)
        except ReinforceError as error:
            log.warning("The policy of seed %s could not be tried out: %s", seed, str(error).strip().splitlines()[-1])
    return scores


def _filled(scores: np.ndarray) -> np.ndarray:
    """An episode that gave no number in `info` counts as the mean of its row."""
    return np.where(np.isnan(scores), np.nanmean(scores, axis=1, keepdims=True), scores)
