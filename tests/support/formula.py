"""Sweeps of a formula with known noise, which take milliseconds and have known answers."""

import itertools
import json
import math
import zlib
from types import SimpleNamespace

import numpy as np

from sweeps.config.builder import make_plan
from sweeps.driver.judging import judge
from sweeps.evaluators.interface import Evaluator, Outcome, Reference
from sweeps.evaluators.suite import SuiteEvaluator
from sweeps.execution.progress import Progress
from sweeps.store.folder import Store
from sweeps.store.verdict import Objective
from sweeps.store.wave import SPANS

_numbers = itertools.count()


class Formula(Evaluator):
    """A run scores `truth(settings)` plus Gaussian noise, or `truth(settings, random)` if the noise is None.

    `rise(settings, share)` is the part of its score that a run has after that share of its budget. `units` multiply
    all scores of an environment, by its id.
    """

    def __init__(self, truth, noise, sign, rise, units):
        self.objective = Objective("final", "the formula", sign)
        self._truth, self._noise, self._rise = truth, noise, rise
        self._units = units

    def reference(self, settings):
        """On several environments, the random policy scores 0 give or take 1."""
        if self._units is None:
            return None
        return Reference(self._unit(settings.flat) * np.array([-1.0, 1.0] * 50), None)

    def _unit(self, settings):
        return (self._units or {}).get(settings.get("env.id"), 1)

    def evaluate(self, proposals, pruner=None):
        for proposal in proposals:
            settings = proposal.settings.flat
            scores = self.objective.sign * np.array([self._score(settings, seed) for seed in proposal.seeds])
            scores *= self._unit(settings)
            returns = {span: scores * self._rise(settings, span.end / 100) for span in SPANS}
            is_at_risk = pruner is not None and proposal.number not in pruner.spared
            pruned = is_at_risk and pruner.is_behind(returns[pruner.span].mean())
            diverged, share = np.zeros(len(scores), bool), pruner.span.end / 100 if pruned else 1.0
            yield Outcome(proposal, None if pruned else scores, diverged, scores / 2, returns, 1, 0, 0, share=share)

    def _score(self, settings, seed):
        """The same seed gives unrelated noise at another setting."""
        random = np.random.default_rng([seed, zlib.crc32(json.dumps(settings).encode())])
        if self._noise is None:
            return float(self._truth(settings, random))
        return self._truth(settings) + random.normal(0, self._noise)


def peak(settings):
    """100 at lr = 0.003, and 10 less at a third or three times that. No other key has an effect."""
    return 100 - 10 * math.log(settings["lr"] / 0.003, 3) ** 2


def sweep_formula(truth, *overrides, noise=3.0, sign=1, rise=lambda _, share: share, store=None, units=None):
    """The `verdict`, and the trials of the `search`. With `sign=-1`, the formula is negated and minimised."""
    plan, store = make_plan("sweep", overrides), store or Store(f"formula-{next(_numbers)}")
    evaluator = Formula(truth, noise, sign, rise, (units or {}) if plan.environments else None)
    evaluator = SuiteEvaluator(plan, evaluator) if plan.suite else evaluator
    progress = Progress(plan.total_runs(), shown=False)
    with evaluator.checkpointing(store, progress):
        verdict = judge(plan, store, evaluator, progress)
    return SimpleNamespace(verdict=verdict, search=store.trials("search"), store=store)
