"""Lets a folder continue only with the code and the shapes that it was started with."""

import dataclasses
import json
import logging
import re
from contextlib import suppress

from reinforce.config.imports import IN_PROCESS, in_process_objects
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from reinforce.sources.digests import STALE, changed, source_digests
from reinforce.sources.trust import foreign_names, require_trust_where_due
from sweeps.config.plan import Plan
from sweeps.evaluators.old_rules import require_same_rules
from sweeps.execution.checkpoint import load_checkpoint
from sweeps.store.folder import Store
from sweeps.store.manifest import CodeChange, Manifest
from sweeps.store.run_results import read_results
from sweeps.store.verdict import Verdict

log = logging.getLogger(__name__)

_HEADING = "Changed code"
_IN_PROCESS_NAME = re.compile(rf"(?<={IN_PROCESS}:)\w+_[0-9a-f]{{8}}")


def current_code(plan: Plan) -> dict[str, str]:
    digests = source_digests(plan.structures())
    if stale := [file for file, digest in digests.items() if digest == STALE]:
        raise InputError(
            f"{', '.join(stale)} changed after this Python process imported it, so old and new code would be mixed. "
            "Reload it with importlib.reload, as well as the modules that import from it, or restart Python."
        )
    return digests


def require_trust_for_plan(store: Store, plan: Plan) -> None:
    """For a plan that was read from the folder."""
    if not plan.options.trust:
        require_trust_where_due(store.folder, _foreign_names(plan.structures()))


def require_trust_for_trials(store: Store, plan: Plan) -> None:
    """Stored trials and proposals hold settings too, which could name other code than the plan does."""
    if plan.options.trust:
        return
    trials = [*store.trials(), *map(store.trial, store.part_keys())]
    settings = [Settings.of(trial.settings) for trial in trials]
    entries = [entry for wave in store.all_waves(len(plan.arms)) for entry in wave.entries]
    for params in (*(entry.params for entry in entries), *(trial.params for trial in trials)):
        for arm in plan.arms:
            with suppress(InputError, StopIteration):  # they are another arm's
                settings.append(arm.settings(params))
    planned = _foreign_names(plan.structures())
    require_trust_where_due(store.folder, [name for name in _foreign_names(settings) if name not in planned])


def _foreign_names(settings: list[Settings]) -> list[tuple[str, str]]:
    return [name for one in {one.structure: one for one in settings}.values() for name in foreign_names(one)]


def with_stored_names(store: Store, plan: Plan) -> Plan:
    """An object of a script gets a new name after any edit. It takes its stored name if the folder may continue."""
    manifest, written = store.manifest(), json.dumps(plan.to_data())
    names = [dict.fromkeys(_IN_PROCESS_NAME.findall(text)) for text in (written, json.dumps(manifest.plan))]
    stored_names = dict(zip(*names, strict=False))
    if all(now == then for now, then in stored_names.items()):
        return plan
    renamed = Plan.from_data(json.loads(_IN_PROCESS_NAME.sub(lambda name: stored_names.get(name[0], name[0]), written)))
    if renamed.arms != Plan.from_data(manifest.plan).arms:
        return plan  # it differs in more, which is refused later
    _changed_files(store, plan, current_code(plan))
    in_process_objects.update({then: in_process_objects[now] for now, then in stored_names.items()})
    return dataclasses.replace(renamed, options=plan.options)


def checked_manifest(store: Store, plan: Plan, code: dict[str, str], shapes: dict[str, str] | None) -> Manifest:
    """The manifest with today's code in it. Raises where that would pool the results of two versions."""
    manifest = store.manifest()
    if shapes is not None and _holds_training(store):
        _require_shapes(store, shapes)
        if manifest.format == 1:
            require_same_rules(store, plan.structures())
    if manifest.code is None and code:
        log.warning(
            "%s was made before results recorded their code, so a change to %s cannot be noticed.",
            store.name,
            ", ".join(code),
        )
    changes = list(manifest.code_changes)
    if files := _changed_files(store, plan, code):
        changes.append(CodeChange(files, trials=len(store.keys())))
    return dataclasses.replace(manifest, code=code, shapes=shapes, code_changes=changes)


def _changed_files(store: Store, plan: Plan, code: dict[str, str]) -> list[str]:
    before = store.manifest().code
    files = [] if before is None else changed(before, code)
    if not files or not _holds_training(store):
        return []
    if plan.options.code_changed != "harmless":
        raise InputError(
            f"The code behind {store.name} has changed: {', '.join(files)}. Its stored results are those of the old "
            "code. Start afresh under another name, or add code_changed=harmless if the change affects no result."
        )
    return files


def _holds_training(store: Store) -> bool:
    return store.is_finished() or bool(
        store.keys() or store.part_keys() or read_results(store) or load_checkpoint(store.checkpoint)
    )


def _require_shapes(store: Store, shapes: dict[str, str]) -> None:
    before = store.manifest().shapes
    if before is not None:
        store.require_shapes(before, shapes)
    elif scored := next((trial for trial in store.trials() if trial.scores), None):  # format 1 has only the weights
        store.policy(scored.key, int(store.runs(scored.key, "policy.seed")["policy.seed"][0])).check_layers()


def with_code_changes(verdict: Verdict, manifest: Manifest) -> Verdict:
    lines = [line for line in verdict.lines if line[0] != _HEADING]
    for change in manifest.code_changes:
        files = ", ".join(change.files)
        lines.append((_HEADING, f"{files}, with {change.trials} trials stored. The change was declared harmless."))
    return dataclasses.replace(verdict, lines=lines)
