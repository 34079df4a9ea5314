"""The run that a result starts from under `init=NAME`.

A plan names it as NAME@DIGEST, which can mean no other weights. The result's folder keeps a copy as init.npz, so NAME
may later be extended, replaced or deleted.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from reinforce.arrays import Arrays, select
from reinforce.config.schema import Flat
from reinforce.errors import InputError, ReinforceError
from reinforce.files import read_arrays, write_arrays
from sweeps.store.completeness import is_whole
from sweeps.store.folder import OUTPUTS, Store, typed
from sweeps.store.migrations import observation_statistics
from sweeps.store.verdict import Objective

_FILE = "init.npz"
_PINNED = re.compile(r"(.+)@([0-9a-f]{10})", re.DOTALL)


@dataclass(frozen=True)
class OriginRun:
    """The header of init.npz."""

    name: str  # of its result, or the path that was given
    seed: int
    score: float
    objective: Objective
    settings: Flat
    evaluation_episodes: int
    shapes: dict[str, str]  # as the manifest has them; format 1 has none


@dataclass(frozen=True, eq=False)
class Origin:
    run: OriginRun
    arrays: Arrays  # its `policy.*` and `learned.*`, as a population of one
    folder: Path  # from which this was read

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self.run.settings, sort_keys=True).encode())
        for name in sorted(self.arrays):
            digest.update(name.encode() + self.arrays[name].tobytes())
        return digest.hexdigest()[:10]

    @property
    def reference(self) -> str:
        return f"{self.run.name}@{self.digest}"

    def keep_in(self, store: Store) -> None:
        if not any(copy.digest == self.digest for copy in _copies([store.folder])):
            write_arrays(store.folder / _FILE, msgspec.to_builtins(self.run), self.arrays)


def find_origin(reference: str, continued: Store | None = None) -> Origin:
    """`continued` is the folder of the command that asks, which may have been started from it already."""
    own = list(_copies([continued.folder] if continued else []))
    pinned = None if _names_a_result(reference) else _PINNED.fullmatch(reference)
    if not pinned:
        if own and own[0].run.name == reference and not _names_a_result(reference):
            return own[0]
        try:
            return _best_run(reference)
        except ReinforceError as error:
            raise InputError(f"init={reference}: {error}") from None
    name, digest = pinned.groups()
    for origin in _candidates(name, own):
        if origin.digest == digest:
            return Origin(replace(origin.run, name=name), origin.arrays, origin.folder)
    raise InputError(
        f"init={reference}: {name} no longer holds that policy, and no result in {OUTPUTS.absolute()} has a copy as "
        f"its {_FILE}. Restore either, or start afresh from today's best policy with init={name}."
    )


def _names_a_result(name: str) -> bool:
    return Store(OUTPUTS / name).exists() or Store(name).exists()


def _candidates(name: str, own: list[Origin]) -> Iterator[Origin]:
    yield from own
    with suppress(ReinforceError):
        yield _best_run(name)
    yield from _copies(sorted(path.parent for path in OUTPUTS.glob(f"*/{_FILE}")))


def _copies(folders: list[Path]) -> Iterator[Origin]:
    """Of those that have one which can be read."""
    for folder in folders:
        with suppress(ReinforceError):
            header, arrays = read_arrays(folder / _FILE)
            yield Origin(typed(header, OriginRun, folder / _FILE), arrays, folder.absolute())


def _best_run(name: str) -> Origin:
    store = Store.find(name)
    manifest, verdict = store.manifest(), store.verdict()
    if manifest.own_trainer:
        raise InputError(f"{store.name} was trained by your own trainer, so it holds no policy.")
    if manifest.environments:
        raise InputError(
            f"{store.name} has a policy for each of several environments. Train on one, and start from that."
        )
    if verdict is None:
        raise InputError(f"{store.name} is not finished. Continue it with `{store.command('resume')}`.")
    best = verdict.best_run
    if best.diverged:
        raise InputError(f"Every run of the best setting of {store.name} diverged, so it has no policy to start from.")
    if not is_whole(path := store.trial_path(best.key)):
        raise InputError(f"{path} is missing or damaged. `{store.command('resume')}` rebuilds it.")
    policies = store.runs(best.key, "policy.", "learned.")
    arrays = select(policies, np.flatnonzero(policies.pop("policy.seed") == best.seed))
    # Where seeds were added to a training of format 1, the earlier ones have NaN for what it did not keep.
    arrays = {name: each for name, each in arrays.items() if not (each.size and np.isnan(each).all())}
    if not len(arrays.get("policy.observation.scale", ())):
        raise InputError(f"{path} holds no policy of its best run, seed {best.seed}.")
    if "learned.observation.count" not in arrays:
        runs = store.runs(best.key, "seed", "played.steps")
        arrays |= observation_statistics(arrays, runs["played.steps"][runs["seed"] == best.seed])
    settings, episodes = store.trial(best.key).settings, manifest.plan["options"]["sweep.evaluation_episodes"]
    run = OriginRun(name, best.seed, best.score, verdict.objective, settings, episodes, manifest.shapes or {})
    return Origin(run, arrays, store.folder)
