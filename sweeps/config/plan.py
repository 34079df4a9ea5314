"""A command, fully resolved into plain data. It is stored, so that resuming needs no config file."""

import dataclasses
import itertools
import json
import math
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reinforce.config.schema import Flat, spell
from reinforce.config.settings import SETTINGS, Settings
from reinforce.errors import InputError
from sweeps.config.options import (
    INCIDENTAL,
    MOST_RUNS,
    MOST_SEEDS,
    MOST_TRIALS,
    OPTIONS,
    UNSTORED,
    Options,
    SweepOptions,
)
from sweeps.config.overlay import overlay
from sweeps.config.space import Choice, Space, corners, space_from_data, space_to_data
from sweeps.store.trial import STAGES

_STAGE_SEEDS = MOST_TRIALS * MOST_SEEDS
_MOST_CORNERS = 4096


@dataclass(frozen=True)
class Variant:
    """The composed settings for one combination of the searched presets."""

    presets: Flat
    values: Flat


@dataclass(frozen=True)
class Arm:
    """One algorithm's part of a sweep, with its own space, trials and winner."""

    fixed: Flat  # names the algorithm, when there are several
    space: Space
    variants: list[Variant]

    @property
    def is_grid(self) -> bool:
        return all(isinstance(dimension, Choice) for dimension in self.space.values())

    def settings(self, params: Flat) -> Settings:
        variant = next(
            v for v in self.variants if all(params.get(key, name) == name for key, name in v.presets.items())
        )
        searched = {key: value for key, value in params.items() if key not in variant.presets | self.fixed}
        values = overlay(variant.values, searched)
        if "${" in str(values):
            from sweeps.config.interpolation import resolve  # Hydra is slow to import, and the views need none of it

            values = resolve(values)
        return Settings.of(values)

    def applicable(self, params: Flat) -> Flat:
        """Without the keys that the other choices leave unused."""
        used = self.settings(params).flat
        return self.fixed | {key: value for key, value in params.items() if key in used or key not in SETTINGS.keys}

    def grid(self) -> list[Flat]:
        """The trials of an arm that is a grid."""
        return self._grid

    @cached_property
    def _grid(self) -> list[Flat]:  # numbering, limits and the search all ask, and each point builds its settings
        return list({json.dumps(params): params for params in map(self.applicable, corners(self.space))}.values())

    def structures(self) -> list[Settings]:
        """One setting for each kind of population in the space. Raises if it holds a refused combination."""
        structural = [key for key in self.space if key not in SETTINGS.keys or not SETTINGS.keys[key].batchable]
        structural = [key for key in structural if not key.startswith("params.")]  # each run gets these anew
        first = {key: dimension.value(0) for key, dimension in self.space.items()}
        combinations = corners({key: self.space[key] for key in structural})
        found = (self.settings(first | corner) for corner in itertools.islice(combinations, _MOST_CORNERS))
        return list({settings.structure: settings for settings in found}.values())


