"""The folder of one sweep or training. These files are the truth; MLflow and the report are views of them.

    manifest.json            what was asked, by which command, with which versions
    waves/<arm>-<n>.json     each decision of a sweep: trials and their seeds, written before they train
    trials/<stage>-<n>.npz   one setting's seeds at one stage: a JSON header, and arrays with the seed as first axis
    trials/<stage>-<n>-<e>.npz  its runs on each environment, where it trains on several
    scales.json              what normalises those environments' scores
    init.npz                 the policy and critic that `init` named, if any
    checkpoint.npz           unfinished runs; gone at the end
    ended-runs.jsonl         the same for a user's trainer
    earlier-seeds.npz        a training's trial, while seeds are added to it
    progress.jsonl           the stage and the growing curves, for those who watch; gone at the end
    annotations.json         tags and the note
    runs/<key>/<seed>/       the files of a run of a user's trainer
    verdict.json             written last, so it marks the folder as finished

Everything is plain data, and every file appears whole or not at all.
"""

import dataclasses
import logging
import os
import re
import shlex
import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from reinforce.arrays import Arrays, select
from reinforce.config.settings import Settings
from reinforce.errors import InputError, ReinforceError, suggest
from reinforce.files import read_arrays, read_json, write_arrays, write_json, writing
from sweeps.store.locks import is_locked
from sweeps.store.manifest import FORMAT, Manifest
from sweeps.store.trial import STAGE_PATTERN, Trial, split_key, stage_order, trial_key
from sweeps.store.verdict import BestRun, Verdict
from sweeps.store.wave import Wave

if TYPE_CHECKING:
    from reinforce.export.saved import SavedPolicy

log = logging.getLogger(__name__)

T = TypeVar("T")

OUTPUTS = Path("outputs")
_KEY = re.compile(rf"({STAGE_PATTERN})-([0-9]{{5}}|[1-9][0-9]{{5,}}|\?{{5}})")
_PART_KEY = re.compile(rf"{_KEY.pattern}-[0-9]+")
# Waiting for the disk takes milliseconds a file, in which no worker trains. So a trial that took fewer seconds than
# the first is only synced with the verdict, and one below the second never. `resume` retrains what a power cut damaged.
_WORTH_A_SYNC_AT_ONCE, _WORTH_A_SYNC = 1.0, 0.002
_REPORT = ("report.html", "trials.csv", "runs.csv", "curves.csv", "table.md", "table.tex")
_VIEWS = ("best.yaml", "optuna.journal", *_REPORT, "policy.gif", "tables.json")


