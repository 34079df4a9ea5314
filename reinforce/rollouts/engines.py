"""Chooses between the compiled rollout and Gymnasium's."""

from reinforce.policies.policy import Policy
from reinforce.rollouts.compiled_rollout import CompiledRollout
from reinforce.rollouts.gymnasium_rollout import GymnasiumRollout
from reinforce.rollouts.rollout import Rollout


def rollout_type(policy: Policy, *, twins: bool = True) -> type[Rollout]:
    """With `twins=False`, Gymnasium's own environments are stepped for real. A CompiledEnv stays compiled."""
    task = policy.task
    has_dynamics = task.compiled_as == "dynamics" or (task.compiled_as == "twin" and twins)
    return CompiledRollout if has_dynamics else GymnasiumRollout
