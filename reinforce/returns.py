"""Returns over packed episodes. None of them crosses an episode's end, and none bootstraps."""

import numpy as np

from reinforce.compiled.jit import kernel
from reinforce.episodes import Episodes


def discounted_sums(values: np.ndarray, episodes: Episodes, discount: np.ndarray) -> np.ndarray:
    """G_t = x_t + discount G_{t+1}, and 0 after the episode's end. values: [steps, columns]; discount: [runs]."""
    sums = np.empty_like(values)
    _discounted_sums(values, episodes.episode_steps, episodes.run_episodes, discount, sums)
    return sums


def first_steps(episodes: Episodes) -> np.ndarray:
    """For each step, the index of its episode's first step."""
    return episodes.episode_steps[:-1].repeat(np.diff(episodes.episode_steps))


def times(episodes: Episodes) -> np.ndarray:
    """t, for each step."""
    return np.arange(len(episodes.rewards)) - first_steps(episodes)


def estimator_returns(estimator: str, rewards: np.ndarray, episodes: Episodes, gamma: np.ndarray) -> np.ndarray:
    """The return that judges each action: G_0 for `trajectory`, and otherwise G_t. rewards: [steps, terms]."""
    to_go = discounted_sums(rewards, episodes, gamma)
    return to_go[first_steps(episodes)] if estimator == "trajectory" else to_go


def discount_factors(episodes: Episodes, gamma: np.ndarray) -> np.ndarray:
    """gamma^t, as [steps, 1]."""
    return (episodes.per_step(gamma) ** times(episodes))[:, None]


@kernel
def _discounted_sums(
    values: np.ndarray, episode_steps: np.ndarray, run_episodes: np.ndarray, discount: np.ndarray, sums: np.ndarray
) -> None:
    for run in range(len(discount)):
        for episode in range(run_episodes[run], run_episodes[run + 1]):
            for column in range(values.shape[1]):
                later = 0.0
                for t in range(episode_steps[episode + 1] - 1, episode_steps[episode] - 1, -1):
                    later = values[t, column] + discount[run] * later
                    sums[t, column] = later
