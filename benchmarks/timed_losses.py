"""Losses that `losses_speed` times beside the examples."""


def with_entropy(batch, weight=0.01):
    return -(batch.log_prob * batch.advantages + weight * batch.entropy).sum()


def one_at_a_time(batch):
    return -(batch.log_prob * batch.advantages).sum() / len(batch.episode_returns)
