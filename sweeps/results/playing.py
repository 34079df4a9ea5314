"""Loads a result's policy, and plays it in its own environment or in a changed one."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from reinforce.config.arguments import as_written
from reinforce.config.schema import FLAG, Flat, optional, whole
from reinforce.config.settings import Settings
from reinforce.errors import InputError, suggest
from reinforce.export.saved import SavedPolicy
from reinforce.export.shapes import exported_spaces, spaces_of
from reinforce.sources.digests import source_digests
from reinforce.sources.trust import foreign_names, require_trust_where_due
from reinforce.training.rules import rule_scores
from sweeps.analysis.intervals import estimate
from sweeps.config.overlay import DELETED, overlay
from sweeps.evaluators.old_rules import as_trained
from sweeps.evaluators.tryouts import held_out
from sweeps.store.completeness import is_whole
from sweeps.store.verdict import BestRun

if TYPE_CHECKING:
    from sweeps.results import Results

log = logging.getLogger(__name__)


def load_policy(results: "Results", seed: int | None, changes: Sequence[str], trust: bool) -> SavedPolicy:
    """`changes` are overrides of the environment, of `reference` and of `test`."""
    values = _read(changes)
    run = _best_run(results, values.pop("env", None) if results.verdict.best_runs else None)
    seed = optional(whole(0, 2**63)).check("seed", seed)
    trial = results.required_trial(run.key)
    saved = results.store.policy(trial.key, run.seed if seed is None else seed)
    if not (FLAG.check("trust", trust) or results.trust):
        require_trust_where_due(results.folder, foreign_names(saved.settings))
    _name_changed_code(results, saved)
    saved = replace(saved, settings=replace(as_trained(trial.settings), reference=None))
    if is_whole(model := results.store.model_folder(run) / "policy.npz"):
        results.store.require_shapes(exported_spaces(model), spaces_of(saved.policy.task))
    saved.check_layers()
    return _changed(saved, values) if values else saved


def evaluate(saved: SavedPolicy, episodes: int, greedy: bool) -> dict[str, Any]:
    returns = saved.returns(episodes, greedy=greedy)
    found = estimate(returns)
    figures: dict[str, Any] = {"score": found.mean, "interval": found.interval, "episodes": episodes}
    if saved.settings.reference:
        rule = rule_scores(saved.settings.reference, saved.policy.task, saved.seed, episodes)
        gap = estimate(returns - rule)
        versus = {"difference": gap.mean, "interval": gap.interval, "reference_score": float(rule.mean())}
        figures["versus_reference"] = versus
    return figures


def is_a_change(key: str) -> bool:
    return key.lower() in ("env", "reference", "test") or key.lower().startswith("env.")


def _read(changes: Sequence[str]) -> Flat:
    if not changes:  # Hydra is slow to import
        return {}
    from sweeps.config.keys import canonical
    from sweeps.config.overrides import parse_override

    values = {}
    for override in map(parse_override, changes):
        if not is_a_change(override.key):
            raise InputError(f"{override.text}: a trained policy can be played with other env.* keys, but no others.")
        key = "test" if override.key.lower() == "test" else canonical(override.key)
        values[key] = DELETED if override.value is DELETED else as_written(key, override.given)
    return values


def _best_run(results: "Results", env: Any) -> BestRun:
    runs = {str(run.env): run for run in results.verdict.best_runs}
    named = [name for name in runs if str(env).lower() in (name.lower(), name.rpartition(":")[2].lower())]
    env = named[0] if len(named) == 1 else env
    if runs and env not in runs:
        raise InputError(
            f"{results.name} has a policy for each of {', '.join(runs)}. "
            f"Choose one, as in env={next(iter(runs))}.{suggest(str(env or ''), runs)}"
        )
    return runs[env] if runs else results.verdict.best_run


def _changed(saved: SavedPolicy, values: Flat) -> SavedPolicy:
    settings = saved.settings
    if FLAG.check("test", values.pop("test", False)):
        if not settings.env.test_kwargs:
            raise InputError(
                "test=true: it was trained without env.test_kwargs. Give the change as env.kwargs.KEY=VALUE."
            )
        settings = held_out(settings)
    if "env" in values:  # another environment, with its preset's task
        from sweeps.config.builder import make_plan

        settings = replace(settings, env=make_plan("train", [f"env={values.pop('env')}"]).arms[0].settings({}).env)
    if any(key.startswith("env.test_kwargs") for key in values):
        raise InputError("To play a changed environment, give the change as env.kwargs.KEY=VALUE.")
    settings = Settings.of(overlay(settings.flat, values))
    return replace(saved.on(settings.env), settings=settings)


def _name_changed_code(results: "Results", saved: SavedPolicy) -> None:
    before, now = results.manifest.code, source_digests([saved.settings])
    # Other trials may have used more files than this one, so only this one's are compared.
    changed = [file for file in now if before is not None and before.get(file) != now[file]]
    if changed and changed != results.changed_code:
        log.warning("%s changed since %s was trained: old weights meet new code.", ", ".join(changed), results.name)
    if before is None and now:
        log.info("%s has no record of its code, so a change to %s cannot be noticed.", results.name, ", ".join(now))
    results.changed_code = changed
