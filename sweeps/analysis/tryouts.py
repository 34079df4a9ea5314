"""A winner's held-out score, and its lead over the user's rule."""

import dataclasses
import logging

import numpy as np

from reinforce.errors import ReinforceError
from sweeps.analysis.intervals import estimate_of_episodes
from sweeps.evaluators.interface import Played
from sweeps.search.ledger import Ledger
from sweeps.store.study import Scale
from sweeps.store.verdict import RETURN_OBJECTIVES, Tryout, Winner

log = logging.getLogger(__name__)


def with_tryouts(ledger: Ledger, best: Winner) -> Winner:
    """Of the policies that gave its score."""
    if best.score is None:
        return best
    trial, greedy = ledger.store.trial(best.key), ledger.evaluator.objective.plays_greedily
    played, problems = {}, []
    for part in ledger.store.parts(trial):
        try:
            if found := ledger.evaluator.try_out(ledger.store, part):
                played[part.params.get("env", "")] = found
        except ReinforceError as error:  # the sweep's result stands without it
            log.warning("%s", error)
            lines = str(error).strip().splitlines()
            problems.append(" ".join(dict.fromkeys([lines[0], lines[-1]])))  # without the traceback between them
    best = dataclasses.replace(best, why_no_tryout=next(iter(problems), None))
    if not trial.parts:
        return dataclasses.replace(best, tryout=next((tryout_of(each, greedy) for each in played.values()), None))
    overall = _normalized_mean(played, dict(ledger.evaluator.scales), ledger.evaluator.objective.name)
    tryouts = {env: tryout_of(each, greedy) for env, each in played.items()}
    return dataclasses.replace(best, tryout=tryout_of(overall, greedy) if overall else None, tryouts=tryouts)


def tryout_of(played: Played, greedy: bool) -> Tryout:
    rule = played.rule
    return Tryout(
        played.of,
        played.sign,
        played.is_held_out,
        greedy,
        policies=len(played.policies),
        episodes=played.policies.shape[1],
        lost=int(played.lost.sum()),
        score=estimate_of_episodes(played.policies),
        rule_score=None if rule is None else float(rule.mean()),
        versus_rule=None if rule is None else estimate_of_episodes(played.policies - rule),
    )


def _normalized_mean(played: dict[str, Played], scales: dict[str, Scale], objective: str) -> Played | None:
    """None unless all environments were played alike, and scored by what their scales measure."""
    kinds = {(each.is_held_out, each.rule is None) for each in played.values()}
    if played.keys() != scales.keys() or len(kinds) > 1:
        return None
    first = next(iter(played.values()))
    if first.of != objective and objective not in RETURN_OBJECTIVES:
        return None
    policies = np.mean([scales[env].normalize(each.policies) for env, each in played.items()], axis=0)
    rules = [scales[env].normalize(each.rule) for env, each in played.items() if each.rule is not None]
    lost = np.any([each.lost for each in played.values()], axis=0)
    return Played(first.of, 1, first.is_held_out, policies, np.asarray(lost), np.mean(rules, axis=0) if rules else None)
