"""A command, fully resolved into plain data. It is stored, so that resuming needs no config file."""

import bisect
import dataclasses
import math
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reinforce.config.schema import Flat, Role, spell
from reinforce.config.settings import Settings
from reinforce.errors import InputError
from sweeps.config.arm import Arm, PresetVariant, count_methods
from sweeps.config.budget import Budget, budget_in_runs, budget_in_trials, shape_for, usual_explain_runs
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
from sweeps.config.space import key_with_role, size_of, space_from_data, space_to_data
from sweeps.store.trial import STAGES, seed_block

_STAGE_SEEDS = MOST_TRIALS * MOST_SEEDS


@dataclass(frozen=True)
class Plan:
    kind: str  # train or sweep
    options: Options
    arms: list[Arm]
    arguments: list[str]  # the command's words that pin a setting
    search_arguments: list[str]  # its words that shape the search
    preset_runs: int | None = None  # the budget where the user gives none. Format 1 has none, and gives every size.

    def structures(self) -> list[Settings]:
        return [settings for arm in self.arms for settings in arm.structures()]

    @cached_property
    def has_own_trainer(self) -> bool:
        return self.arms[0].is_own_trainer

    @cached_property
    def environments(self) -> list[str]:
        """The listed environments, in their order. A lone one gives an empty list."""
        return self.suite or list(dict.fromkeys(arm.fixed["env"] for arm in self.arms if "env" in arm.fixed))

    @property
    def suite(self) -> list[str]:
        """The environments that share one setting. It is empty where each is tuned apart."""
        return self.arms[0].suite

    def arm_of(self, params: Flat) -> Arm:
        return next(arm for arm in self.arms if arm.fixed.items() <= params.items())

    def settings_on(self, env: str) -> Settings:
        """Any one of the plan's settings that trains on this environment."""
        return next(arm.first_settings(env) for arm in self.arms if arm.fixed.get("env", env) == env)

    @cached_property
    def subject(self) -> str:
        """The environments' ids, or the name of the user's trainer."""
        settings = map(self.settings_on, self.environments) if self.environments else [self.arms[0].first_settings()]
        return ",".join(dict.fromkeys(each.subject for each in settings))

    @cached_property
    def methods(self) -> int:
        return count_methods(self.arms)

    @property
    def cores(self) -> int:
        if self.options.workers is not None:
            return self.options.workers
        import loky  # it knows the limits of a container

        return int(loky.cpu_count())

    @property
    def budget_in_words(self) -> str:
        """The budget that the user gave, as an override. It is empty if they gave none."""
        values = {key: getattr(self.options.sweep, key.removeprefix("sweep.")) for key in BUDGETS}
        return "".join(f"{key}={value:.15g}" for key, value in values.items() if value is not None)

    @property
    def explanation_in_words(self) -> str:
        return f"{self.budget_in_words} sweep.explain_runs={spell(self.options.sweep.explain_runs)}"

    def budget(self, arm: Arm, runs: int | None = None) -> Budget:
        """Methods share the budget equally. Under `sweep.minutes`, `runs` is what the clock allows this arm."""
        sweep, arms, extent = self.options.sweep, self.methods, arm.extent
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
        """The largest budget whose stages all fit into this many runs."""

        def total(choosing: int) -> int:
            return choosing + self.runs_after_choosing(arm, self.budget(arm, choosing))

        return self.budget(arm, max(1, bisect.bisect(range(1, MOST_RUNS + 1), runs, key=total)))

    def trial_numbers(self, arm: Arm) -> range:
        """The numbers that this arm may use. Arms that sample take turns, so that a larger sweep renumbers nothing."""
        index = self.arms.index(arm)
        if all(arm.is_grid and size_of(arm.space) * len(self.arms) <= MOST_TRIALS for arm in self.arms):
            sizes = [len(arm.grid()) for arm in self.arms[: index + 1]]
            return range(sum(sizes[:-1]), sum(sizes))
        return range(index, MOST_TRIALS, len(self.arms))

    def seeds(self, stage: str, trial: int, count: int) -> range:
        """No two stages, trials or sweeps share a seed. `train seed=<first> seeds=<count>` repeats these."""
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
            return given // self.methods
        if self.preset_runs is None or not budget.confirm_seeds:
            return 0
        has_discount = key_with_role(arm.space, Role.DISCOUNT) is not None
        return usual_explain_runs(budget, len(arm.space), has_discount, arm.is_own_trainer)

    def runs_after_choosing(self, arm: Arm, budget: Budget) -> int:
        return budget.confirm_seeds + self.explain_runs(arm, budget)

    def total_runs(self) -> int:
        """The runs of all stages, on all environments together."""
        if self.kind == "train":
            seeds = self.options.seeds
        else:
            budgets = [(arm, self.budget(arm)) for arm in self.arms]
            seeds = sum(each.choosing_runs + self.runs_after_choosing(arm, each) for arm, each in budgets)
        return seeds * (len(self.suite) or 1)

    def command(self, settings: Settings, params: Flat, seeds: range | None = None) -> str:
        """The command that trains this setting again."""
        arguments = [word for word in self.arguments if applies(word.lstrip("+").partition("=")[0], settings.flat)]
        # Unlike `env=`, `env.id=` keeps the other `env.*` keys of a file.
        typed_as = {"env": "env.id"} if any(word.startswith("env.id=") for word in self.search_arguments) else {}
        if self.suite and "env" not in params:
            arguments.append(f"{typed_as.get('env', 'env')}={','.join(map(spell, self.suite))}")
            if references := self.options.sweep.reference_scores:
                arguments.append(f"sweep.reference_scores={spell(references)}")
        arguments += [f"{typed_as.get(key, key)}={spell(value)}" for key, value in params.items()]
        if seeds:
            arguments += [f"seed={seeds.start}", f"seeds={len(seeds)}"]
        return shlex.join(["reinforce", "train", *arguments])

    def with_reference_scores(self, scores: dict[str, float]) -> "Plan":
        sweep = dataclasses.replace(self.options.sweep, reference_scores=scores)
        return dataclasses.replace(self, options=dataclasses.replace(self.options, sweep=sweep))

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
        if sweep.prune and self.suite:
            raise InputError("sweep.prune=true: a trial on several environments is not stopped early. Remove it.")
        if (runs := self.total_runs()) > MOST_RUNS:
            raise InputError(
                f"This sweep has {runs:,} runs, and the limit is {MOST_RUNS:,}. "
                f"Lower {'sweep.runs' if sweep.runs else 'sweep.trials or sweep.seeds'}."
            )
        if self.kind == "sweep" and self.options.seed >= 2**33:
            raise InputError(f"seed={self.options.seed}: a sweep's seed must be below {2**33:,}.")
        if self.kind == "sweep" and self.options.sweep.confirm_seeds == 1:
            raise InputError("sweep.confirm_seeds=1 gives no interval. Use 2 or more, or 0 to skip confirming.")

    def identity(self) -> dict[str, str]:
        """All that decides the results, spelled for a message."""
        options = OPTIONS.flatten(self.options)
        # A sweep does not read `seeds`, and the sizes of a search change no training.
        unread = ("seeds",) if self.kind == "sweep" else ("sweep", "sweep.explain_runs", *BUDGETS, *SIZES)
        facts = {"command": self.kind}
        facts |= {key: spell(value) for key, value in options.items() if key not in (*INCIDENTAL, *unread)}
        for arm in self.arms:
            for variant in arm.variants:
                where = " ".join(f"{key}={name}" for key, name in (arm.fixed | variant.presets).items())
                settings = arm.settings(arm.first_params | variant.presets)
                values = {key: spell(value) for key, value in settings.flat.items()}
                values |= {key: str(dimension) for key, dimension in arm.space.items()}
                facts |= {f"{key} (with {where})" if where else key: value for key, value in values.items()}
        return facts

    def to_data(self) -> dict[str, Any]:
        arms = [
            {
                "fixed": arm.fixed,
                "space": space_to_data(arm.space),
                "variants": [vars(variant) for variant in arm.variants],
                "start": arm.start,
            }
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
                [PresetVariant(**variant) for variant in arm["variants"]],
                arm.get("start", {}),
            )
            for arm in data["arms"]
        ]
        options = OPTIONS.build({key: value for key, value in data["options"].items() if key not in UNSTORED})
        return Plan(data["kind"], options, arms, data["arguments"], data["search_arguments"], data.get("preset_runs"))
