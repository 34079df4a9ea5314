"""How the population engine's runs are scored."""

import contextlib
import functools
import itertools
from collections.abc import Iterable

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.settings import Settings
from reinforce.envs import infos
from reinforce.envs.task import Task
from reinforce.errors import InputError, suggest
from reinforce.isolation.child import Died
from reinforce.isolation.supervision import isolated
from reinforce.training.info_curves import MOST_KEYS
from reinforce.training.random_policy import random_info_names
from sweeps.store.verdict import RETURN_OBJECTIVES, Objective
from sweeps.store.wave import Span


def scored_info(objective: str) -> str | None:
    """The name of the number in `info` that this objective is, if it is one."""
    return infos.name_of(objective.removeprefix(infos.PREFIX)) if objective.startswith(infos.PREFIX) else None


def shared_objective(name: str, direction: str, tasks: Iterable[Task]) -> Objective:
    """The objective that all tasks of a command are scored by."""
    objective, *others = (find_objective(name, direction, task) for task in tasks)
    if any(other.sign != objective.sign for other in others):
        raise InputError(f"sweep.objective={name}: the environments declare {name} as both min and max.")
    if direction == "minimize" and objective.sign > 0:
        raise InputError(f"sweep.direction=minimize, but the environment declares {name} as max.")
    return objective


def find_objective(name: str, direction: str, task: Task) -> Objective:
    """One of the returns, a number in `info`, or a measure for which the environment says which way is better."""
    if name in RETURN_OBJECTIVES:
        return Objective(name, RETURN_OBJECTIVES[name], sign=1)
    if key := scored_info(name):
        description = f"mean {name} of the episodes in the last tenth of training"
        if direction == "minimize":
            return Objective(infos.PREFIX + key, f"{description}, lower is better", sign=-1)
        return Objective(infos.PREFIX + key, description, sign=1)
    if task.measures.get(name) == "max":
        return Objective(name, f"{name} of the final policy", sign=1)
    if task.measures.get(name) == "min":
        return Objective(name, f"{name} of the final policy, lower is better", sign=-1)
    known = [*RETURN_OBJECTIVES, *(measure for measure, better in task.measures.items() if better)]
    raise InputError(
        f"sweep.objective={name}: for {task.settings.id} it must be one of {', '.join(known)}.{suggest(name, known)}"
        f" For a number in `info`, write sweep.objective=info.{name}."
    )


def require_info(name: str, task: Task, settings: Settings) -> None:
    """Refuses to score by a number that the random policy never meets. If the environment fails, its runs say why."""
    episodes: list[list[str]] = []
    where = f"sweep.objective={infos.PREFIX}{name}: {task.settings.id}"
    if task.compiled_as:
        raise InputError(f"{where} trains in compiled dynamics, which have no `info`. Add env.compiled=false.")
    with contextlib.suppress(Died):
        job = functools.partial(random_info_names, task, name, settings)
        episodes.extend(isolated(job, trusted=task.blueprint.is_stock))
    seen = list(dict.fromkeys(itertools.chain(*episodes)))
    if episodes and name not in seen:
        others = f"It gave {', '.join(seen[:MOST_KEYS])}.{suggest(name, seen)}" if seen else "It gave no other either."
        raise InputError(
            f"{where} gave no such number or flag in `info` at the end of {len(episodes):,} episodes of random play. "
            f"{others} Give it at the end of every episode."
        )


def raw_scores(objective: Objective, runs: Arrays) -> np.ndarray:
    kind = "score" if objective.name in RETURN_OBJECTIVES else "measure"
    return runs[f"{kind}.{objective.name}"]


def mean_return(runs: Arrays, span: Span) -> np.ndarray:
    """Of each run's episodes that start in this part of its budget. NaN if none does."""
    hundredths = slice(span.start, span.end)
    episodes = np.diff(runs["curve.episodes"], axis=1, prepend=0)[:, hundredths]
    totals = np.where(episodes, runs["curve.return"][:, hundredths], 0) * episodes
    with np.errstate(all="ignore"):
        means: np.ndarray = totals.sum(axis=1) / episodes.sum(axis=1)
    return means


def penalised_scores(objective: Objective, runs: Arrays, random_score: float) -> np.ndarray:
    """The worse of each run's last score and the random policy's. Lost runs get this, so losing one never helps."""
    scores, sign = raw_scores(objective, runs), objective.sign
    last_known = runs["score.final"] if objective.name in RETURN_OBJECTIVES else np.nan
    scores = np.where(np.isfinite(scores), scores, last_known)
    penalised: np.ndarray = sign * np.fmin(sign * scores, sign * random_score)
    return penalised
