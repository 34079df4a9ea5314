"""Policy losses in plain torch. Each takes one run's batch, and returns a scalar to minimise.

reinforce train loss=examples/losses.py:grpo episodes_per_update=8 baseline=none
"""

import torch
from torch.distributions import kl_divergence


def reinforce(batch):
    """The same as the built-in loss of algorithm=reinforce."""
    return -(batch.log_prob * batch.advantages).sum() / batch.episode_count


def ppo(batch, clip=0.2):
    """The same as the built-in loss of algorithm=ppo."""
    ratio = (batch.log_prob - batch.old_log_prob).exp()
    clipped = ratio.clamp(1 - clip, 1 + clip)
    loss = -torch.min(ratio * batch.advantages, clipped * batch.advantages).mean()
    return loss, {"clip_fraction": (clipped != ratio).float().mean()}


def kl_penalty(batch, beta=1.0):
    """For algorithm=ppo: a penalty on the divergence from the policy that acted takes the place of the clip."""
    ratio = (batch.log_prob - batch.old_log_prob).exp()
    kl = kl_divergence(batch.old_distribution, batch.distribution).mean()
    return -(ratio * batch.advantages).mean() + beta * kl, {"kl": kl}


def grpo(batch, clip=0.2):
    """Group-normalised advantages, as in GRPO: an episode is judged by its return among the others of its update."""
    totals = batch.episode_returns
    advantages = ((totals - totals.mean()) / (totals.std(correction=0) + 1e-6))[batch.episode]
    ratio = (batch.log_prob - batch.old_log_prob).exp()
    return -torch.min(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()
