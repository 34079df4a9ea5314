"""Baselines: what REINFORCE subtracts from a return, to lower the gradient's variance and leave its mean."""

import pkgutil

from reinforce.algorithms.baselines.base import Baseline
from reinforce.config.settings import BASELINES, Settings
from reinforce.envs.task import Task


def make_baseline(settings: Settings, task: Task) -> Baseline:
    baseline: Baseline = pkgutil.resolve_name(BASELINES[settings.baseline.name])(settings, task)
    return baseline
