"""A policy's outputs as a `torch.distributions` object, with a batch entry for each step."""

from typing import Any

import numpy as np
import torch
from torch.distributions import Bernoulli, Categorical, Distribution, Independent, Normal, kl_divergence, register_kl

from reinforce.envs.spaces import BERNOULLI, CATEGORICAL, GAUSSIAN

# The logit of a masked choice. Its probability is exactly 0, and unlike -inf it puts no NaN into a gradient.
_IMPOSSIBLE = -1e9


def distribution_of(factors: np.ndarray, outputs: torch.Tensor, log_std: torch.Tensor) -> Distribution:
    """outputs: [steps, outputs]. log_std: [steps, real actions]."""
    outputs = outputs.clamp(min=_IMPOSSIBLE)
    if len(factors) == 1 and factors["kind"][0] == CATEGORICAL:
        return Categorical(logits=outputs, validate_args=False)
    columns = [np.flatnonzero(factors["kind"] == kind) for kind in (CATEGORICAL, BERNOULLI, GAUSSIAN)]
    columns = [each for each in columns if len(each)]
    parts = [Independent(_of_one_kind(factors[each], outputs, log_std), 1, validate_args=False) for each in columns]
    return parts[0] if len(parts) == 1 else Product(parts, columns)


def _of_one_kind(factors: np.ndarray, outputs: torch.Tensor, log_std: torch.Tensor) -> Distribution:
    first = torch.tensor(factors["first_output"].tolist())
    if factors["kind"][0] == GAUSSIAN:
        return Normal(outputs[:, first], log_std.exp(), validate_args=False)
    if factors["kind"][0] == BERNOULLI:
        return Bernoulli(logits=outputs[:, first], validate_args=False)
    choices = torch.arange(int(factors["outputs"].max()))  # a factor with fewer is padded with impossible ones
    exists = choices < torch.tensor(factors["outputs"].tolist())[:, None]
    logits = outputs[:, first[:, None] + choices * exists]
    return Categorical(logits=logits.where(exists, _IMPOSSIBLE), validate_args=False)


class Product(Distribution):
    """The distribution of an action that mixes choices, flags and real numbers. Each part covers some `columns`."""

    def __init__(self, parts: list[Any], columns: list[np.ndarray]) -> None:
        self.parts, self.columns = parts, columns
        super().__init__(parts[0].batch_shape, torch.Size([sum(map(len, columns))]), validate_args=False)

    def log_prob(self, value: torch.Tensor) -> Any:
        return sum(part.log_prob(value[..., each]) for part, each in zip(self.parts, self.columns, strict=True))

    def entropy(self) -> Any:
        return sum(part.entropy() for part in self.parts)

    def sample(self, sample_shape: Any = ()) -> torch.Tensor:
        by_kind = torch.cat([part.sample(sample_shape).float() for part in self.parts], dim=-1)
        return by_kind[..., np.concatenate(self.columns).argsort()]

    def __repr__(self) -> str:
        return f"Product({self.parts})"


@register_kl(Product, Product)
def _kl_of_products(p: Product, q: Product) -> Any:
    return sum(map(kl_divergence, p.parts, q.parts))
