"""Joins a training's stored seeds with new ones, into what training them all at once would have given."""

import numpy as np

from reinforce.arrays import Arrays
from sweeps.evaluators.interface import Outcome, Proposal
from sweeps.store.trial import Trial
from sweeps.store.wave import EARLY, LATE, MIDWAY
from sweeps.trainers.scores import common_axis, on_axis


def joined(proposal: Proposal, stored: Trial, arrays: Arrays, added: Outcome) -> Outcome:
    """`arrays` are those of `stored`. The proposal has the seeds of both."""
    assert added.scores is not None  # a training is never pruned
    unknown = [None] * len(stored.seeds)
    # A failed run's score is a stand-in that depends on the other seeds.
    scores = np.where(stored.failed, np.nan, np.array(stored.scores or unknown, float))
    returns = {
        EARLY: np.array(stored.early_returns or unknown, float),
        MIDWAY: arrays["score.midway"],
        LATE: np.array(stored.late_returns or unknown, float),
    }
    parts = [arrays, added.arrays]
    return Outcome(
        proposal,
        np.r_[scores, added.scores],
        np.r_[arrays["diverged"], added.diverged],
        np.r_[arrays["score.mean"], added.mean_returns],
        {span: np.r_[returns[span], added.returns[span]] for span in returns},
        steps=stored.steps + added.steps,
        seconds=stored.seconds + added.seconds,
        started=stored.started,
        arrays=_joined_arrays(_on_one_axis(parts) if stored.points else parts),
        failures={failure.seed: failure.message for failure in stored.failures} | added.failures,
        points=max(stored.points, added.points),
    )


def _joined_arrays(parts: list[Arrays]) -> Arrays:
    """What only some seeds have is NaN for the others, as a number in `info` or the critic that format 1 lacks."""
    arrays = {}
    for name, array in (parts[1] | parts[0]).items():
        if all(name in part for part in parts):
            arrays[name] = np.concatenate([part[name] for part in parts])
        elif name.startswith(("curve.", "measure.", "learned.")):
            rows = [len(part["policy.seed" if name.startswith("learned.") else "seed"]) for part in parts]
            blanks = [np.full((count, *array.shape[1:]), np.nan, array.dtype) for count in rows]
            arrays[name] = np.concatenate([part.get(name, blank) for part, blank in zip(parts, blanks, strict=True)])
    return arrays


def _on_one_axis(parts: list[Arrays]) -> list[Arrays]:
    """A user's trainer may report at other steps on other seeds."""
    axes = [part["curve.steps"][0].tolist() for part in parts]
    axis, moved = common_axis(axes), []
    for part, steps in zip(parts, axes, strict=True):
        names = [name for name in part if name.startswith("curve.")]
        curves = {name: np.array([on_axis(axis, steps, row) for row in part[name]]) for name in names}
        moved.append(part | curves | {"curve.steps": np.tile(axis, (len(part["seed"]), 1))})
    return moved
