"""An exported policy as a torch module."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from reinforce.export.loader import ExportedPolicy
from reinforce.policies import torch_twins
from reinforce.policies.cell import unflatten
from reinforce.policies.pictures import Picture


class Standardize(nn.Module):
    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, mean: np.ndarray, scale: np.ndarray, limit: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))
        self.limit = limit

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return ((observations - self.mean) * self.scale).clamp(-self.limit, self.limit)


class ToActionUnits(nn.Module):
    """Turns the output of each real action into the greedy action itself, and lets logits through."""

    squashed: torch.Tensor
    center: torch.Tensor
    scale: torch.Tensor
    low: torch.Tensor
    high: torch.Tensor

    def __init__(self, arrays: dict[str, np.ndarray], reals: np.ndarray) -> None:
        super().__init__()
        sizes = arrays["factor.outputs"]
        self.register_buffer("squashed", torch.tensor((arrays["factor.kind"] == "squashed").repeat(sizes)))
        for name, for_logits in {"center": 0, "scale": 1, "low": -np.inf, "high": np.inf}.items():
            values = np.where(reals, arrays[f"factor.{name}"], for_logits).repeat(sizes)
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, outputs: torch.Tensor) -> torch.Tensor:
        outputs = torch.where(self.squashed, outputs.tanh(), outputs)
        return (self.center + self.scale * outputs).clamp(self.low, self.high)


class Unflatten(nn.Module):
    def __init__(self, space: Any) -> None:
        super().__init__()
        self.space = space

    def forward(self, rows: torch.Tensor) -> Any:
        return unflatten(self.space, rows)


class WithMemory(nn.Module):
    """Maps observations and a memory, which is None at an episode's start, to outputs and the next memory."""

    def __init__(self, before: list[nn.Module], network: nn.Module, after: list[nn.Module], memory_size: int) -> None:
        super().__init__()
        self.before, self.network, self.after = nn.Sequential(*before), network, nn.Sequential(*after)
        self.memory_size = memory_size

    def forward(self, observations: torch.Tensor, memory: torch.Tensor | None = None) -> tuple[torch.Tensor, ...]:
        if memory is None:
            memory = torch.zeros(len(observations), self.memory_size, device=observations.device)
        outputs, memory = self.network(self.before(observations), memory)
        return self.after(outputs), memory


def to_torch(policy: ExportedPolicy) -> nn.Module:
    """Without a memory: the user's module itself where nothing surrounds it, and otherwise an nn.Sequential."""
    arrays = policy.arrays
    before: list[nn.Module] = []
    if len(mean := arrays["observation.mean"]):
        before.append(Standardize(mean, arrays["observation.scale"], policy.header["observation_limit"]))
    if policy.cell is not None and policy.cell.space is not None:
        before.append(Unflatten(policy.cell.space))
    reals = np.isin(arrays["factor.kind"], ("gaussian", "squashed"))
    after: list[nn.Module] = [ToActionUnits(arrays, reals)] if reals.any() else []
    if policy.memory_size:
        network = _twin(policy) if policy.module is None else policy.module
        return WithMemory(before, network, after, policy.memory_size).eval()
    layers = [*before, *(_built_in(policy) if policy.module is None else [policy.module]), *after]
    return layers[0] if layers == [policy.module] else nn.Sequential(*layers).eval()


def _twin(policy: ExportedPolicy) -> Any:
    """The built-in network as a torch module."""
    space, picture, activation = policy.observation_space, policy.header["picture"], policy.header["activation"]
    shapes = [weight.shape for weight, _ in policy.layers()]  # of the MLP, each (outputs, inputs)
    hidden = [outputs for outputs, _ in shapes[:-1]]
    twin: nn.Module
    with torch.device("meta"):  # leaves torch's generator alone
        if picture:
            twin = torch_twins.Cnn(space, policy.outputs, Picture(**picture), hidden, activation)
        elif policy.memory_size:
            twin = torch_twins.Gru(spaces.flatdim(space), policy.outputs, policy.memory_size, hidden, activation)
        else:
            (_, inputs), (outputs, _) = shapes[0], shapes[-1]
            twin = torch_twins.mlp([inputs, *hidden, outputs], activation)
    twin.load_state_dict({name: torch.tensor(array) for name, array in policy.weights.items()}, assign=True)
    return twin


def _built_in(policy: ExportedPolicy) -> list[nn.Module]:
    """An MLP is given layer by layer, so that the result is one flat nn.Sequential."""
    twin = _twin(policy)
    if policy.header["picture"]:
        return [twin]
    if policy.header["policy"] == "scorer":
        return [nn.Unflatten(-1, (policy.outputs, -1)), *twin, nn.Flatten(-2)]
    return list(twin)
