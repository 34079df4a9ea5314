"""Makes the networks that have an encoder under their MLP, a GRU or convolutions, as a policy or as its critic."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from reinforce.config.settings import Settings
from reinforce.envs.task import Task
from reinforce.policies.cnn import Cnn
from reinforce.policies.gru import Gru
from reinforce.policies.network import Network
from reinforce.policies.pictures import Picture

if TYPE_CHECKING:
    from reinforce.policies.device import Device


def with_encoder(
    settings: Settings,
    task: Task,
    sizes: Sequence[int],
    init: str,
    device: "Device | None",
    *,
    reserved: int = 0,
    head_gain: float = 1.0,
) -> Network:
    """`sizes` are those of the hidden layers and of the outputs."""
    policy, space = settings.policy, task.observation_space
    network: Network
    arguments: dict[str, Any]
    if policy.name == "gru":
        units = (task.observation_size, policy.memory, *sizes)
        network = Gru(units, policy.activation, init, reserved=reserved, head_gain=head_gain)
        arguments = {"memory_size": policy.memory}
    else:
        picture = Picture.of(space, policy.channels, policy.convolutions)
        network = Cnn(space, picture, sizes, policy.activation, init, reserved=reserved, head_gain=head_gain)
        arguments = {"picture": picture}
    if device is None:
        return network
    from reinforce.policies.torch_twins import TwinNetwork  # torch takes a second to import

    arguments |= {"hidden": sizes[:-1], "activation": policy.activation}
    return TwinNetwork(network, arguments, space, sizes[-1], reserved=reserved, device=device)
