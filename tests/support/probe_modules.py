"""Modules as a user would write them, and as they should not."""

import numpy as np
import torch
from torch import nn


class Gated(nn.Module):
    """Has what a plain MLP lacks: a float buffer, an integer one drawn at random, and an unused parameter."""

    def __init__(self, inputs, outputs, width=8):
        super().__init__()
        self.register_buffer("gain", torch.rand(inputs) + 0.5)
        self.register_buffer("order", torch.randperm(width))
        self.unused = nn.Parameter(torch.ones(3))
        self.body, self.gate, self.head = nn.Linear(inputs, width), nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x):
        x = x * self.gain
        return self.head(self.dropout(self.body(x) * self.gate(x).sigmoid())[:, self.order])


def plain(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


def too_wide(inputs, outputs):
    return nn.Linear(inputs, outputs + 1)


def wrong_inputs(inputs, outputs):
    return nn.Linear(inputs + 1, outputs)


def empty(inputs, outputs):
    return nn.Identity()


class Noisy(nn.Linear):
    def forward(self, x):
        return super().forward(x) + torch.rand(1)


class Fragile(nn.Linear):
    def forward(self, x):
        if len(x) > 2:
            raise RuntimeError("the module broke")
        return super().forward(x)


class Brittle(torch.nn.Linear):
    """A policy that fails to learn in the runs whose first weight starts out positive."""

    def forward(self, rows):
        if torch.is_grad_enabled() and self.weight[0, 0] > 0:
            raise ArithmeticError("a brittle layer")
        return super().forward(rows)


class Lstm(nn.Module):
    def __init__(self, inputs, outputs, width=16):
        super().__init__()
        self.memory_size = 2 * width
        self.cell, self.head = nn.LSTMCell(inputs, width), nn.Linear(width, outputs)

    def forward(self, x, memory):
        h, c = self.cell(x, memory.chunk(2, dim=1))
        return self.head(h), torch.cat([h, c], dim=1)


class Gru(nn.Module):
    """The network of `policy=gru policy.hidden=[8]`, under its names."""

    def __init__(self, inputs, outputs, units=32, batched=True):
        super().__init__()
        self.memory_size, self.batched = units, batched
        self.gru = nn.GRUCell(inputs, units)
        self.head = nn.Sequential(nn.Linear(units, 8), nn.ReLU(), nn.Linear(8, outputs))

    def forward(self, x, memory):
        memory = self.gru(x, memory)
        return self.head(memory), memory


class Forgetful(nn.Linear):
    memory_size = 3

    def forward(self, x, memory):
        return super().forward(x)


class Shaped(nn.Module):
    """Reads any space, and keeps the last observations that it was given."""

    def __init__(self, observation_space, outputs):
        super().__init__()
        self.head = nn.Linear(self._numbers(observation_space.sample(), rows=1).shape[1], outputs)

    def forward(self, observations):
        self.seen = observations
        return self.head(self._numbers(observations, rows=None).sin())

    def _numbers(self, value, rows):
        if isinstance(value, dict | tuple):
            parts = value.values() if isinstance(value, dict) else value
            return torch.cat([self._numbers(part, rows) for part in parts], dim=1)
        return torch.as_tensor(value).reshape(rows or len(value), -1).float()


class Pixels(nn.Module):
    def __init__(self, observation_space, outputs):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(1, 4, 2), nn.ReLU(), nn.Flatten(), nn.Linear(4, outputs))

    def forward(self, pictures):
        assert pictures.dtype == torch.uint8
        return self.layers(pictures[:, None] / 255)


class Branching(nn.Linear):
    """vmap cannot follow a branch on values."""

    def forward(self, x):
        return super().forward(x) if x.isfinite().all() else x.new_zeros(len(x), self.out_features)


class InPlace(nn.Module):
    """Changes its input, a constant, a copy of a parameter and a shape, all in place."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.body, self.head = nn.Linear(inputs, 32), nn.Linear(32, outputs)

    def forward(self, x):
        x *= torch.tensor(1.0).add_(1)
        hidden = self.body.bias.repeat(len(x), 1)
        hidden += self.body(x).relu_()
        return self.head(hidden.unsqueeze(1).clone().squeeze_(1))


class Lookup(nn.Module):
    """Fails on an input beyond its table."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.table = nn.Embedding(1000, outputs)

    def forward(self, x):
        return self.table(x[:, 0].abs().long())


class Unruly(nn.Linear):
    """vmap has no rule for `histc`, and would loop over the runs."""

    def forward(self, x):
        return super().forward(x) + 0 * x.histc(3, -1, 1).sum()


def repeated(inputs, outputs):
    """One layer under two names, another that shares its weights, and a matrix that is stored transposed."""
    entry, block, twin = nn.Linear(inputs, 16), nn.Linear(16, 16), nn.Linear(16, 16)
    twin.weight, entry.weight = block.weight, nn.Parameter(torch.randn(inputs, 16).T)
    return nn.Sequential(entry, block, nn.ReLU(), block, twin, nn.Linear(16, outputs))


class Squeezing(nn.Linear):
    def forward(self, x):
        return super().forward(x).squeeze()


class Listed(nn.Linear):
    """Reaches its weights through a list, where `torch.func` cannot swap them."""

    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.matrices = [self.weight]

    def forward(self, x):
        return x @ self.matrices[0].T + self.bias


class RandomFeatures(nn.Linear):
    """Draws from NumPy, both what it learns and what it keeps in a plain attribute."""

    def __init__(self, inputs, outputs):
        super().__init__(16, outputs)
        self.features = torch.tensor(np.random.randn(inputs, 16)).float()
        self.weight.data = torch.tensor(np.random.default_rng().normal(size=(outputs, 16))).float()

    def forward(self, x):
        return super().forward((x @ self.features).sin())


class Centring(nn.Linear):
    """Its rows affect each other, which its first weights hide."""

    def reset_parameters(self):
        nn.init.zeros_(self.weight), nn.init.zeros_(self.bias)

    def forward(self, x):
        return super().forward(x - x.mean(0))