class Store:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        self.name = self.folder.name
        self.checkpoint = self.folder / "checkpoint.npz"
        self.ended_runs = self.folder / "ended-runs.jsonl"
        self.earlier_seeds = self.folder / "earlier-seeds.npz"
        self.progress = self.folder / "progress.jsonl"
        self.annotations = self.folder / "annotations.json"
        self.lock = self.folder / ".lock"
        self.run_folders = self.folder / "runs"
        self.tables = self.folder / "tables.json"
        self.scales = self.folder / "scales.json"
        self.gif = self.folder / "policy.gif"
        self._unsynced: list[Path] = []

    @staticmethod
    def find(name: str | Path | None = None) -> "Store":
        """By its name in outputs/ or by its path; the latest when there is no name."""
        if name is None:
            if not (stores := Store.all()):
                raise InputError(f"There are no results in {OUTPUTS.absolute()}. Run `reinforce sweep` first.")
            return stores[-1]
        for store in (Store(OUTPUTS / name), Store(name)):
            if store.exists():
                return store
        hint = suggest(str(name), [store.name for store in Store.all()])
        raise InputError(f"There are no results named {name} in {OUTPUTS.absolute()}.{hint}")

    @staticmethod
    def all() -> list["Store"]:
        """Oldest first. Other tools also write to outputs/, so what cannot be read is passed over."""
        created = {}
        for path in OUTPUTS.glob("*/manifest.json"):
            try:
                created[Store(path.parent)] = float(read_json(path)["created"])
            except (ReinforceError, KeyError, TypeError, ValueError):
                if (path.parent / "trials").is_dir():
                    log.warning("%s is damaged, so %s is left out.", path, path.parent.name)
        return sorted(created, key=created.__getitem__)

    def exists(self) -> bool:
        return (self.folder / "manifest.json").is_file()

    def is_running(self) -> bool:
        """Whether a command trains in it now."""
        return is_locked(self.lock)

    @property
    def address(self) -> str:
        """Its name if it lies in outputs/, and otherwise its path."""
        return self.name if Store(OUTPUTS / self.name).folder == self.folder else str(self.folder)

    def command(self, verb: str) -> str:
        """How to type a command that takes these results."""
        return shlex.join(["reinforce", verb, self.address])

    def manifest(self) -> Manifest:
        manifest = read_json(self.folder / "manifest.json")
        if not isinstance(manifest.get("format"), int):
            raise InputError(f"{self.folder} was not written by reinforce.")
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{self.folder} is in format {manifest['format']}, and this version of reinforce reads up to format "
                f"{FORMAT}. Upgrade reinforce to open it."
            )
        return typed(manifest, Manifest, self.folder / "manifest.json")

    def save_manifest(self, manifest: Manifest) -> None:
        write_json(self.folder / "manifest.json", dataclasses.asdict(manifest) | {"format": FORMAT})

    def require_shapes(self, before: dict[str, str], now: dict[str, str]) -> None:
        for part in before:
            if before[part] != now[part]:
                raise InputError(
                    f"The {part} has changed since {self.name} was trained, so its weights no longer fit.\n"
                    f"  then: {before[part]}\n  now:  {now[part]}\nRestore it, or train again under another name."
                )

    def waves(self, arm: int) -> list[Wave]:
        """An arm's waves before the first that is lost or damaged. Later ones rest on that, and are decided again."""
        found: list[Wave] = []
        with suppress(ReinforceError):
            while (path := self._wave_path(arm, len(found))).is_file():
                wave = typed(read_json(path), Wave, path)
                if not wave.entries or not re.fullmatch(STAGE_PATTERN, wave.stage):
                    break
                found.append(wave)
        return found

    def all_waves(self, arms: int) -> list[Wave]:
        return [wave for arm in range(arms) for wave in self.waves(arm)]

    def save_wave(self, arm: int, step: int, wave: Wave) -> None:
        with writing(self.folder):
            self._wave_path(arm, step + 1).unlink(missing_ok=True)  # it followed a wave that was lost
        write_json(self._wave_path(arm, step), msgspec.to_builtins(wave))

    def keys(self) -> list[str]:
        """The keys of the finished trials, in the order of stages and numbers."""
        keys = [path.stem for path in self.folder.glob("trials/*.npz") if _KEY.fullmatch(path.stem)]
        places = {key: split_key(key) for key in keys if not key.endswith("?")}
        return sorted(places, key=lambda key: (stage_order(places[key][0]), places[key][1]))

    def part_keys(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("trials/*-*-*.npz") if _PART_KEY.fullmatch(path.stem))

    def parts(self, trial: Trial, without: Container[Path] = ()) -> list[Trial]:
        """The stored trials that hold this trial's runs: one for each of several environments, or else itself."""
        keys = [trial_key(trial.stage, trial.number, part) for part in range(trial.parts)]
        return [self.trial(key) for key in keys if self.trial_path(key) not in without] if keys else [trial]

    def has(self, key: str) -> bool:
        return self.trial_path(key).is_file()

    def trial(self, key: str) -> Trial:
        path = self.trial_path(key)
        return typed(read_arrays(path, prefixes=())[0], Trial, path)

    def trials(self, stage: str = "", without: Container[Path] = ()) -> list[Trial]:
        keys = [key for key in self.keys() if key.startswith(stage) and self.trial_path(key) not in without]
        return [self.trial(key) for key in keys]

    def set_seeds_aside(self, key: str) -> None:
        """The trial then counts as unfinished, so that the runs which join it are kept in the checkpoint."""
        with writing(self.earlier_seeds):
            self.trial_path(key).replace(self.earlier_seeds)

    def seeds_set_aside(self) -> tuple[Trial, Arrays] | None:
        if not self.earlier_seeds.is_file():
            return None
        header, arrays = read_arrays(self.earlier_seeds)
        return typed(header, Trial, self.earlier_seeds), arrays

    def runs(self, key: str, *prefixes: str) -> Arrays:
        """A trial's arrays: all, or those whose names start with these. docs/stored-files.md lists them."""
        return read_arrays(self.trial_path(key), prefixes or ("",))[1]

    def curves(self, key: str) -> Arrays:
        """A trial's curves by name. Each is [seeds, parts of the budget], with NaN where a seed has no value."""
        return {name.removeprefix("curve."): array for name, array in self.runs(key, "curve.").items()}

    def policy(self, key: str, seed: int) -> "SavedPolicy":
        """The final policy of one seed of a trial."""
        from reinforce.export.saved import SavedPolicy  # it loads numba, which reading a folder does not need

        arrays = self.runs(key, "policy.")
        seeds = arrays.pop("policy.seed")
        if seed not in seeds:
            raise InputError(
                f"seed={seed}: {self.name} holds the policies of the seeds {seeds.min()} to {seeds.max()}."
            )
        return SavedPolicy(Settings.of(self.trial(key).settings).for_playing(), seed, select(arrays, seeds == seed))

    def save_trial(self, trial: Trial, runs: Arrays) -> None:
        path, is_dear = self.trial_path(trial.key), trial.seconds >= _WORTH_A_SYNC_AT_ONCE
        write_arrays(path, msgspec.to_builtins(trial), runs, durable=is_dear)
        if not is_dear and trial.seconds >= _WORTH_A_SYNC:
            self._unsynced.append(path)

    def is_finished(self) -> bool:
        return (self.folder / "verdict.json").is_file()

    def verdict(self) -> Verdict | None:
        data = self.verdict_data()
        return None if data is None else typed(data, Verdict, self.folder / "verdict.json")

    def verdict_data(self) -> dict[str, Any] | None:
        """As it was written, whichever version wrote it."""
        return read_json(self.folder / "verdict.json") if self.is_finished() else None

    def save_verdict(self, verdict: Verdict) -> None:
        """The manifest first lists what the folder holds, so that a loss is noticed and a rebuilt trial checked."""
        while self._unsynced:
            path = self._unsynced.pop()
            with writing(path), suppress(FileNotFoundError), path.open("r+b") as file:
                os.fsync(file.fileno())
        if not self.is_finished():
            scores = {trial.key: trial.score for trial in self.trials()}
            model = self.folder / "model"
            files = sorted(path.relative_to(model).as_posix() for path in model.rglob("*") if path.is_file())
            self.save_manifest(dataclasses.replace(self.manifest(), trial_scores=scores, model_files=files))
            with writing(self.folder):
                for name in _REPORT:  # it says that the folder is unfinished
                    (self.folder / name).unlink(missing_ok=True)
        write_json(self.folder / "verdict.json", verdict.to_data())
        self.progress.unlink(missing_ok=True)

    def reopen(self) -> None:
        """Drops the verdict and the views, so that the search can grow."""
        with writing(self.folder):
            for name in ("verdict.json", *_VIEWS):
                (self.folder / name).unlink(missing_ok=True)
            for name in ("model", "models", "charts"):
                shutil.rmtree(self.folder / name, ignore_errors=True)

    def keep_only_the_search(self, arms: int) -> None:
        with writing(self.folder):
            for arm in range(arms):
                for step, wave in reversed(list(enumerate(self.waves(arm)))):
                    if wave.stage != "search":
                        self._wave_path(arm, step).unlink()
            for key in (*self.keys(), *self.part_keys()):
                if not key.startswith("search"):
                    self.trial_path(key).unlink()

    def model_folder(self, run: BestRun) -> Path:
        if run.env is None:
            return self.folder / "model"
        return self.folder / "models" / re.sub(r"[^\w-]+", "-", run.env)

    def run_folder(self, key: str, seed: int) -> Path:
        return self.run_folders / self.trial_path(key).stem / str(seed)

    def trial_path(self, key: str) -> Path:
        if not (_KEY.fullmatch(key) or _PART_KEY.fullmatch(key)):  # a stored key must lead to no other file
            raise ReinforceError(f"{self.folder} is damaged: it names a trial {key!r}.")
        return self.folder / "trials" / f"{key}.npz"

    def _wave_path(self, arm: int, step: int) -> Path:
        return self.folder / "waves" / f"{arm}-{step:05d}.json"


def typed(data: dict[str, Any], kind: type[T], path: Path) -> T:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise ReinforceError(f"{path} is damaged: {error}.") from error
