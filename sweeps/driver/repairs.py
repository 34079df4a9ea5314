"""Mends a folder that lacks something: lost files, or the proposals behind its checkpoint."""

import logging
from pathlib import Path

from reinforce.arrays import Arrays
from reinforce.config.schema import Flat
from reinforce.errors import InputError, ReinforceError
from reinforce.files import writing
from sweeps.config.arm import Arm
from sweeps.config.plan import Plan
from sweeps.config.space import Choice
from sweeps.execution.checkpoint import load_checkpoint, save_checkpoint
from sweeps.store.completeness import damaged_trials, is_whole
from sweeps.store.folder import Store
from sweeps.store.trial import split_key, trial_key
from sweeps.store.verdict import Verdict

log = logging.getLogger(__name__)


def set_aside_damaged_files(store: Store) -> None:
    """Renames each damaged file, so that it counts as lost and is made again."""
    damaged = damaged_trials(store)
    if store.earlier_seeds.exists() and not is_whole(store.earlier_seeds):
        damaged.append(store.earlier_seeds)
    try:
        store.verdict()
    except ReinforceError:
        damaged.append(store.folder / "verdict.json")
    for path in damaged:
        log.warning("%s is damaged, and is set aside as %s.damaged.", path, path.name)
        with writing(path):
            path.replace(path.with_name(f"{path.name}.damaged"))
    for trial in store.trials() if store.manifest().is_suite else ():
        if not all(store.has(trial_key(trial.stage, trial.number, part)) for part in range(trial.parts)):
            with writing(store.folder):  # it only sums up its parts, and must follow the one that is trained again
                store.trial_path(trial.key).unlink()


def recover_proposals(store: Store, plan: Plan) -> dict[str, Flat]:
    """By key, the params of the checkpoint's trials whose wave is not stored.

    Format 1 stored no waves, but a run's state holds its batchable values. A run whose proposal cannot be
    told is dropped from the checkpoint, and trained again.
    """
    records = load_checkpoint(store.checkpoint)
    waves = store.all_waves(len(plan.arms))
    known = {(wave.stage, entry.number) for wave in waves for entry in wave.entries}
    searching = {key for key, _ in records if key.startswith("search") and not store.has(key)}
    unknown = {key for key in searching if split_key(key) not in known}
    recovered: dict[str, Flat] = {}
    for (key, _), record in records.items():
        if key in unknown and key not in recovered and not plan.suite:
            params = _proposal(plan, split_key(key)[1], record.state)
            if params is not None:
                recovered[key] = params
    if lost := unknown - recovered.keys():
        log.warning("The checkpoint does not tell the settings of %s, so they start again.", ", ".join(sorted(lost)))
        save_checkpoint(store.checkpoint, {run: record for run, record in records.items() if run[0] not in lost})
    return recovered


def _proposal(plan: Plan, number: int, state: Arrays) -> Flat | None:
    for arm in plan.arms:
        if number in (numbers := plan.trial_numbers(arm)):
            is_in_a_grid = plan.budget(arm).sampler == "grid" and numbers.index(number) < len(arm.grid())
            return arm.grid()[numbers.index(number)] if is_in_a_grid else _params_in(state, arm)
    return None


def _params_in(state: Arrays, arm: Arm) -> Flat | None:
    params = {}
    for key, dimension in arm.space.items():
        if key not in arm.structures()[0].batchable or key not in state:  # a run that has stopped holds none
            return None
        value = state[key].item()
        if isinstance(dimension, Choice):
            params[key] = next((choice for choice in dimension.values if choice == value), value)
        else:
            params[key] = int(value) if dimension.integer else value
    try:
        return arm.applicable(params)
    except InputError:
        return None


def check_rebuilt(store: Store, rebuilt: list[Path], stored: Verdict, again: Verdict) -> None:
    """A trial that came out differently is removed again, so that the folder never contradicts its verdict."""
    expected = store.manifest().trial_scores
    if expected is not None:
        wrong = [store.trial_path(t.key) for t in store.trials() if (t.key, t.score) not in expected.items()]
    else:
        wrong = [] if _winners(stored) == _winners(again) else rebuilt
    with writing(store.folder):
        for path in wrong:
            path.unlink()
    if wrong:
        raise ReinforceError(
            f"{', '.join(path.name for path in wrong)} came out differently this time, and was not kept. The verdict "
            f"of {store.name} stands. To judge anew, delete {store.folder / 'verdict.json'} and resume."
        )


def _winners(verdict: Verdict) -> list[tuple[object, ...]]:
    winners = [verdict.best, *(arm.best for arm in verdict.arms)]
    return [(best.key, best.params, best.score, best.tuning_score, best.race_score) for best in winners]
