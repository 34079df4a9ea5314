"""One method's part of a sweep: its settings, and the space that it searches."""

import dataclasses
import itertools
import json
from dataclasses import dataclass
from functools import cached_property

from reinforce.config.schema import Flat, spell
from reinforce.config.settings import SETTINGS, Settings
from reinforce.errors import InputError
from sweeps.config.budget import Extent
from sweeps.config.keys import applies
from sweeps.config.options import MOST_TRIALS
from sweeps.config.overlay import overlay
from sweeps.config.space import Choice, Space, as_proposed, corners, every_setting, size_of
from sweeps.store.trial import arm_name

_MOST_CORNERS = 4096


@dataclass(frozen=True)
class PresetVariant:
    """The composed settings for one combination of the searched presets, on one environment."""

    presets: Flat
    values: Flat


@dataclass(frozen=True)
class Arm:
    """An arm has its own trials and its own winner."""

    fixed: Flat  # its value of each compared key
    space: Space
    variants: list[PresetVariant]
    start: Flat = dataclasses.field(default_factory=dict)  # the values that the searched keys have without a search

    @cached_property
    def is_own_trainer(self) -> bool:
        return self.first_settings().is_own_trainer

    @property
    def name(self) -> str:
        """The only arm of a sweep has an empty name."""
        return arm_name(self.fixed)

    @property
    def label(self) -> str:
        """The prefix of a message about this arm."""
        return f"{self.name}: " if self.fixed else ""

    @property
    def spelled(self) -> dict[str, str]:
        """The compared and the searched keys, as in overrides."""
        return {key: spell(value) for key, value in self.fixed.items()} | {k: str(d) for k, d in self.space.items()}

    @cached_property
    def suite(self) -> list[str]:
        """The environments that each of its settings trains on, if they are several."""
        listed = (variant.presets.get("env") for variant in self.variants if "env" not in self.space)
        return list(dict.fromkeys(filter(None, listed)))

    def within_space(self, values: Flat) -> Flat:
        """The values that the search could have proposed, with the types that it would give them."""
        held = {key: values[key] for key, each in self.space.items() if key in values and each.holds(values[key])}
        return {key: as_proposed(self.space[key], value) for key, value in held.items()}

    @property
    def is_grid(self) -> bool:
        return all(isinstance(dimension, Choice) for dimension in self.space.values())

    def settings(self, params: Flat) -> Settings:
        """In a suite, on the environment that `params` names as `env`, or else on the first."""
        variant = next(
            v for v in self.variants if all(params.get(key, name) == name for key, name in v.presets.items())
        )
        searched = {key: value for key, value in params.items() if key not in variant.presets | self.fixed}
        values = overlay(variant.values, searched)
        if "${" in str(values):
            from sweeps.config.interpolation import resolve  # Hydra is slow to import, and the views need none of it

            values = resolve(values)
        return Settings.of(values)

    @property
    def first_params(self) -> Flat:
        """Each searched key at the low end of its range, or at its first choice."""
        return {key: dimension.value(0) for key, dimension in self.space.items()}

    @property
    def starting_params(self) -> Flat:
        """Each searched key at its starting value, or else in the middle of its range."""
        return {key: dimension.value(0.5) for key, dimension in self.space.items()} | self.start

    def first_settings(self, env: str | None = None) -> Settings:
        return self.settings(self.first_params | ({"env": env} if env else {}))

    def applicable(self, params: Flat) -> Flat:
        """Without the keys that the other choices leave unused."""
        used = {*self.settings(params).flat, "policy.kwargs"}  # stored grids are numbered with those in every trial
        return self.fixed | {key: value for key, value in params.items() if applies(key, used)}

    def changed(self, params: Flat, changes: Flat) -> Flat | None:
        """A key that applies only after the change gets its starting value. None if the combination is refused."""
        try:
            return self.applicable(self.starting_params | params | changes)
        except InputError:
            return None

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
        combinations = itertools.islice(corners({key: self.space[key] for key in structural}), _MOST_CORNERS)
        places = [{"env": name} for name in self.suite] or [{}]
        found = (self.settings(self.first_params | corner | place) for corner in combinations for place in places)
        return list({settings.structure: settings for settings in found}.values())


def count_sweeps(arms: list[Arm]) -> int:
    """Each environment that is tuned apart has a sweep, and the whole budget, to itself."""
    return len({arm.fixed.get("env") for arm in arms})


def count_methods(arms: list[Arm]) -> int:
    """How many arms share the budget on one environment."""
    return len(arms) // count_sweeps(arms)
