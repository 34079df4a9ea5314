"""How the population engine's runs are scored."""

import numpy as np

from reinforce.arrays import Arrays
from reinforce.envs.task import Task
from reinforce.errors import InputError, suggest
from sweeps.store.verdict import Objective
from sweeps.store.wave import Span

RETURN_OBJECTIVES = {
    "final": "mean return over the last tenth of training",
    "mean": "mean return over all of training",
    "evaluation": "mean return of the final policy, played greedily on fresh episodes",
}


def find_objective(name: str, task: Task) -> Objective:
    """One of the returns, or a measure for which the environment says which way is better."""
    if name in RETURN_OBJECTIVES:
        return Objective(name, RETURN_OBJECTIVES[name], sign=1)
    if task.measures.get(name) == "max":
        return Objective(name, f"{name} of the final policy", sign=1)
    if task.measures.get(name) == "min":
        return Objective(name, f"{name} of the final policy, lower is better", sign=-1)
    known = [*RETURN_OBJECTIVES, *(measure for measure, better in task.measures.items() if better)]
    raise InputError(
        f"sweep.objective={name}: for {task.settings.id} it must be one of {', '.join(known)}.{suggest(name, known)}"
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