@dataclass(frozen=True)
class Plan:
    kind: str  # train or sweep
    options: Options
    arms: list[Arm]
    arguments: list[str]  # those of the command that pin a setting
    search_arguments: list[str]  # those that shape the search

    def structures(self) -> list[Settings]:
        return [settings for arm in self.arms for settings in arm.structures()]

    @cached_property
    def has_own_trainer(self) -> bool:
        return self.arms[0].structures()[0].is_own_trainer

    def trial_numbers(self, arm: Arm) -> range:
        """Arms that sample take turns, so that a larger sweep renumbers nothing."""
        index = self.arms.index(arm)
        if all(arm.is_grid for arm in self.arms):
            sizes = [len(arm.grid()) for arm in self.arms[: index + 1]]
            return range(sum(sizes[:-1]), sum(sizes))
        share = max(1, self.options.sweep.trials // len(self.arms))
        return range(index, len(self.arms) * (len(arm.grid()) if arm.is_grid else share), len(self.arms))

    @property
    def arm_options(self) -> SweepOptions:
        """Algorithms share the waves as they share the trials, so that TPE still gets to lead some."""
        sweep, arms = self.options.sweep, len(self.arms)
        first_wave, wave = max(sweep.first_wave // arms, min(sweep.first_wave, 8)), math.ceil(sweep.wave / arms)
        return dataclasses.replace(sweep, first_wave=first_wave, wave=wave)

    def race_rounds(self, trials: int) -> list[tuple[str, int, int]]:
        """Each round's stage, trials and seeds."""
        finalists, seeds = min(self.options.sweep.finalists, trials), self.options.sweep.race_seeds
        rounds = [("race1", finalists, seeds), ("race2", min(finalists, max(2, math.ceil(finalists / 3))), 3 * seeds)]
        return rounds if finalists > 1 else []

    def seeds(self, stage: str, trial: int, count: int) -> range:
        """No two stages, trials or sweep seeds share one, and `train seed=<first> seeds=<count>` repeats them."""
        first = self.options.seed
        if stage != "train":
            within_stage = 0 if stage == "confirm" else trial * MOST_SEEDS  # every arm is confirmed on the same seeds
            first *= 10 * _STAGE_SEEDS
            if self.has_own_trainer:  # NumPy, R and Java take no larger seed
                first %= 2**31 - len(STAGES) * _STAGE_SEEDS
            first += STAGES.index(stage) * _STAGE_SEEDS + within_stage
        return range(first, first + count)

    def total_runs(self) -> int:
        if self.kind == "train":
            return self.options.seeds
        sweep, total = self.options.sweep, 0
        for arm in self.arms:
            trials = len(self.trial_numbers(arm))
            total += (
                trials * sweep.seeds + sum(n * seeds for _, n, seeds in self.race_rounds(trials)) + sweep.confirm_seeds
            )
        return total

    def command(self, settings: Settings, params: Flat, seeds: range | None = None) -> str:
        """Trains this setting again."""
        unused = tuple(f"{key}=" for key in SETTINGS.keys if key not in settings.flat)
        arguments = [argument for argument in self.arguments if not argument.lstrip("+").startswith(unused)]
        # Unlike `env=`, `env.id=` keeps the other `env.*` keys of a file.
        typed_as = {"env": "env.id"} if any(word.startswith("env.id=") for word in self.search_arguments) else {}
        arguments += [f"{typed_as.get(key, key)}={spell(value)}" for key, value in params.items()]
        arguments += [f"seed={seeds.start}", f"seeds={len(seeds)}"] if seeds else []
        return shlex.join(["reinforce", "train", *arguments])

    def check_limits(self) -> None:
        for arm in self.arms:
            size = math.prod(len(d.values) for d in arm.space.values() if isinstance(d, Choice))
            if arm.is_grid and size * len(self.arms) > MOST_TRIALS:
                raise InputError(f"These lists make a grid of {size:,} trials, and the limit is {MOST_TRIALS:,}.")
        if self.total_runs() > MOST_RUNS:
            raise InputError(
                f"This sweep has {self.total_runs():,} runs, and the limit is {MOST_RUNS:,}. "
                "Lower sweep.trials or sweep.seeds."
            )
        if self.kind == "sweep" and self.options.seed >= 2**33:
            raise InputError(f"seed={self.options.seed}: a sweep's seed must be below {2**33:,}.")
        if self.kind == "sweep" and self.options.sweep.confirm_seeds == 1:
            raise InputError("sweep.confirm_seeds=1 gives no interval. Use 2 or more, or 0 to skip confirming.")

    def identity(self) -> dict[str, str]:
        """All that decides the results, spelled for a message."""
        options = OPTIONS.flatten(self.options)
        unread = ("seeds",) if self.kind == "sweep" else ()
        facts = {"command": self.kind} | {k: spell(v) for k, v in options.items() if k not in (*INCIDENTAL, *unread)}
        for arm in self.arms:
            first = {key: dimension.value(0) for key, dimension in arm.space.items()}
            for variant in arm.variants:
                where = " ".join(f"{key}={name}" for key, name in (arm.fixed | variant.presets).items())
                values = {key: spell(value) for key, value in arm.settings(first | variant.presets).flat.items()}
                values |= {key: str(dimension) for key, dimension in arm.space.items()}
                facts |= {f"{key} (with {where})" if where else key: value for key, value in values.items()}
        return facts

    def to_data(self) -> dict[str, Any]:
        arms = [
            {"fixed": arm.fixed, "space": space_to_data(arm.space), "variants": [vars(v) for v in arm.variants]}
            for arm in self.arms
        ]
        options = {key: value for key, value in OPTIONS.flatten(self.options).items() if key not in UNSTORED}
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"options": options, "arms": arms}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Plan":
        arms = [
            Arm(arm["fixed"], space_from_data(arm["space"]), [Variant(**variant) for variant in arm["variants"]])
            for arm in data["arms"]
        ]
        options = OPTIONS.build({key: value for key, value in data["options"].items() if key not in UNSTORED})
        return Plan(data["kind"], options, arms, data["arguments"], data["search_arguments"])
