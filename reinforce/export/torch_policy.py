"""An exported policy as a torch module."""

import copy

import numpy as np
import torch
from torch import nn

from reinforce.export.loader import ExportedPolicy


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


def to_torch(policy: ExportedPolicy) -> nn.Module:
    """The user's module itself where nothing surrounds it, and otherwise an nn.Sequential."""
    arrays = policy.arrays
    layers = _built_in(policy) if policy.module is None else [policy.module]
    if len(mean := arrays["observation.mean"]):
        layers.insert(0, Standardize(mean, arrays["observation.scale"], policy.header["observation_limit"]))
    if (reals := np.isin(arrays["factor.kind"], ("gaussian", "squashed"))).any():
        layers.append(ToActionUnits(arrays, reals))
    return layers[0] if layers == [policy.module] else nn.Sequential(*layers).eval()


def _built_in(policy: ExportedPolicy) -> list[nn.Module]:
    activation = {"relu": nn.ReLU(), "tanh": nn.Tanh(), "leaky_relu": nn.LeakyReLU(policy.header["leak"])}
    layers: list[nn.Module] = []
    for weight, bias in policy.layers():
        linear = nn.utils.skip_init(nn.Linear, *reversed(weight.shape))  # leaves torch's generator alone
        linear.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        layers += [linear, copy.deepcopy(activation[policy.header["activation"]])]
    layers.pop()
    if policy.header["policy"] == "scorer":
        return [nn.Unflatten(-1, (policy.outputs, -1)), *layers, nn.Flatten(-2)]
    return layers
