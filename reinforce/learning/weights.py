"""Fields that hold the weights of networks other than the policy, and say what those are."""

from typing import Self

import numpy as np

from reinforce.policies.network import Network
from reinforce.state import Field


class CriticWeights(Field):
    """They are saved with the final policy, so that a later run can start from both."""

    network: Network

    @classmethod
    def of(cls, name: str, network: Network) -> Self:
        field = cls(name, (network.size,), np.float32)
        field.network = network
        return field


class TargetWeights(Field):
    """They start as a copy of the `online` weights, and then follow those."""

    online: Field

    @classmethod
    def of(cls, online: Field) -> Self:
        field = cls(f"target.{online}", online.shape, np.float32)
        field.online = online
        return field
