"""Trials, findings and small sweeps whose every score is written out, so that each decision can be worked by hand."""

import functools
import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from sweeps.config.builder import make_plan
from sweeps.driver.judging import judge
from sweeps.evaluators.interface import Evaluator, Outcome, Reference
from sweeps.evaluators.suite import SuiteEvaluator
from sweeps.execution.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.store.estimate import Estimate
from sweeps.store.folder import Store
from sweeps.store.trial import Trial
from sweeps.store.verdict import Ablation, Findings, Objective, ProfilePoint, Winner
from sweeps.store.wave import SPANS

FAILS = math.nan
both_directions = pytest.mark.parametrize("sign", [1, -1], ids=["maximise", "minimise"])
_numbers = itertools.count()


class Diverges(float):
    """The score of a run that diverged."""


class Script(Evaluator):
    """A run scores `script(stage, settings, index)`, where the index counts the seeds of its trial.

    `random` is the random policy's score, give or take 1. With `sign=-1`, all scores are negated and minimised.
    """

    def __init__(self, script, sign=1, random=None, bar=None, seconds=0, **traits):
        self.objective = Objective("final", "the script", sign)
        self._script, self._random, self._bar, self._seconds = script, random, bar, seconds
        self.trained = []
        vars(self).update(traits)

    def reference(self, settings):
        if self._random is None:
            return None
        return Reference(self.objective.sign * (self._random + np.array([-1.0, 1.0] * 50)), self._bar)

    def evaluate(self, proposals, pruner=None):
        for proposal in proposals:
            self.trained.append(proposal)
            runs = [self._script(proposal.stage, proposal.settings.flat, i) for i in range(len(proposal.seeds))]
            scores = self.objective.sign * np.array(runs, float)
            yield Outcome(
                proposal,
                scores,
                np.array([isinstance(run, Diverges) for run in runs]),
                np.nan_to_num(runs),
                {span: scores * span.end / 100 for span in SPANS},
                steps=1,
                seconds=self._seconds * len(runs),
                started=0,
                arrays={"seed": np.array(proposal.seeds), f"measure.{self.objective.name}": scores},
                failures={seed: "It broke." for seed, run in zip(proposal.seeds, runs, strict=True) if math.isnan(run)},
            )


@functools.cache
def plan_of(*words, kind="sweep"):
    return make_plan(kind, words)


def ledger_of(plan, evaluator, store=None, recovered=None):
    store = store or Store(f"script-{next(_numbers)}")
    return Ledger(plan, store, evaluator, Progress(plan.total_runs(), shown=False), recovered or {})


def run_script(script, *words, kind="sweep", store=None, **options):
    """The `verdict`, its `lines` by heading, the `store`, and the proposals that were `trained`."""
    plan, store = plan_of(*words, kind=kind), store or Store(f"script-{next(_numbers)}")
    scripted = Script(script, **options)
    evaluator = SuiteEvaluator(plan, scripted) if plan.suite else scripted
    progress = Progress(plan.total_runs(), shown=False)
    with evaluator.checkpointing(store, progress):
        verdict = judge(plan, store, evaluator, progress)
    return SimpleNamespace(verdict=verdict, lines=dict(verdict.lines), store=store, trained=scripted.trained)


def wobble(index):
    """1 and -1 in turn: noise that has no skew, and leaves the mean of an even number of seeds alone."""
    return (-1) ** index


def trial(number, scores, params=None, stage="search", **fields):
    known = {"state": "complete", "seeds": list(range(len(scores))), "mean_return": 0, "midway_return": None}
    known |= dict.fromkeys(("steps", "seconds", "started", "finished"), 0)
    return Trial(stage, number, params or {"x": number / 100}, {}, "", scores=list(scores), **known | fields)


def around(mean, half_width=1):
    return Estimate(mean, [mean - half_width, mean + half_width])


def winner(**fields):
    known = {"trial": 7, "key": "confirm-00007", "params": {"gamma": 0.9}, "settings": {}, "command": "train it"}
    known |= {"score": 100.0, "interval": [90.0, 110.0], "seeds": 10, "learned": True, "solved": None}
    return Winner(**known | fields)


def findings(best=None, effects=(), bounds=(), **fields):
    return Findings(best or winner(), 1, dict(effects), None, dict(bounds), **fields)


def _measured(params, gap, failed, is_vague):
    return params, 100 + gap.mean, around(100 + gap.mean, 10).interval, 6, failed, gap, "train that", is_vague


def ablation(key, value, gap, failed=0, is_vague=False):
    return Ablation(*_measured({key: value}, gap, failed, is_vague), key, value)


def profile_point(gamma, gap, is_vague=False):
    return ProfilePoint(*_measured({"gamma": gamma}, gap, 0, is_vague), gamma)
