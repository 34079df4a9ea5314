"""Returns over packed episodes. None of them crosses an episode's end."""

import numpy as np

from reinforce.compiled.jit import kernel
from reinforce.rollouts.episodes import Episodes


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


def successors(rows: np.ndarray, final_rows: np.ndarray, episodes: Episodes) -> np.ndarray:
    """For each step, the next step's row; for an episode's last, that episode's row of `final_rows`."""
    next_rows = np.roll(rows, -1, axis=0)
    next_rows[episodes.episode_steps[1:] - 1] = final_rows
    return next_rows


def generalized_advantages(
    values: np.ndarray, final_values: np.ndarray, episodes: Episodes, gamma: np.ndarray, gae_lambda: np.ndarray
) -> np.ndarray:
    """A_t = δ_t + γ λ A_{t+1}, where δ_t = r_t + γ V(s_{t+1}) - V(s_t).

    values: [steps, 1]; final_values: [episodes, 1]. The latter count only where a time limit cut the episode.
    """
    next_values = successors(values, np.where(episodes.terminated[:, None], 0, final_values), episodes)
    td_errors = episodes.rewards[:, None] + episodes.per_step(gamma[:, None]) * next_values - values
    return discounted_sums(td_errors, episodes, gamma * gae_lambda)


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
