"""Finds the files that a finished folder has lost."""

import functools
import logging
import zipfile
from pathlib import Path

import yaml

from sweeps.store.folder import Store
from sweeps.store.migrations import infer_trial_keys

log = logging.getLogger(__name__)

_MODEL_TEXTS = (
    "MLmodel",
    "requirements.txt",
    *(f"code/reinforce_{name}.py" for name in ("policy", "inputs", "spaces", "actions")),
)


def missing_files(store: Store) -> list[Path]:
    """The trial files, `model/` and `best.yaml` that are gone or damaged. An unfinished folder lacks nothing yet.

    Format 1 did not record which trials raced, so a lost one may be named as `trials/race1-?????.npz`.
    """
    verdict = store.verdict()
    if verdict is None:
        return []
    manifest, present = store.manifest(), store.keys()
    whole = [key for key in present if is_whole(store.trial_path(key))]
    if manifest.trial_scores is not None:
        expected = list(manifest.trial_scores)
    else:
        searched = {key: store.trial(key) for key in whole if key.startswith("search")}
        settings = {key: trial.params for key, trial in searched.items() if trial.scores}
        expected = infer_trial_keys(manifest.plan, verdict, present, settings)
    if manifest.is_suite:
        expected += [f"{key}-{part}" for key in expected for part in range(len(manifest.environments))]
        whole += [key for key in store.part_keys() if is_whole(store.trial_path(key))]
    missing = [store.trial_path(key) for key in sorted(set(expected) - set(whole))]
    if not _holds_settings(store.folder / "best.yaml"):
        missing.append(store.folder / "best.yaml")
    models = [] if manifest.own_trainer else map(store.model_folder, verdict.exported_runs)
    missing += [folder for folder in models if not _holds_model(folder, manifest.model_files)]
    return missing


def damaged_trials(store: Store) -> list[Path]:
    return [path for path in map(store.trial_path, (*store.keys(), *store.part_keys())) if not is_whole(path)]


def warn_of_missing_files(store: Store) -> list[Path]:
    """For readers that go on without them. Returns them, or an unfinished folder's damaged trials."""
    missing = missing_files(store) if store.is_finished() else damaged_trials(store)
    for path in missing:
        log.warning("%s is missing or damaged, and is left out. `%s` rebuilds it.", path, store.command("resume"))
    return missing


def is_whole(path: Path) -> bool:
    """Whether this .npz is one of ours, and its checksums hold."""
    try:
        status = path.stat()
    except OSError:
        return False
    return _is_whole(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@functools.lru_cache(maxsize=2**16)  # MLflow's mirror asks several times for each version of a file
def _is_whole(path: Path, version: tuple[int, ...]) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "header.json.npy" in archive.namelist() and archive.testzip() is None
    except (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


def _holds_settings(path: Path) -> bool:
    try:
        return isinstance(yaml.safe_load(path.read_bytes()), dict)
    except (OSError, yaml.YAMLError):
        return False


def _holds_model(folder: Path, listed: list[str]) -> bool:
    if not all((folder / name).is_file() for name in listed):
        return False
    texts = [folder / name for name in _MODEL_TEXTS]
    return is_whole(folder / "policy.npz") and all(path.is_file() and path.stat().st_size for path in texts)
