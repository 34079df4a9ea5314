"""What `--json` prints."""

import math
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from reinforce.arrays import Arrays
from sweeps.results.study_json import method_json, study_json, tryout_json
from sweeps.store.completeness import is_whole
from sweeps.store.trial import Trial
from sweeps.store.verdict import Ablation, Findings, ProfilePoint, Winner

if TYPE_CHECKING:
    from sweeps.results import Results


def to_json(results: "Results") -> dict[str, Any]:
    summary = {
        "name": results.name,
        "folder": str(results.folder),
        "tags": results.tags,
        "note": results.note,
        "compiled": results.manifest.compiled,
        "steps": sum(trial.steps for trial in results.records),
        "train_seconds": sum(trial.seconds for trial in results.records),
        "objective": results.verdict.objective.name,
        "random_score": results.verdict.random_score,
    }
    if results.verdict.study:
        summary["study"] = study_json(results.verdict.study)
    if results.verdict.kind == "train":
        best = results.best
        figures = {name: best[name] for name in best if name not in ("trial", "params", "tuning_score")}
        parts = results.store.parts(results.required_trial(results.verdict.best.key), without=results.missing)
        return summary | figures | {"best": best, "runs": [run for part in parts for run in _runs_json(results, part)]}
    searched, leader = [trial for trial in results.records if trial.stage == "search"], results.verdict.leader
    return summary | {
        "best": results.best,
        "trials": [{"number": t.number, "params": t.params, "state": t.state, "score": t.score} for t in searched],
        "best_run": asdict(results.verdict.best_run),
        **_findings_json(leader),
        "arms": [_arm_json(arm) for arm in results.verdict.arms],
        "cross_checks": [asdict(check) for check in results.verdict.cross_checks],
        "winners": [winner_json(results, arm.best) for arm in results.verdict.arms],
    }


def _arm_json(arm: Findings) -> dict[str, Any]:
    """In the order of `winners`."""
    gap = arm.versus_best and {"difference": arm.versus_best.mean, "interval": arm.versus_best.interval}
    return {"name": arm.name, "command": arm.best.command, "versus_best": gap} | _findings_json(arm)


def _findings_json(arm: Findings) -> dict[str, Any]:
    return {
        "effects": {key: asdict(effect) for key, effect in arm.effects.items()},
        "tied_gamma": arm.gamma_curve["tied"] if arm.gamma_curve else arm.tied_gamma,
        "gamma_profile": [_profile_json(point) for point in arm.gamma_profile],
        "ablations": [_ablation_json(ablation) for ablation in arm.ablations],
    }


def winner_json(results: "Results", best: Winner) -> dict[str, Any]:
    if best.score is not None and best.median is None and is_whole(results.store.trial_path(best.key)):
        scores, sign = results.store.trial(best.key).scores, results.verdict.objective.sign  # format 1 stored neither
        best = replace(best, median=float(np.median(scores)), worst=min(scores, key=lambda score: sign * score))
    names = ("trial", "params", "tuning_score", "score", "interval", "median", "worst", "failed")
    figures = {name: getattr(best, name) for name in names} | tryout_json(best.tryout)
    verdict, method = results.verdict, results.verdict.method_of(best)
    if verdict.study and method and results.manifest.is_suite:
        figures |= {name: method_json(method, verdict.study)[name] for name in ("iqm", "by_env")}
        for env, tryout in best.tryouts.items():
            figures["by_env"][env] |= tryout_json(tryout)
    return figures


def _runs_json(results: "Results", trial: Trial) -> list[dict[str, Any]]:
    runs = results.store.runs(trial.key, "diverged", "played.episodes", "episodes.", "measure.")
    states = trial.run_states(runs["diverged"])
    if results.manifest.own_trainer:
        histories = _reported_scores(results.store.runs(trial.key, "curve.steps", "curve.score"))
    else:
        histories = _played_episodes(runs)
    measures = {name.removeprefix("measure."): runs[name].tolist() for name in runs if name.startswith("measure.")}
    return [
        {
            **trial.params,
            "seed": seed,
            "state": states[run],
            "score": trial.scores[run] if trial.scores else None,
            **histories[run],
            "measures": {
                name: values[run] if math.isfinite(values[run]) else None for name, values in measures.items()
            },
        }
        for run, seed in enumerate(trial.seeds)
    ]


def _played_episodes(runs: Arrays) -> list[dict[str, Any]]:
    ends = runs["played.episodes"].cumsum()[:-1]
    by_run = zip(np.split(runs["episodes.returns"], ends), np.split(runs["episodes.lengths"], ends), strict=True)
    return [{"returns": returns.tolist(), "lengths": lengths.tolist()} for returns, lengths in by_run]


def _reported_scores(runs: Arrays) -> list[dict[str, Any]]:
    by_run = zip(runs["curve.steps"], runs["curve.score"], np.isfinite(runs["curve.score"]), strict=True)
    return [{"steps": steps[known].tolist(), "scores": scores[known].tolist()} for steps, scores, known in by_run]


def _profile_json(point: ProfilePoint) -> dict[str, Any]:
    figures = {"gamma": point.gamma, "params": point.params, "score": point.score, "interval": point.score_interval}
    return figures | {"seeds": point.seeds, "failed": point.failed, "command": point.command}


def _ablation_json(ablation: Ablation) -> dict[str, Any]:
    figures = {"key": ablation.key, "value": ablation.value, "difference": ablation.gap.mean}
    figures |= {"interval": ablation.gap.interval, "score": ablation.score, "seeds": ablation.seeds}
    return figures | {"failed": ablation.failed, "command": ablation.command}
