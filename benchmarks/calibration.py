"""Whether each kind of claim in a verdict holds as often as it says, on formulas and on real training.

usage: python -m benchmarks.calibration intervals|formulas|textbook|five_keys [SWEEPS [FIRST_SEED]]
"""

import functools
import json
import math
import sys
from collections import defaultdict

import numpy as np

import sweeps
from benchmarks.commands import ROOT, empty_folder
from benchmarks.truth import Truth
from sweeps.analysis.intervals import estimate_of_runs
from sweeps.config.builder import make_plan

sys.path.insert(0, str(ROOT / "tests/support"))
from formula import sweep_formula

# Each gives a sample, and has the mean 1.
DISTRIBUTIONS = {
    "normal": lambda random, size: random.normal(1, 1, size),
    "log-normal": lambda random, size: random.lognormal(-0.5, 1, size),
    "3% succeed": lambda random, size: (random.random(size) < 0.03) / 0.03,
    "30% succeed": lambda random, size: (random.random(size) < 0.3) / 0.3,
    "12% score, exponentially": lambda random, size: (random.random(size) < 0.12) * random.exponential(1 / 0.12, size),
}
FIVE_KEYS = ["baseline=none,mean,value", "entropy=interval(0,0.05)", "policy.hidden=[16],[64],[128]"]
THREE_KEYS = ["entropy=interval(0,1)", "sweep.runs=100"]


def hill(settings):
    """From 0.05 to 0.75. The best rate falls as gamma rises, and entropy has no effect."""
    horizon = -math.log(1 - settings["gamma"]) / math.log(100)
    off = math.log10(settings["lr"]) + 1.5 + 1.5 * horizon
    return 0.05 + 0.7 * math.exp(-(off**2) - 3 * (horizon - 0.75) ** 2)


def flat(settings):
    return 0.3


NOISES = {
    "normal": lambda mean, random: mean + random.normal(0, 0.2),
    "skewed": lambda mean, random: mean * random.exponential(),
    "all or nothing": lambda mean, random: random.random() < mean,
}


class Tally:
    def __init__(self):
        self._outcomes = defaultdict(list)

    def count(self, claim, outcome):
        self._outcomes[claim].append(outcome)

    def covers(self, claim, interval, truth):
        self.count(f"{claim}: has an interval", interval is not None)
        if interval is not None:
            self.count(f"{claim}: it covers", interval[0] <= truth <= interval[1])

    def judge(self, verdict, truth):
        """`truth(params)` is a setting's true score."""
        findings, best = verdict.leader, truth(verdict.best.params)
        self.covers("Winner", verdict.best.interval, best)
        for point in findings.gamma_profile:
            self.covers("Gamma", point.score_interval, truth(point.params))
        gaps = [(each.gap, truth(each.params) - best) for each in findings.measured]
        self.count("All differences: covered together", all(g.interval[0] <= d <= g.interval[1] for g, d in gaps))
        self.count("Any false claim", any(gap.excludes_zero and gap.mean * true <= 0 for gap, true in gaps))

    def note_findings(self, verdict):
        for key, effect in verdict.leader.effects.items():
            self.count(f"{key} is found to matter", effect.mattered)

    def show(self, title):
        print(title)
        for claim, outcomes in self._outcomes.items():
            print(f"  {claim}: {sum(outcomes):.4g} of {len(outcomes)}, or {np.mean(outcomes):.3g} each", flush=True)


def intervals(seeds):
    for name, draw in DISTRIBUTIONS.items():
        tally = Tally()
        for size in (5, 10, 40):
            for seed in seeds:
                scores = draw(np.random.default_rng([seed, size]), size)
                tally.covers(f"{size} seeds", estimate_of_runs(scores, [False] * size).interval, 1)
        tally.show(name)


def formulas(seeds):
    for mean in (hill, flat):
        for name, noisy in NOISES.items():
            tally = Tally()
            for seed in seeds:
                with empty_folder():
                    outcome = functools.partial(_noisy_score, mean, noisy)
                    verdict = sweep_formula(outcome, *THREE_KEYS, f"seed={seed}", noise=None).verdict
                tally.judge(verdict, mean)
                tally.note_findings(verdict)
            tally.show(f"{mean.__name__}, with {name} noise")


def _noisy_score(mean, noisy, settings, random):
    return noisy(mean(settings), random)


def real(overrides, seeds, truth_seeds, judged=5):
    """The truth is a mean over other seeds, whose own error counts against the intervals.

    It is dear, so only the first `judged` sweeps get it. All of them count for what is found.
    """
    arm = make_plan("sweep", overrides).arms[0]
    truth, tally = Truth(arm), Tally()

    @functools.cache
    def true_score(spelled):
        return truth.scores(json.loads(spelled), truth_seeds).mean()

    def score(params):
        return true_score(json.dumps(params))

    @functools.cache
    def at_the_best_rate(gamma):
        rates = [{"gamma": gamma, "lr": rate} for rate in np.geomspace(1e-3, 1e-2, 8).tolist()]
        return score(truth.best_of(rates, truth_seeds // 4))

    for seed in seeds:
        with empty_folder():
            verdict = sweeps.sweep(*overrides, seed=seed, track=False, report=False, progress=False, workers=1).verdict
        tally.note_findings(verdict)
        if seed in seeds[:judged]:
            tally.judge(verdict, score)
        for point in verdict.leader.gamma_profile if len(arm.space) == 2 else ():
            if point.params != verdict.best.params:
                tally.count("Points behind the best rate", at_the_best_rate(point.gamma) - score(point.params))
    tally.show(" ".join(overrides))


if __name__ == "__main__":
    count, first = (*map(int, sys.argv[2:]), 0)[:2] if sys.argv[2:] else (20, 0)
    parts = {
        "intervals": intervals,
        "formulas": formulas,
        "textbook": functools.partial(real, ["experiment=textbook"], truth_seeds=160),
        "five_keys": functools.partial(real, ["experiment=textbook", *FIVE_KEYS], truth_seeds=100),
    }
    parts[sys.argv[1]](range(first, first + count))
