"""Decides whether an exported model may act greedily. The best policy can be one that mixes its actions."""

import dataclasses
import logging
import math

import numpy as np
from scipy.special import stdtrit

from reinforce.config.algorithm_settings import ALGORITHMS
from reinforce.errors import ReinforceError
from reinforce.export.saved import SavedPolicy
from sweeps.store.folder import Store
from sweeps.store.verdict import BestRun

log = logging.getLogger(__name__)

_FEWEST_EPISODES, _MOST_EPISODES = 4, 32
_SHARE_OF_TRAINING = 0.1  # in episodes, for each way to play
_PATIENCE = 5  # a greedy policy may loop, so episodes are cut at this many times their length in training
_SHORTEST_CUT = 50
_NEGLIGIBLE = 0.05  # of the sampled return


def why_to_sample(store: Store, run: BestRun, episodes_trained: int) -> str | None:
    """None unless greedy play is clearly worse than the sampled play that was scored."""
    saved = store.policy(run.key, run.seed)
    if ALGORITHMS[saved.settings.algorithm.name].deterministic:  # its noise only explores
        return None
    if saved.policy.task.two_seats:
        return "an opponent could exploit greedy play, and self-play returns would not show it"
    episodes = min(int(_SHARE_OF_TRAINING * episodes_trained), _MOST_EPISODES)
    if episodes < _FEWEST_EPISODES:
        return None
    brief = _with_time_limit(saved, _time_limit(store, run))
    try:
        greedy, sampled = (brief.returns(episodes, greedy=each, twins=True) for each in (True, False))
    except ReinforceError as error:
        log.warning("Greedy play could not be compared with sampling: %s", str(error).strip().splitlines()[-1])
        return None
    if not is_clearly_worse(greedy, sampled):
        return None
    cut = "" if brief is saved else f" of at most {brief.settings.env.max_steps:,} steps"
    return f"greedy play returned {greedy.mean():.4g} against {sampled.mean():.4g}, on {episodes} episodes{cut}"


def is_clearly_worse(greedy: np.ndarray, sampled: np.ndarray) -> bool:
    """Both played the same episodes, so their returns are paired."""
    loss = sampled - greedy
    margin = stdtrit(len(loss) - 1, 0.975) * loss.std(ddof=1) / math.sqrt(len(loss))
    return bool(loss.mean() > max(margin, _NEGLIGIBLE * abs(sampled.mean())))


def _time_limit(store: Store, run: BestRun) -> int:
    runs = store.runs(run.key, "seed", "curve.length")
    (lengths,) = runs["curve.length"][runs["seed"] == run.seed]
    latest = lengths[np.isfinite(lengths)][-10:]
    return max(math.ceil(_PATIENCE * latest.mean()), _SHORTEST_CUT)


def _with_time_limit(saved: SavedPolicy, steps: int) -> SavedPolicy:
    env = saved.settings.env
    observes_the_limit = any("TimeAware" in wrapper["_target_"] for wrapper in env.wrappers)
    if steps >= saved.policy.task.max_steps or observes_the_limit:
        return saved
    settings = dataclasses.replace(saved.settings, env=dataclasses.replace(env, max_steps=steps))
    return dataclasses.replace(saved, settings=settings)
