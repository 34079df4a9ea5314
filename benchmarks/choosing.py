"""How good the winners of sweeps are on real training: the default search beside TPE, scored on the same new seeds.

usage: python -m benchmarks.choosing PROBLEM [SWEEPS [FIRST_SEED [SAMPLER ...]]]
"""

import json
import sys
from typing import NamedTuple

import numpy as np

import sweeps
from benchmarks.commands import empty_folder
from benchmarks.truth import FIRST_SEED, Truth, best_setting, show, train_runs
from reinforce.training.trainer import Run
from sweeps.config.builder import make_plan


class Problem(NamedTuple):
    overrides: list[str]
    seeds: int  # on which each winner is scored
    tpe: tuple[str, ...] = ()  # sizes that give TPE the same runs


PPO_KEYS = [
    "policy.activation=tanh",
    "normalize_observations=false",
    "gamma=interval(0.8,0.999)",
    "lr=tag(log,interval(1e-5,1e-2))",
    "algorithm.critic_lr=tag(log,interval(1e-5,1e-2))",
    "algorithm.gae_lambda=interval(0.5,1)",
    "algorithm.clip=interval(0.05,0.5)",
    "entropy=tag(log,interval(1e-5,0.1))",
    "clip_norm=tag(log,interval(0.1,10))",
]
PROBLEMS = {
    "textbook": Problem(["experiment=textbook"], 400),
    "pendulum": Problem(["env=Pendulum-v1", "steps=200000"], 100),
    "acrobot": Problem(["env=Acrobot-v1", "steps=30000"], 200),
    "frozenlake": Problem(["env=FrozenLake8x8-v1"], 60),
    "ppo": Problem(
        ["env=Pendulum-v1", "algorithm=ppo", "steps=20000", *PPO_KEYS, "sweep.runs=100"],
        20,
        ("sweep.seeds=1", "sweep.first_wave=16", "sweep.wave=4"),
    ),
}


def winner(overrides, seed):
    """Its params, and the steps that choosing it took."""
    with empty_folder():
        quiet = {"track": False, "report": False, "progress": False, "workers": 1}
        results = sweeps.sweep(*overrides, "sweep.confirm_seeds=0", seed=seed, **quiet)
        return results.best["params"], sum(trial.steps for trial in results.records)


def true_scores(arm, winners, seeds):
    """Every winner gets the same seeds, which no sweep uses."""
    scores = {}
    for params in winners:
        if json.dumps(params) not in scores:
            runs = [Run(arm.settings(params), seed) for seed in range(FIRST_SEED - seeds, FIRST_SEED)]
            scores[json.dumps(params)] = train_runs(runs)[0].mean()
    return np.array([scores[json.dumps(params)] for params in winners])


def main(name, count=20, first_seed=0, *samplers):
    problem = PROBLEMS[name]
    arm, everyone = make_plan("sweep", problem.overrides).arms[0], []
    for sampler in samplers or ("bayes", "tpe"):
        overrides = [*problem.overrides, f"sweep={sampler}", *(problem.tpe if sampler == "tpe" else ())]
        winners, steps = zip(*(winner(overrides, int(first_seed) + seed) for seed in range(int(count))), strict=True)
        scores = true_scores(arm, winners, problem.seeds)
        everyone += winners
        print(f"{name}, {sampler}: {show(scores)}, worst {scores.min():.4g}; {np.mean(steps) / 1e6:.2f}M steps")
        print(*(f"  {score:.4g} {params}" for score, params in zip(scores, winners, strict=True)), sep="\n", flush=True)
    if len(arm.space) == 2:
        params = best_setting(Truth(arm), arm.space, everyone, max(4, problem.seeds // 10))
        print(f"{name}, best setting: {params}, {true_scores(arm, [params], problem.seeds)[0]:.4g} on those seeds")


if __name__ == "__main__":
    main(*sys.argv[1:])
