"""How good the winners and the headlines of sweeps are, judged by retraining on seeds that no sweep uses.

usage: python -m benchmarks.verdict textbook|glue|others|bandit [SWEEPS] [overrides]
"""

import sys

import numpy as np
import optuna

import sweeps
from benchmarks.commands import empty_folder
from benchmarks.truth import Truth, show, train_runs
from reinforce.training.trainer import Run
from sweeps.config.builder import make_plan

TEXTBOOK = ["experiment=textbook"]
OTHERS = {
    "Acrobot": ["env=Acrobot-v1", "steps=30000"],
    "Pendulum": ["env=Pendulum-v1", "steps=200000"],
}
BANDIT = ["env=benchmarks.bandit:OneStepBandit-v0", "episodes=40", "sweep.finalists=0", "sweep.confirm_seeds=0"]


def swept(overrides, seed):
    """The verdict, and the steps that search and race took."""
    with empty_folder():
        results = sweeps.sweep(*overrides, seed=seed, track=False, report=False, progress=False, workers=1)
        return results.verdict, sum(
            trial.steps for trial in results.records if trial.stage != "confirm" and not trial.explains
        )


def judge(overrides, count, retraining_seeds):
    arm = make_plan("sweep", overrides).arms[0]
    truth = Truth(arm)
    verdicts, steps = zip(*(swept(overrides, seed) for seed in range(count)), strict=True)
    winners = [verdict.best for verdict in verdicts]
    true = np.array([truth.scores(winner.params, retraining_seeds).mean() for winner in winners])
    low, high = np.array([winner.interval for winner in winners]).T
    print(f"Random policy: {verdicts[0].random_score:.4g}; winners' true score: {show(true)}")
    print(f"Steps of search and race: mean {np.mean(steps) / 1e6:.1f}M, most {max(steps) / 1e6:.1f}M")
    print(f"Bias of the headline: {show([winner.score for winner in winners] - true)}")
    print(f"Bias of the tuning score: {show([winner.tuning_score for winner in winners] - true)}")
    print(f"Intervals that cover the truth: {((low <= true) & (true <= high)).sum()} of {count}")
    print(f"Gamma's quartiles: {np.quantile([winner.params['gamma'] for winner in winners], [0.25, 0.5, 0.75])}")


def one_seed_sweep(arm, seed, step_budget):
    """The usual glue: Optuna's TPE, uniform gamma, one seed a trial, and the top score wins.

    Returns the winner's params and score, and the steps, after 64 trials and once `step_budget` is spent.
    """
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    steps, winners = 0, []
    while steps < step_budget or not winners:
        asked = [study.ask() for _ in range(8)]
        params = [
            {"gamma": trial.suggest_float("gamma", 0.01, 0.99), "lr": trial.suggest_float("lr", 1e-4, 0.1, log=True)}
            for trial in asked
        ]
        runs = [Run(arm.settings(own), seed * 10**6 + trial.number) for own, trial in zip(params, asked, strict=True)]
        scores, spent = train_runs(runs)
        for trial, score in zip(asked, scores, strict=True):
            study.tell(trial, score)
        steps += spent.sum()
        if asked[-1].number == 63 or steps >= step_budget:
            winners.append((study.best_params, study.best_value, steps))
    return winners[0], winners[-1]


def glue(count, step_budget=9e6):
    arm = make_plan("sweep", TEXTBOOK).arms[0]
    truth = Truth(arm)
    both = zip(*(one_seed_sweep(arm, seed, step_budget) for seed in range(count)), strict=True)
    for name, winners in zip(("64 trials", "equal steps"), both, strict=True):
        params, claimed, steps = zip(*winners, strict=True)
        true = np.array([truth.scores(own, 50).mean() for own in params])
        print(
            f"One seed, {name}: true score {show(true)}; bias {show(claimed - true)}; {np.mean(steps) / 1e6:.1f}M steps"
        )


def bandit(count):
    effects = [swept(BANDIT, seed)[0].leader.effects for seed in range(count)]
    for key in ("gamma", "lr"):
        print(f"Sweeps that claim an effect of {key}: {sum(effect[key].mattered for effect in effects)} of {count}")


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    part, count, overrides = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 100, sys.argv[3:]
    if part == "textbook":
        judge(TEXTBOOK + overrides, count, retraining_seeds=400)
    elif part == "others":
        for name, preset in OTHERS.items():
            print(name)
            judge(preset + overrides, count, retraining_seeds=100)
    else:
        {"glue": glue, "bandit": bandit}[part](count)
