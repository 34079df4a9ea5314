"""What a setting really scores: its mean over many seeds that no sweep uses."""

import itertools

import numpy as np

from reinforce.training.trainer import Run, Trainer
from sweeps.analysis.intervals import estimate

FIRST_SEED = 2**61


def train_runs(runs, chunk=256):
    """Each run's score and steps."""
    trainer = Trainer(runs[0].settings)
    outcomes = [
        trainer.outcome(trainer.advance(trainer.start(runs[at : at + chunk]))) for at in range(0, len(runs), chunk)
    ]
    return tuple(np.concatenate([outcome[name] for outcome in outcomes]) for name in ("score.final", "played.steps"))


class Truth:
    """Every call uses new seeds, so that the errors of two figures are independent."""

    def __init__(self, arm):
        self._arm, self._next_seed = arm, FIRST_SEED

    def scores(self, params, seeds):
        settings, first = self._arm.settings(params), self._next_seed
        self._next_seed += seeds
        return train_runs([Run(settings, seed) for seed in range(first, first + seeds)])[0]

    def best_of(self, candidates, seeds):
        """Successive halving: each round doubles the seeds of the better half."""
        scores = {index: np.empty(0) for index in range(len(candidates))}
        while len(scores) > 1:
            scores = {index: np.r_[own, self.scores(candidates[index], seeds)] for index, own in scores.items()}
            ranked = sorted(scores, key=lambda index: -scores[index].mean())
            scores, seeds = {index: scores[index] for index in ranked[: len(ranked) // 2]}, 2 * seeds
        return candidates[next(iter(scores))]


def best_setting(truth, space, winners, seeds):
    """The best of the sweeps' winners and of a grid over the part of the space that they span."""
    spans = {key: [space[key].unit(winner[key]) for winner in winners] for key in space}
    axes = [map(space[key].value, np.linspace(*np.quantile(spans[key], [0.05, 0.95]), 3)) for key in space]
    grid = [dict(zip(space, values, strict=True)) for values in itertools.product(*map(set, axes))]
    return truth.best_of(grid + winners[:7], seeds)


def show(values):
    found = estimate(values)
    return "{:.4g} ({:.4g} to {:.4g})".format(found.mean, *found.interval)
