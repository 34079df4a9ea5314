"""Turns proposals into stored trials. A trial that is already stored is read back, which is all that resuming needs."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from reinforce.config.schema import Flat
from sweeps.config.plan import Plan
from sweeps.evaluators.interface import Evaluator, Outcome, Proposal, Pruner
from sweeps.execution.progress import Progress
from sweeps.store.folder import Store
from sweeps.store.trial import Failure, Trial, trial_key


class Ledger:
    def __init__(self, plan: Plan, store: Store, evaluator: Evaluator, progress: Progress) -> None:
        self.plan, self.store, self.evaluator, self.progress = plan, store, evaluator, progress
        self._proposed = store.proposals()

    def proposed(self, numbers: Sequence[int], propose: Callable[[], list[Flat]]) -> list[Flat]:
        """The params of these search trials, stored before they train. Stored ones hold, whatever `propose` says."""
        keys = [trial_key("search", number) for number in numbers]
        unknown = [key for key in keys if key not in self._proposed]
        if unknown:
            fresh = dict(zip(keys, propose(), strict=True))
            new = {key: self.store.trial(key).params if self.store.has(key) else fresh[key] for key in unknown}
            self.store.save_proposals(new)
            self._proposed |= new
        return [self._proposed[key] for key in keys]

    def trials(self, proposals: Sequence[Proposal], pruner: Pruner | None = None) -> list[Trial]:
        """In the order of the proposals."""
        trials = {p.key: self.store.trial(p.key) for p in proposals if self.store.has(p.key)}
        self.progress.skip(sum(len(trial.seeds) for trial in trials.values()))
        missing = [proposal for proposal in proposals if proposal.key not in trials]
        for outcome in self.evaluator.evaluate(missing, pruner):
            trials[outcome.proposal.key] = self._save(outcome)
        return [trials[proposal.key] for proposal in proposals]

    def _save(self, outcome: Outcome) -> Trial:
        proposal, scores = outcome.proposal, self._scores(outcome)
        finished = np.array([seed not in outcome.failures for seed in proposal.seeds])
        trial = Trial(
            proposal.stage,
            proposal.number,
            proposal.params,
            proposal.settings.flat,
            command=self.plan.command(proposal.settings, proposal.params, proposal.seeds),
            state=_state(outcome),
            seeds=list(proposal.seeds),
            scores=[] if scores is None else scores.tolist(),
            mean_return=None if scores is None else _finite_or_none(outcome.mean_returns[finished].mean()),
            midway_return=_finite_or_none(outcome.midway_returns.mean()),
            steps=outcome.steps,
            seconds=outcome.seconds,
            started=outcome.started,
            finished=time.time(),
            failures=[
                Failure(seed, message, self.plan.command(proposal.settings, proposal.params, range(seed, seed + 1)))
                for seed, message in outcome.failures.items()
            ],
            points=outcome.points,
        )
        arrays = outcome.arrays | {
            "diverged": outcome.diverged,
            "failed": ~finished,
            "score.mean": outcome.mean_returns,
            "score.midway": outcome.midway_returns,
        }
        if scores is not None:
            arrays["score"] = scores
        self.store.save_trial(trial, arrays)
        return trial

    def _scores(self, outcome: Outcome) -> np.ndarray | None:
        """A run with no score gets the worst of its trial's and the random policy's, so that failing never helps."""
        scores, sign = outcome.scores, self.evaluator.objective.sign
        if scores is None or np.isfinite(scores).all():
            return scores
        known = scores[np.isfinite(scores)].tolist()
        if not known:
            return None
        if reference := self.evaluator.reference(outcome.proposal.settings):
            known.append(reference.random_score)
        return np.where(np.isfinite(scores), scores, min(known, key=lambda score: sign * score))


def _state(outcome: Outcome) -> Literal["complete", "pruned", "diverged", "failed"]:
    if outcome.scores is None:
        return "pruned"
    if outcome.failures:
        return "failed"
    return "diverged" if outcome.diverged.any() else "complete"


def _finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
