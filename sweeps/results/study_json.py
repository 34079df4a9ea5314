"""A study's figures and a tryout's, as `--json` prints them."""

from dataclasses import asdict
from typing import Any

from sweeps.store.estimate import Estimate
from sweeps.store.study import Gap, Method, Study
from sweeps.store.verdict import Tryout


def study_json(study: Study) -> dict[str, Any]:
    return {
        "scales": {env: asdict(scale) for env, scale in study.scales.items()},
        "methods": [method_json(method, study) for method in study.methods],
        "differences": [_gap_json(gap) for gap in study.gaps],
    }


def method_json(method: Method, study: Study) -> dict[str, Any]:
    by_env = {env: _scored(own.score) for env, own in method.by_env.items()}
    for env, scale in study.scales.items():
        by_env[env]["normalized"] = float(scale.normalize(by_env[env]["score"]))
    return {"name": method.name, **_scored(method.mean), "iqm": _scored(method.iqm), "by_env": by_env}


def tryout_json(tryout: Tryout | None) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    if tryout and tryout.is_held_out:
        figures["test"] = _scored(tryout.score) | {"of": tryout.of}
    if tryout and (gap := tryout.versus_rule):
        sides = {"score": tryout.score.mean, "reference_score": tryout.rule_score, "of": tryout.of}
        figures["versus_reference"] = {"difference": gap.mean, "interval": gap.interval} | sides
    return figures


def _gap_json(gap: Gap) -> dict[str, Any]:
    difference, chance = gap.difference, gap.probability
    figures = {"mean": difference.mean, "interval": difference.interval, "differs": difference.excludes_zero}
    return {"a": gap.a, "b": gap.b, **figures, "improvement": {"probability": chance.mean, "interval": chance.interval}}


def _scored(found: Estimate) -> dict[str, Any]:
    return {"score": found.mean, "interval": found.interval}
