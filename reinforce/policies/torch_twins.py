"""The built-in networks as torch modules with the same parameters, for other devices and for `to_torch`."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from reinforce.arrays import aligned_zeros
from reinforce.compiled.streams import Purpose
from reinforce.config.settings import UserModule
from reinforce.policies.activations import LEAK
from reinforce.policies.device import Device
from reinforce.policies.module import ModuleNetwork
from reinforce.policies.network import Network
from reinforce.policies.pictures import Picture

_ACTIVATIONS: dict[str, Any] = {"relu": nn.ReLU, "tanh": nn.Tanh, "leaky_relu": lambda: nn.LeakyReLU(LEAK)}


def mlp(sizes: Sequence[int], activation: str) -> nn.Sequential:
    return _activated([nn.Linear(*pair) for pair in pairwise(sizes)], activation)[:-1]


def _activated(layers: Sequence[nn.Module], activation: str) -> Any:
    return nn.Sequential(*(each for layer in layers for each in (layer, _ACTIVATIONS[activation]())))


class Gru(nn.Module):
    def __init__(self, inputs: int, outputs: int, memory_size: int, hidden: Sequence[int], activation: str) -> None:
        super().__init__()
        self.memory_size = memory_size
        self.gru = nn.GRUCell(inputs, memory_size)
        self.head = mlp([memory_size, *hidden, outputs], activation)

    def forward(self, x: torch.Tensor, memory: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        memory = self.gru(x, memory)
        return self.head(memory), memory


class Cnn(nn.Module):
    """It takes observations in their own shape and type, or flattened."""

    def __init__(
        self,
        observation_space: Any,
        outputs: int,
        picture: Picture,
        hidden: Sequence[int],
        activation: str,
    ) -> None:
        super().__init__()
        self.picture = picture
        sizes = picture.sizes()
        layers = [
            nn.Conv2d(size[2], channels, kernel, stride)
            for size, (channels, kernel, stride) in zip(sizes, picture.convolutions, strict=False)
        ]
        self.convolutions = _activated(layers, activation)
        self.head = mlp([math.prod(sizes[-1]), *hidden, outputs], activation)

    def forward(self, observations: torch.Tensor) -> Any:
        picture = self.picture
        pictures = observations.reshape(-1, *picture.shape).permute(0, *(axis + 1 for axis in picture.axes))
        pictures = pictures.reshape(-1, *picture.size).float() * picture.scale
        features = self.convolutions(pictures.permute(0, 3, 1, 2))
        return self.head(features.permute(0, 2, 3, 1).flatten(1))


class TwinNetwork(ModuleNetwork):
    """Trains the module above that is named as the `built_in` network's class is, from that one's first weights."""

    def __init__(
        self, built_in: Network, arguments: dict[str, Any], space: Any, outputs: int, *, reserved: int, device: Device
    ) -> None:
        source = UserModule("policy", f"{__name__}:{type(built_in).__name__}", arguments)
        super().__init__(source, space, outputs, reserved=reserved, device=device)
        self._built_in = built_in

    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray:
        weights = aligned_zeros(len(seeds), self.size)
        for row, built_in_row in zip(weights, self._built_in.init(seeds, purpose), strict=True):
            self.pack(self._built_in.unpack(built_in_row), row)
        return weights
