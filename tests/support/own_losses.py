"""Losses as users write them, sound and faulty."""

import itertools
import math
import random

import numpy as np
import torch
from torch.distributions import kl_divergence
from torch.nn import functional


def plain(batch):
    return -(batch.log_prob * batch.advantages).sum()


def through_the_distribution(batch):
    return -(batch.distribution.log_prob(batch.actions) * batch.advantages).sum() / batch.episode_count


def with_entropy(batch, weight):
    return (plain(batch) - weight * batch.entropy.sum()) / batch.episode_count


def with_the_distributions_entropy(batch, weight):
    return (plain(batch) - weight * batch.distribution.entropy().sum()) / batch.episode_count


def alone(batch, loss, **arguments):
    """The same loss, called for one run at a time."""
    len(batch.rewards)
    return globals()[loss](batch, **arguments)


def reductions(batch, beta=0.5):
    advantages = (batch.returns - batch.returns.mean()) / (batch.returns.std() + 1e-3)
    scale = batch.observations.abs().max() + batch.observations.mean(-1).var(unbiased=False) + batch.time.float().mean()
    by_episode = (batch.episode_returns - batch.episode_returns.min())[batch.episode] / (batch.episode.max() + 1)
    spread = batch.log_prob.std() + torch.dot(batch.log_prob, batch.entropy) * batch.progress / 100
    episode_log_prob = torch.zeros_like(batch.episode_returns).index_add(0, batch.episode, batch.log_prob)
    spread += episode_log_prob.square().sum() / batch.observations.numel() / batch.rewards.shape[0]
    moved = kl_divergence(batch.old_distribution, batch.distribution).mean()
    loss = -(batch.log_prob * (advantages + by_episode)).mean() / scale + beta * spread + moved
    return loss + (batch.log_prob[:, None] * batch.observations).mean() ** 2, {"spread": spread, "beta": beta}


def elementwise(batch, beta=0.5):
    x = batch.log_prob * batch.advantages / 10 - batch.entropy
    parts = [x.exp().log1p(), x.tanh(), torch.sigmoid(x), functional.softplus(x), functional.logsigmoid(x), x.expm1()]
    parts += [(x.abs() + 1) ** beta, (x * x + 1).rsqrt(), 2**x, 1 / (2 + x.square()).log(), torch.add(x, x, alpha=0.3)]
    parts += [torch.where(x > beta, x, x * beta), x.clamp(-beta, beta), np.float64(0.5) * functional.relu(x)]
    return sum(part.mean().sigmoid() for part in parts)


def by_length(batch, beta=0.5):
    return plain(batch) / len(batch.rewards) + math.sqrt(beta) * batch.log_prob.cumsum(0).mean()


def by_value(batch, beta=0.5):
    return plain(batch) * (beta if batch.advantages.sum() > 0 else 1)


def by_type(batch, beta=0.5):
    return plain(batch) * (3 if isinstance(beta, float) else 1)


def noisy(batch, beta=0.5):
    return plain(batch) * (beta + torch.rand(()) + np.random.rand() + random.random())


def powers(batch, count, name):
    return {"loss": sum(plain(batch) for _ in range(count)), name: count, "entropy": 7}


def unsummed(batch):
    return batch.log_prob * batch.advantages


def of_old(batch):
    return -(batch.old_log_prob * batch.advantages).sum()


def as_number(batch):
    return plain(batch).item()


def misspelt(batch):
    return batch.logprob.sum()


def recording_steps(batch):
    return plain(batch), {"steps": batch.log_prob}


_calls = itertools.count(1)


def counting(batch):
    return plain(batch) / next(_calls)


def failing(batch, above):
    if batch.progress > above and batch.progress != 0.5:
        raise ValueError("no more")
    return plain(batch)


# These three differ on stand-ins only for numbers that are larger than the made-up ones.


def capped_in_place(batch, beta=0.5):
    returns = batch.returns
    returns *= returns < 12
    return -(batch.log_prob * batch.returns).sum()


def capped_if_a_tensor(batch, beta=0.5):
    returns = batch.returns.clamp(max=12) if torch.is_tensor(batch.returns) else batch.returns
    return -(batch.log_prob * returns).sum()


def capped_if_readable(batch, beta=0.5):
    try:
        scale = max(float(batch.returns.max()), 12)
    except Exception:
        scale = 12
    return plain(batch) / scale


def standard_scores(batch):
    totals = batch.episode_returns
    return -(batch.log_prob * ((totals - totals.mean()) / totals.std())[batch.episode]).sum()


def on_jackpots(batch):
    return -(batch.log_prob * (batch.rewards > 100)).sum()
