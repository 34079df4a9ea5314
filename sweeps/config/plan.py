"""A command, fully resolved into plain data. It is stored, so that resuming needs no config file."""

import bisect
import dataclasses
import itertools
import json
import math
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reinforce.config.schema import Flat, Role, spell
from reinforce.config.settings import SETTINGS, Settings
from reinforce.errors import InputError
from sweeps.config.budget import Budget, Extent, budget_in_runs, budget_in_trials, shape_for, usual_explain_runs
from sweeps.config.keys import applies
from sweeps.config.options import (
    BUDGETS,
    INCIDENTAL,
    MOST_RUNS,
    MOST_SEEDS,
    MOST_TRIALS,
    OPTIONS,
    SIZES,
    UNSTORED,
    Options,
)
from sweeps.config.overlay import overlay
from sweeps.config.space import (
    Choice,
    Space,
    as_proposed,
    corners,
    every_setting,
    key_with_role,
    size_of,
    space_from_data,
    space_to_data,
)
from sweeps.store.trial import STAGES, seed_block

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
    start: Flat = dataclasses.field(default_factory=dict)  # the values that the searched keys have without a search

    @cached_property
    def is_own_trainer(self) -> bool:
        return self.settings({key: dimension.value(0) for key, dimension in self.space.items()}).is_own_trainer

    @property
    def label(self) -> str:
        """Starts a message about it, where there are several."""
        return "".join(f"{name}: " for name in self.fixed.values())

    def within_space(self, values: Flat) -> Flat:
        """Those that the search could have proposed, in the form in which it would."""
        held = {key: values[key] for key, each in self.space.items() if key in values and each.holds(values[key])}
        return {key: as_proposed(self.space[key], value) for key, value in held.items()}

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
        used = {*self.settings(params).flat, "policy.kwargs"}  # stored grids are numbered with those in every trial
        return self.fixed | {key: value for key, value in params.items() if applies(key, used)}

    def grid(self) -> list[Flat]:
        """Every setting of an arm that has finitely many."""
        return self._grid

    @cached_property
    def _grid(self) -> list[Flat]:  # numbering, limits and the search all ask, and each point builds its settings
        return list({json.dumps(params): params for params in map(self.applicable, every_setting(self.space))}.values())

    @cached_property
    def extent(self) -> Extent:
        """Keys that some choices leave unused make a small space smaller still."""
        size = size_of(self.space)
        is_listed = size <= (MOST_TRIALS if self.is_grid else _MOST_CORNERS)
        return Extent(len(self.space), len(self.grid()) if is_listed else size, self.is_grid)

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
    preset_runs: int | None = None  # the budget where the user gives none. Format 1 has none, and gives every size.

    def structures(self) -> list[Settings]:
        return [settings for arm in self.arms for settings in arm.structures()]

    @cached_property
    def has_own_trainer(self) -> bool:
        return self.arms[0].is_own_trainer

    @property
    def cores(self) -> int:
        if self.options.workers is not None:
            return self.options.workers
        import loky  # it knows the limits of a container

        return int(loky.cpu_count())

    @property
    def budget_in_words(self) -> str:
        """The user's own, as an override. It is empty without one."""
        values = {key: getattr(self.options.sweep, key.removeprefix("sweep.")) for key in BUDGETS}
        return "".join(f"{key}={value:.15g}" for key, value in values.items() if value is not None)

    @property
    def explanation_in_words(self) -> str:
        return f"{self.budget_in_words} sweep.explain_runs={spell(self.options.sweep.explain_runs)}"

    def budget(self, arm: Arm, runs: int | None = None) -> Budget:
        """Arms share the budget equally. Under `sweep.minutes`, `runs` is what the clock allows this arm."""
        sweep, arms, extent = self.options.sweep, len(self.arms), arm.extent
        if self.preset_runs is None and not arm.is_grid:  # format 1 sampled even a handful of whole numbers
            extent = extent._replace(settings=math.inf)
        shape = shape_for(self.preset_runs or 0)
        # The user's own sizes are not taken out of a budget that they never gave.
        has_preset_runs = sweep.name == "bayes" and not (sweep.trials or sweep.seeds or sweep.race_seeds or arm.is_grid)
        total = sweep.runs or (self.preset_runs if has_preset_runs or sweep.minutes else None)
        if total is None:
            return budget_in_trials(sweep, shape, extent, arms)
        return budget_in_runs(sweep, shape, extent, arms, runs or max(1, total // arms))

    def budget_within(self, arm: Arm, runs: float) -> Budget:
        """The largest whose stages all fit into this many runs."""

        def total(choosing: int) -> int:
            return choosing + self.runs_after_choosing(arm, self.budget(arm, choosing))

        return self.budget(arm, max(1, bisect.bisect(range(1, MOST_RUNS + 1), runs, key=total)))

    def trial_numbers(self, arm: Arm) -> range:
        """Those that it may use. Arms that sample take turns, so that a larger sweep renumbers nothing."""
        index = self.arms.index(arm)
        if all(arm.is_grid and size_of(arm.space) * len(self.arms) <= MOST_TRIALS for arm in self.arms):
            sizes = [len(arm.grid()) for arm in self.arms[: index + 1]]
            return range(sum(sizes[:-1]), sum(sizes))
        return range(index, MOST_TRIALS, len(self.arms))

    def seeds(self, stage: str, trial: int, count: int) -> range:
        """No two stages, trials or sweep seeds share one, and `train seed=<first> seeds=<count>` repeats them."""
        first = self.options.seed
        if stage != "train":
            within_stage = 0 if stage == "confirm" else trial * MOST_SEEDS  # every arm is confirmed on the same seeds
            first *= 10 * _STAGE_SEEDS
            if self.has_own_trainer:  # NumPy, R and Java take no larger seed
                first %= 2**31 - len(STAGES) * _STAGE_SEEDS
            first += seed_block(stage) * _STAGE_SEEDS + within_stage
        return range(first, first + count)

    def explain_runs(self, arm: Arm, budget: Budget) -> int:
        given = self.options.sweep.explain_runs
        if given is not None:
            return given // len(self.arms)
        if self.preset_runs is None or not budget.confirm_seeds:
            return 0
        has_discount = key_with_role(arm.space, Role.DISCOUNT) is not None
        return usual_explain_runs(budget, len(arm.space), has_discount, arm.is_own_trainer)

    def runs_after_choosing(self, arm: Arm, budget: Budget) -> int:
        return budget.confirm_seeds + self.explain_runs(arm, budget)

    def total_runs(self) -> int:
        if self.kind == "train":
            return self.options.seeds
        budgets = [(arm, self.budget(arm)) for arm in self.arms]
        return sum(each.choosing_runs + self.runs_after_choosing(arm, each) for arm, each in budgets)

    def command(self, settings: Settings, params: Flat, seeds: range | None = None) -> str:
        """Trains this setting again."""
        arguments = [word for word in self.arguments if applies(word.lstrip("+").partition("=")[0], settings.flat)]
        # Unlike `env=`, `env.id=` keeps the other `env.*` keys of a file.
        typed_as = {"env": "env.id"} if any(word.startswith("env.id=") for word in self.search_arguments) else {}
        arguments += [f"{typed_as.get(key, key)}={spell(value)}" for key, value in params.items()]
        arguments += [f"seed={seeds.start}", f"seeds={len(seeds)}"] if seeds else []
        return shlex.join(["reinforce", "train", *arguments])

    def check_limits(self) -> None:
        sweep = self.options.sweep
        if self.kind == "sweep" and sweep.minutes and (sweep.name == "grid" or sweep.race_seeds):
            fixed = "sweep=grid" if sweep.name == "grid" else "sweep.race_seeds"
            raise InputError(f"{fixed} fixes a number of runs, which sweep.minutes cannot then choose. Drop one.")
        for arm in self.arms:
            size = size_of(arm.space)
            is_tried_whole = arm.is_grid and (sweep.name == "grid" or not (sweep.runs or sweep.minutes))
            if is_tried_whole and size * len(self.arms) > MOST_TRIALS:
                raise InputError(f"These lists make a grid of {size:,} trials, and the limit is {MOST_TRIALS:,}.")
            if self.kind == "sweep" and sweep.minutes is None:
                self.budget(arm).check()
        if self.total_runs() > MOST_RUNS:
            raise InputError(
                f"This sweep has {self.total_runs():,} runs, and the limit is {MOST_RUNS:,}. "
                f"Lower {'sweep.runs' if sweep.runs else 'sweep.trials or sweep.seeds'}."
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
        if self.kind == "train":  # a budget for a search changes no training
            facts = {
                key: value
                for key, value in facts.items()
                if key not in ("sweep", "sweep.explain_runs", *BUDGETS, *SIZES)
            }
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
            | {"start": arm.start}
            for arm in self.arms
        ]
        options = {key: value for key, value in OPTIONS.flatten(self.options).items() if key not in UNSTORED}
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"options": options, "arms": arms}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Plan":
        arms = [
            Arm(
                arm["fixed"],
                space_from_data(arm["space"]),
                [Variant(**variant) for variant in arm["variants"]],
                arm.get("start", {}),
            )
            for arm in data["arms"]
        ]
        options = OPTIONS.build({key: value for key, value in data["options"].items() if key not in UNSTORED})
        return Plan(data["kind"], options, arms, data["arguments"], data["search_arguments"], data.get("preset_runs"))
