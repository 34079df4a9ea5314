"""Baselines: what REINFORCE subtracts from a return, to lower the gradient's variance and leave its mean."""

import pkgutil

from reinforce.baselines.base import Baseline
from reinforce.envs.task import Task
from reinforce.settings import BASELINES, Settings


def make_baseline(settings: Settings, task: Task) -> Baseline:
    baseline: Baseline = pkgutil.resolve_name(BASELINES[settings.baseline.name])(settings, task)
    return baseline
