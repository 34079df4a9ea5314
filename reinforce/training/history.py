"""Each run's budget and what it did with it, summed in BINS equal parts of that budget so that memory stays fixed."""

from collections.abc import Mapping

import numpy as np

from reinforce.arrays import Arrays
from reinforce.compiled.jit import inlined, kernel
from reinforce.learning.fit import FIT_METRICS, explained_variance
from reinforce.rollouts.episodes import Episodes
from reinforce.rollouts.quota import Quota, Quotas
from reinforce.state import DIVERGED, PLAYED_EPISODES, PLAYED_STEPS, PROGRESS, Field, State, hyperparameter

BINS = 100
_EPISODES, _RETURN, _STEPS, _UPDATES, _METRICS = range(5)  # the columns of a bin; the algorithm's metrics come last

_EPISODE_BUDGET = hyperparameter("episodes")
_STEP_BUDGET = hyperparameter("steps")
LONGEST_EPISODE = Field("longest_episode", dtype=np.int64)
SOLVED_AT = Field("solved_at", dtype=np.int64)  # the first solved episode, counted from 1; 0 while there is none


class History:
    def __init__(self, metrics: tuple[str, ...], solved_above: float | None) -> None:
        self._metrics = metrics
        self._solved_above = np.inf if solved_above is None else float(solved_above)
        self._bins = Field("bins", (BINS, _METRICS + len(metrics)))
        self.fields = (LONGEST_EPISODE, SOLVED_AT, self._bins)

    def plan(self, state: State, quota: Quota, until: float, quotas: Quotas) -> bool:
        """Fills `quotas` with `quota`, or with what is left of a budget. Returns whether any run plays."""
        return _plan(
            *_budget(state), state[DIVERGED], quota.episodes, quota.steps, until, quotas.episodes, quotas.steps
        )

    def record(
        self, state: State, episodes: Episodes, metrics: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Counts these episodes against the budget and in the bins. Returns each one's undiscounted return, and bin."""
        returns, places = np.empty(len(episodes.terminated)), np.empty(len(episodes.terminated), np.int64)
        _record(
            *_budget(state),
            episodes.rewards,
            episodes.episode_steps,
            episodes.run_episodes,
            np.array([metrics[name] for name in self._metrics], np.float64),
            self._solved_above,
            state[SOLVED_AT],
            state[LONGEST_EPISODE],
            state[self._bins],
            returns,
            places,
        )
        return returns, places

    def summary(self, state: State) -> Arrays:
        """The scores, and `curve.*` as [runs, BINS] with NaN where a bin is empty."""
        bins = state[self._bins]
        episodes, returns = bins[:, :, _EPISODES], bins[:, :, _RETURN]
        is_late = last_tenth(episodes)
        with np.errstate(all="ignore"):
            means = bins[:, :, _METRICS:] / bins[:, :, _UPDATES, None]
            curves = {"return": returns / episodes, "length": bins[:, :, _STEPS] / episodes}
            curves |= dict(zip(self._metrics, np.moveaxis(means, 2, 0), strict=True))
            if FIT_METRICS[0] in curves:
                curves["explained_variance"] = explained_variance(*(curves.pop(name) for name in FIT_METRICS))
            summary = {f"curve.{name}": curve.astype(np.float32) for name, curve in curves.items()}
            return summary | {
                "curve.steps": bins[:, :, _STEPS].cumsum(axis=1).astype(np.int64),
                "curve.episodes": episodes.cumsum(axis=1).astype(np.int64),
                "score.final": (returns * is_late).sum(axis=1) / (episodes * is_late).sum(axis=1),
                "score.mean": returns.sum(axis=1) / episodes.sum(axis=1),
            }


def last_tenth(episodes: np.ndarray) -> np.ndarray:
    """Marks the bins from the last tenth of each run's training on. Both are [runs, BINS]."""
    # A run that was pruned or diverged ends in empty bins, and its last tenth is the one before those.
    empty_bins = (episodes[:, ::-1] > 0).argmax(axis=1, keepdims=True)
    last_bin = BINS - 1 - empty_bins
    is_late: np.ndarray = np.arange(BINS) > last_bin - BINS // 10
    return is_late


def _budget(state: State) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    return state[_EPISODE_BUDGET], state[_STEP_BUDGET], state[PLAYED_EPISODES], state[PLAYED_STEPS], state[PROGRESS]


@inlined
def _spent(played_episodes: int, episodes: float, played_steps: int, steps: float, whole: int) -> float:
    """How many of `whole` parts of the budget are gone. The budget that is not in use is infinite."""
    return max(whole * played_episodes / episodes, whole * played_steps / steps)


@kernel
def _plan(
    episodes: np.ndarray,
    steps: np.ndarray,
    played_episodes: np.ndarray,
    played_steps: np.ndarray,
    progress: np.ndarray,
    diverged: np.ndarray,
    most_episodes: int,
    most_steps: int,
    until: float,
    episode_quota: np.ndarray,
    step_quota: np.ndarray,
) -> bool:
    any_left = False
    for run in range(len(progress)):
        if progress[run] < until and not diverged[run]:
            episode_quota[run] = min(most_episodes, episodes[run] - played_episodes[run])
            step_quota[run] = min(most_steps, steps[run] - played_steps[run])
            any_left = True
        else:
            episode_quota[run] = step_quota[run] = 0
    return any_left


@kernel
def _record(
    episodes: np.ndarray,
    steps: np.ndarray,
    played_episodes: np.ndarray,
    played_steps: np.ndarray,
    progress: np.ndarray,
    rewards: np.ndarray,
    episode_steps: np.ndarray,
    run_episodes: np.ndarray,
    metrics: np.ndarray,
    solved_above: float,
    solved_at: np.ndarray,
    longest: np.ndarray,
    bins: np.ndarray,
    returns: np.ndarray,
    places: np.ndarray,
) -> None:
    for run in range(len(progress)):
        if run_episodes[run] == run_episodes[run + 1]:
            continue
        at = 0
        for episode in range(run_episodes[run], run_episodes[run + 1]):
            length = episode_steps[episode + 1] - episode_steps[episode]
            total = 0.0
            for t in range(episode_steps[episode], episode_steps[episode + 1]):
                total += rewards[t]
            returns[episode] = total
            # An episode belongs to the bin in which it starts, except that the last bin always has the last one.
            at = int(_spent(played_episodes[run], episodes[run], played_steps[run], steps[run], BINS))
            played_episodes[run] += 1
            played_steps[run] += length
            progress[run] = min(_spent(played_episodes[run], episodes[run], played_steps[run], steps[run], 1), 1.0)
            if progress[run] == 1.0:
                at = BINS - 1
            places[episode] = at
            bins[run, at, _EPISODES] += 1
            bins[run, at, _RETURN] += total
            bins[run, at, _STEPS] += length
            longest[run] = max(longest[run], length)
            if total > solved_above and not solved_at[run]:
                solved_at[run] = played_episodes[run]
        bins[run, at, _UPDATES] += 1
        for index in range(len(metrics)):
            bins[run, at, _METRICS + index] += metrics[index, run]
