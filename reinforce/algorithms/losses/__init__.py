"""The user's own policy loss: written in torch for one run, and differentiated by autograd."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from reinforce.config.settings import Settings
from reinforce.policies.policy import Policy

if TYPE_CHECKING:
    from reinforce.algorithms.losses.user_loss import UserLoss


def make_loss(settings: Settings, policy: Policy, metrics: Collection[str]) -> "UserLoss | None":
    """None stands for the algorithm's own. `metrics` are the names that the algorithm records."""
    if not settings.loss.is_users:
        return None
    from reinforce.algorithms.losses.user_loss import UserLoss  # torch takes a second to import

    return UserLoss(settings, policy, metrics)
