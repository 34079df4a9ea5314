"""Modules as a user would write them, and as they should not."""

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
