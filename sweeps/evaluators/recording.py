"""Stores an outcome as a trial."""

import math
import time
from collections.abc import Sequence
from typing import Literal

import numpy as np

from reinforce.config.schema import Flat
from sweeps.config.plan import Plan
from sweeps.evaluators.interface import Evaluator, Outcome
from sweeps.store.folder import Store
from sweeps.store.trial import Failure, Trial
from sweeps.store.wave import EARLY, LATE, MIDWAY


def record(plan: Plan, store: Store, evaluator: Evaluator, outcome: Outcome) -> Trial:
    proposal, scores = outcome.proposal, _scores(evaluator, outcome)
    finished = np.array([seed not in outcome.failures for seed in proposal.seeds])
    trial = Trial(
        proposal.stage,
        proposal.number,
        proposal.params,
        _shared_settings(outcome.parts) if outcome.parts else proposal.settings.flat,
        command=plan.command(proposal.settings, proposal.params, proposal.seeds),
        state=_state(outcome),
        seeds=list(proposal.seeds),
        scores=[] if scores is None else scores.tolist(),
        mean_return=None if scores is None else _finite_or_none(outcome.mean_returns[finished].mean()),
        midway_return=_finite_or_none(outcome.returns[MIDWAY].mean()),
        steps=outcome.steps,
        seconds=outcome.seconds,
        started=outcome.started,
        finished=time.time(),
        failures=[
            Failure(seed, message, plan.command(proposal.settings, proposal.params, range(seed, seed + 1)))
            for seed, message in outcome.failures.items()
        ],
        points=outcome.points,
        share=outcome.share,
        diverged=[seed for seed, has in zip(proposal.seeds, outcome.diverged, strict=True) if has],
        early_returns=list(map(_finite_or_none, outcome.returns[EARLY])),
        late_returns=list(map(_finite_or_none, outcome.returns[LATE])),
        parts=len(outcome.parts),
        part=proposal.part,
    )
    arrays = outcome.arrays | {
        "diverged": outcome.diverged,
        "failed": ~finished,
        "score.mean": outcome.mean_returns,
        "score.midway": outcome.returns[MIDWAY],
    }
    if scores is not None:
        arrays["score"] = scores
    store.save_trial(trial, arrays)
    return trial


def _scores(evaluator: Evaluator, outcome: Outcome) -> np.ndarray | None:
    """A run with no score gets the worst of its trial's and the random policy's, so that failing never helps."""
    scores, sign = outcome.scores, evaluator.objective.sign
    if scores is None or np.isfinite(scores).all():
        return scores
    known = scores[np.isfinite(scores)].tolist()
    if not known:
        return None
    if reference := evaluator.reference(outcome.proposal.settings):
        known.append(reference.random_score)
    return np.where(np.isfinite(scores), scores, min(known, key=lambda score: sign * score))


def _shared_settings(parts: Sequence[Trial]) -> Flat:
    """The list of the environments, and the settings that are the same on all of them."""
    first = {key: value for key, value in parts[0].settings.items() if key != "env.id"}
    shared = {key: value for key, value in first.items() if all(part.settings.get(key) == value for part in parts)}
    return {"env": [part.params["env"] for part in parts]} | shared


def _state(outcome: Outcome) -> Literal["complete", "pruned", "diverged", "failed"]:
    if outcome.scores is None:
        return "pruned"
    if outcome.failures:
        return "failed"
    return "diverged" if outcome.diverged.any() else "complete"


def _finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
