"""Claims a command's folder in outputs/: a new one, or one to continue if it holds the same plan."""

import contextlib
import itertools
import logging
import re
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from reinforce.errors import InputError, ReinforceError
from sweeps.config.plan import Plan
from sweeps.driver.extending import extended, is_extension
from sweeps.driver.repairs import set_aside_damaged_files
from sweeps.driver.same_code import checked_manifest, require_trust_for_trials, with_code_changes
from sweeps.evaluators.interface import Evaluator
from sweeps.store import provenance
from sweeps.store.annotations import annotate
from sweeps.store.folder import OUTPUTS, Store
from sweeps.store.locks import LOOK_SECONDS
from sweeps.store.manifest import FORMAT, Manifest

log = logging.getLogger(__name__)


@contextlib.contextmanager
def claim(
    plan: Plan, command: str, evaluator: Evaluator, code: dict[str, str], store: Store | None = None
) -> Iterator[Store]:
    """Holds the folder's lock, which the system releases however the process ends."""
    try:
        store = store or Store(_make_folder(plan))
        lock = filelock.FileLock(store.lock, timeout=LOOK_SECONDS)
        lock.acquire()
    except filelock.Timeout as busy:
        name = Path(busy.lock_file).parent.name
        raise InputError(f"{name} is in use by another process. Wait for it, or choose another name.") from None
    except OSError as error:
        raise ReinforceError(f"Cannot write to {OUTPUTS.absolute()}: {error.strerror or error}.") from error
    try:
        if store.exists():
            _continue(store, plan, evaluator, code)
        else:
            store.save_manifest(_new_manifest(plan, command, evaluator, code))
        annotate(store, plan.options.tags, plan.options.note)
        for leftover in (*store.folder.glob(".checkpoint*.partial"), *store.folder.glob("*/.*.partial")):
            leftover.unlink()
        yield store
    finally:
        lock.release()


def _new_manifest(plan: Plan, command: str, evaluator: Evaluator, code: dict[str, str]) -> Manifest:
    return Manifest(
        FORMAT,
        id=uuid.uuid4().hex,
        created=time.time(),
        git_commit=provenance.git_commit(),
        kind="train" if plan.kind == "train" else "sweep",
        command=command,
        env=plan.subject,
        compiled=evaluator.compiled,
        sign=evaluator.objective.sign,
        versions=provenance.versions(),
        plan=plan.to_data(),
        code=code,
        shapes=evaluator.shapes,
        own_trainer=plan.has_own_trainer,
        can_be_solved=evaluator.can_be_solved,
        environments=plan.environments,
        is_suite=bool(plan.suite),
    )


def _make_folder(plan: Plan) -> Path:
    OUTPUTS.mkdir(exist_ok=True)
    if plan.options.name:
        folder = OUTPUTS / plan.options.name
        folder.mkdir(exist_ok=True)
        foreign = not Store(folder).exists() and any(not path.name.startswith(".") for path in folder.iterdir())
        if foreign:
            raise InputError(f"name={plan.options.name}: {folder} holds other files. Choose another name.")
        return folder
    env = "study" if plan.environments else re.sub(r"\W+", "-", plan.subject.rpartition(":")[2]).lower()[:40]
    stem = f"{env}-{time.strftime('%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        folder = OUTPUTS / (stem if attempt == 1 else f"{stem}-{attempt}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _continue(store: Store, plan: Plan, evaluator: Evaluator, code: dict[str, str]) -> None:
    manifest = store.manifest()
    stored = Plan.from_data(manifest.plan)
    grows = is_extension(store, stored, plan)
    set_aside_damaged_files(store)
    require_trust_for_trials(store, plan)
    current = checked_manifest(store, plan, code, evaluator.shapes)
    if differing := provenance.differences(manifest.versions, provenance.numerics()):
        log.warning("%s was started on another setup (%s), so it may not replay exactly.", store.name, differing)
    if evaluator.compiled != manifest.compiled:
        log.warning("%s was started on the other engine, so it will not replay exactly.", store.name)
    if grows:
        current = extended(store, current, plan)
    verdict = store.verdict()
    if verdict is None:
        store.save_manifest(current)
    elif current.code_changes != manifest.code_changes:
        store.save_verdict(with_code_changes(verdict, current))
        store.save_manifest(current)
