"""Baselines: what REINFORCE subtracts from a return, to lower the gradient's variance and leave its mean."""

import pkgutil

from reinforce.algorithms.baselines.base import Baseline
from reinforce.config.settings import BASELINES, Settings
from reinforce.policies.policy import Policy


def make_baseline(settings: Settings, policy: Policy) -> Baseline:
    baseline: Baseline = pkgutil.resolve_name(BASELINES[settings.baseline.name])(settings, policy)
    return baseline
