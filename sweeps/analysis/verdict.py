"""What the results mean, as plain data. `wording` says it in sentences."""

import shlex
from typing import Any

import numpy as np

from reinforce.config.settings import SETTINGS
from reinforce.errors import InputError
from sweeps.analysis.effects import bounds_reached, effects, gamma_curve, gamma_lr_map
from sweeps.analysis.statistics import difference, estimate
from sweeps.config.plan import Plan
from sweeps.config.space import Dimension, Interval
from sweeps.evaluators.objective import Objective
from sweeps.evaluators.population import best_run
from sweeps.search.stages import ArmResult
from sweeps.store.folder import Store, Trial

BEST_RUN_EPISODES = 100
_ENOUGH_TO_TEST = 16  # with this many trials, a key that shows no effect is not worth a wider range


def training_verdict(store: Store, trial: Trial, objective: Objective) -> dict[str, Any]:
    best = _headline(trial, trial.scores, objective) | {"tuning_score": None, "command": trial.command}
    return _common(objective) | {"kind": "train", "best": best, "best_run": _best_run(store, trial, objective)}


def sweep_verdict(plan: Plan, store: Store, results: list[ArmResult]) -> dict[str, Any]:
    """Among algorithms the race decides, so that the confirmation seeds still choose nothing."""
    arms = [_arm_verdict(plan, result) for result in results]
    index = int(np.argmax([result.evidence.estimates.get(result.winner, -np.inf) for result in results]))
    leader = results[index]
    for arm, result in zip(arms, results, strict=True):
        if result is not leader and result.confirmation and leader.confirmation:
            arm["versus_best"] = estimate(np.subtract(result.confirmation.scores, leader.confirmation.scores))._asdict()
    last = leader.confirmation or [t for t in leader.search + leader.race if t.number == leader.winner][-1]
    run = _best_run(store, last, leader.objective)
    if not run["diverged"]:
        greedy = leader.objective.name == "evaluation"
        returns = store.policy(run["key"], run["seed"]).returns(BEST_RUN_EPISODES, greedy=greedy)
        score, interval = estimate(returns)
        run["evaluation"] = {"score": score, "interval": interval, "episodes": len(returns), "greedy": greedy}
    return _common(leader.objective) | {"kind": "sweep", **arms[index], "arms": arms, "best_run": run}


def _common(objective: Objective) -> dict[str, Any]:
    return {
        "objective": {"name": objective.name, "description": objective.description, "sign": objective.sign},
        "random_score": float(objective.random_scores.mean()),
        "solved_above": objective.task.solved_above if objective.is_return else None,
    }


def _headline(trial: Trial, fresh: list[float], objective: Objective) -> dict[str, Any]:
    """`fresh` are scores that chose nothing. Without any there is no headline score."""
    score, interval = estimate(fresh) if fresh else (None, None)
    threshold, random = objective.task.solved_above, objective.random_scores
    learned = None
    if len(fresh) > 1:
        gain = difference(fresh, random if len(random) > 1 else random.repeat(2))
        learned = gain.excludes_zero and objective.sign * gain.mean > 0
        plain_noise = 3 * random.std()
        if not learned and all(objective.sign * (seed - random.mean()) > plain_noise for seed in fresh):
            learned = None  # every seed is far ahead, but they are too few or too unlike for an interval to show it
    return {
        "trial": trial.number,
        "key": trial.key,
        "params": trial.params,
        "settings": trial.settings,
        "score": score,
        "interval": interval,
        "seeds": len(fresh),
        "learned": learned,
        "solved": None if score is None or threshold is None or not objective.is_return else score > threshold,
    }


def _arm_verdict(plan: Plan, result: ArmResult) -> dict[str, Any]:
    winner, confirmation = result.evidence.first[result.winner], result.confirmation
    raced = [score for trial in result.race if trial.number == result.winner for score in trial.scores]
    best = _headline(confirmation or winner, confirmation.scores if confirmation else [], result.objective) | {
        "tuning_score": winner.score,
        "race_score": float(np.mean(raced)) if raced else None,
        "command": plan.command(result.arm.settings(winner.params), winner.params),
    }
    found = effects(result)
    bounds = {
        key: {"side": side, "command": _widening_command(plan, result, key, side)}
        for key, side in bounds_reached(result.arm.space, winner.params).items()
        if found[key]["mattered"] or len(result.unled) < _ENOUGH_TO_TEST
    }
    return {
        "best": best,
        "trials": len(result.search),
        "effects": found,
        "gamma_curve": gamma_curve(result),
        "map": gamma_lr_map(result),
        "bounds": {key: bound for key, bound in bounds.items() if bound["command"]},
    }


def _best_run(store: Store, trial: Trial, objective: Objective) -> dict[str, Any]:
    runs = store.runs(trial.key, "score", "diverged")
    index = best_run(runs, objective.sign)
    seed, score, diverged = trial.seeds[index], trial.scores[index], bool(runs["diverged"][index])
    return {"key": trial.key, "label": trial.label, "seed": seed, "score": score, "diverged": diverged}


def _widening_command(plan: Plan, result: ArmResult, key: str, side: str) -> str | None:
    wider = _widened(key, result.arm.space[key], side)
    if wider is None:
        return None
    others = [text for text in plan.search_arguments if not text.lstrip("+").startswith(f"{key}=")]
    return shlex.join(["reinforce", "sweep", *plan.arguments, *others, f"{key}={wider}"])


def _widened(key: str, dimension: Dimension, side: str) -> Interval | None:
    """None where the key allows nothing further out."""
    low, high = dimension.value(0), dimension.value(1)
    is_log = dimension.scale == "log" if isinstance(dimension, Interval) else key.endswith("lr")
    if side == "upper":
        ends = [high * 10 if is_log else 2 * high - low, 1]
    else:
        ends = [low / 10 if is_log else 2 * low - high, 1 if isinstance(low, int) else 0]
    for end in ends if key in SETTINGS.keys else ends[:1]:
        try:
            end = SETTINGS.keys[key].rule.check(key, end) if key in SETTINGS.keys else end
        except InputError:
            continue
        if not low <= end <= high and (end > 0 or not is_log):
            return Interval(min(low, end), max(high, end), "log" if is_log else "linear")
    return None
