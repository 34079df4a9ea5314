"""Brings what earlier versions stored up to date."""

import json
import math
from typing import Any

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.schema import Flat
from sweeps.store.verdict import Verdict

# Raise it when an array of a run's state is added, renamed or changes its meaning, and extend `upgrade_state`.
STATE_VERSION = "3"

# Checkpoints of format 1 carry the package's version in the place of a state version.
_FORMAT_1_STATE = "0.1.0"
_FORMAT_1_NAMES = {
    f"{weights}.{old}": f"optimizer.{weights}.{new}"
    for weights in ("policy", "value", "critic")
    for old, new in (("mean", "first_moment"), ("square", "second_moment"), ("updates", "updates"))
}


def can_upgrade_state(version: str) -> bool:
    return version in (_FORMAT_1_STATE, "2", STATE_VERSION)


def upgrade_state(state: Arrays, version: str) -> Arrays:
    """The state of runs in a checkpoint of this version, as the trainer declares it now."""
    if version == _FORMAT_1_STATE:
        state = {_FORMAT_1_NAMES.get(name, name): array for name, array in state.items()}
    is_ppo = "algorithm.epochs" in state
    if version in (_FORMAT_1_STATE, "2") and is_ppo:
        state = state | {"algorithm.target_kl": np.zeros_like(state["algorithm.epochs"])}
    return state


def observation_statistics(policies: Arrays, played_steps: np.ndarray) -> Arrays:
    """Format 1 saved only the mean and 1 / sqrt(variance + 1e-8) of observations, of which each step gave one."""
    variance = np.maximum(policies["policy.observation.scale"] ** -2 - 1e-8, 0)
    return {"learned.observation.variance": variance, "learned.observation.count": played_steps[:, None].astype(float)}


def infer_trial_keys(plan: dict[str, Any], verdict: Verdict, present: list[str], scored: dict[str, Flat]) -> list[str]:
    """The trials of a finished folder of format 1, whose manifest does not list them.

    It repeats how that format numbered and raced its trials. `scored` holds the params of the unpruned search trials.
    """
    if verdict.kind == "train":
        return [verdict.best.key]
    keys, arms = list(present), verdict.arms
    all_grids = all("values" in dimension for arm in plan["arms"] for dimension in arm["space"].values())
    for index, arm in enumerate(arms):
        first, step = (sum(earlier.trials for earlier in arms[:index]), 1) if all_grids else (index, len(arms))
        numbers = {f"{first + step * trial:05d}" for trial in range(arm.trials)}
        keys += [arm.best.key, *(f"search-{number}" for number in numbers)]
        if arm.best.race_score is None:
            continue
        field = {json.dumps(params) for key, params in scored.items() if key.partition("-")[2] in numbers}
        finalists = min(plan["options"]["sweep.finalists"], len(field))
        raced = {f"{arm.best.trial:05d}"}
        for stage, size in (("race2", max(2, math.ceil(finalists / 3))), ("race1", finalists)):
            raced |= {number for number in numbers if f"{stage}-{number}" in present}
            keys += [f"{stage}-{number}" for number in raced]
            if len(raced) < size:
                keys.append(f"{stage}-?????")
    return keys
