"""How often a study claims that a method differs from itself, and how often its bootstrap intervals cover.

usage: python -m benchmarks.studies [STUDIES [FIRST_SEED]]
"""

import math
import shutil
import sys

import numpy as np
from scipy.stats import trim_mean
from threadpoolctl import threadpool_limits

from benchmarks.calibration import NOISES, hill, sweep_formula
from benchmarks.commands import empty_folder
from sweeps.analysis.aggregates import interquartile_mean, probability_of_improvement

SIZES = ("sweep.runs=40", "sweep.confirm_seeds=40", "sweep.explain_runs=0")
METHODS = ("clip_norm=1,2", "sweep.compare=clip_norm")  # the formulas read it only for a handicap
TWO = ("env=cartpole,pendulum", "sweep.reference_scores={cartpole:1,pendulum:1}")


def ridge(settings):
    """So narrow that a short search often misses it."""
    horizon = math.log(1 - settings["gamma"]) + 3
    return math.exp(-((math.log(settings["lr"] / 0.003) + 0.7 * horizon) ** 2) / 2 - horizon**2 / 6)


CASES = {
    "A hill, little noise": (hill, lambda mean, random: mean + random.normal(0, 0.02), METHODS),
    "A narrow ridge": (ridge, lambda mean, random: mean + random.normal(0, 0.1), METHODS),
    "A hill, all or nothing": (hill, NOISES["all or nothing"], METHODS),
    "A hill, on two environments": (hill, NOISES["normal"], (*METHODS, *TWO)),
}


def studies(formula, noise, words, seeds, handicap):
    """For each, whether the winners differed, and whether a difference was claimed."""

    def truth(settings, random):
        return noise(formula(settings) * (1 - handicap * (settings["clip_norm"] == 2)), random)

    for seed in seeds:
        study = sweep_formula(truth, *words, *SIZES, f"seed={seed}", noise=None)
        shutil.rmtree(study.store.folder)
        claims = study.verdict.study.gaps[0].difference.excludes_zero
        yield claims or bool(study.verdict.cross_checks), claims


def coverage(seeds, repeats=300):
    """Of three environments with skewed scores."""
    random, shifts = np.random.default_rng(seeds), np.array([[0], [0.2], [0.5]])

    def draw(count, gain=0.0):
        return shifts + gain + random.gamma(2, 0.2, (3, count))

    true_iqm, true_chance = trim_mean(draw(10**6), 0.25, axis=None), np.mean(draw(10**6, 0.1) > draw(10**6))
    found = [
        (interquartile_mean(draw(seeds)), probability_of_improvement(draw(seeds, 0.1), draw(seeds)))
        for _ in range(repeats)
    ]
    return [
        np.mean([bool(each.interval) and each.interval[0] <= truth <= each.interval[1] for each in column])
        for column, truth in zip(zip(*found, strict=True), (true_iqm, true_chance), strict=True)
    ]


def main(count=100, first_seed=1000):
    print(f"| Formula | The winners differ | A difference is claimed | With a handicap of 30%, of {count // 5} |")
    print("| --- " * 4 + "|")
    seeds = range(first_seed, first_seed + count)
    for name, case in CASES.items():
        differ, claims = np.sum(list(studies(*case, seeds, handicap=0)), axis=0)
        _, found = np.sum(list(studies(*case, seeds[: count // 5], handicap=0.3)), axis=0)
        print(f"| {name} | {differ} | {claims} | {found} |", flush=True)
    for seeds in (3, 10, 40):
        print(
            "{} seeds: the IQM is covered {:.0%} of the time, and the improvement {:.0%}".format(
                seeds, *coverage(seeds)
            )
        )


if __name__ == "__main__":
    with empty_folder(), threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
