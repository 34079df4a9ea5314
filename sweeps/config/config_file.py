"""One config file, split into its defaults list and its values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.plugins.config_source import ConfigSource

from reinforce.config.arguments import as_written
from reinforce.config.schema import Flat, number_in
from reinforce.errors import InputError
from sweeps.config.keys import GROUPS, KEYS, TUNING_GROUPS, argument_key, canonical, unaliased
from sweeps.config.options import SCORING
from sweeps.config.yaml_files import read_yaml

GLOBAL = "_global_"
_TASK_AND_BUDGETS = ("env", "reference", *SCORING, "episodes", "steps", "sweep.runs", "sweep.confirm_seeds")


@dataclass(frozen=True)
class ConfigFile:
    label: str  # for messages
    package: str | None  # from a first line such as `# @package _global_`
    defaults: list[Any]
    content: dict[Any, Any]

    @staticmethod
    def read(path: Path) -> "ConfigFile":
        text, content = read_yaml(path)
        defaults = content.pop("defaults", None) or []
        if not isinstance(defaults, list):
            raise InputError(f"{path}: defaults must be a list, with entries such as `- env: acrobot`.")
        if path.stem == "config" and "config" in defaults:  # it means the shipped one, which is composed anyway
            defaults.remove("config")
        # Hydra's own groups are not composed here, so such an entry becomes a key like hydra.run.dir.
        for entry in [entry for entry in defaults if _entry_group(entry).startswith("hydra/")]:
            content[_entry_group(entry)] = next(iter(entry.values()))
            defaults.remove(entry)
        return ConfigFile(str(path), ConfigSource._get_header_dict(text)["package"], defaults, content)

    def named_presets(self) -> Flat:
        """The presets that it names as the command line does: `baseline: mean`."""
        named = {unaliased(key): value for key, value in _leaves(self.content) if isinstance(value, str)}
        is_name = {key: key != "gamma" or (number_in(name) == name and "${" not in name) for key, name in named.items()}
        return {key: name for key, name in named.items() if key in GROUPS and is_name[key]}

    def env_id(self) -> Any:
        return next((value for key, value in _leaves(self.content) if unaliased(key) == "env.id"), None)

    def listed_env(self) -> Any:
        """The environment that its defaults list chooses."""
        return next((next(iter(entry.values())) for entry in self.defaults if _entry_group(entry) == "env"), None)

    def split_off_environments(self) -> tuple["ConfigFile", list[Any]]:
        """The rest of it, and the environments of a line such as `env: [cartpole, acrobot]`."""
        leaves = dict(_leaves(self.content))
        for key, value in leaves.items():
            if unaliased(key) in ("env", "env.id") and isinstance(value, list) and value:
                return replace(self, content={other: leaves[other] for other in leaves if other != key}), value
        return self, []

    def without_tuning(self) -> "ConfigFile":
        """Of an environment's preset: its task and its budgets, and the presets that it builds on."""
        kept = {key: value for key, value in _leaves(self.content) if not _is_tuning(unaliased(key), self.package)}
        return replace(self, content=kept, defaults=[entry for entry in self.defaults if isinstance(entry, str)])

    def listed_groups(self) -> set[str]:
        return set(map(_entry_group, self.defaults))

    def with_optional_entries(self, exists: Callable[[str, Any], bool]) -> "ConfigFile":
        """An entry such as `optional env: local` chooses nothing unless that preset exists."""

        def settled(entry: Any) -> Any:
            group = _entry_group(entry)
            if group not in GROUPS:  # Hydra itself skips those of other groups
                return entry
            head, name = next(iter(entry.items()))
            is_absent = "optional" in head.split() and isinstance(name, str) and not exists(group, name)
            return {head: None} if is_absent else entry

        return replace(self, defaults=list(map(settled, self.defaults)))

    def values(self, package: str) -> Flat:
        """Its keys, once Hydra has placed them under `package`."""
        where = f" (in {self.label})"
        names = {} if package else self.named_presets()
        values = {}
        for key, value in _leaves(self.content, f"{package}." if package else ""):
            if package in TUNING_GROUPS and key.split(".")[1] in {*KEYS, *GROUPS}:
                raise InputError(
                    f"There is no key {key}{where}. Start that preset with the line `# @package {GLOBAL}`."
                )
            if unaliased(key) not in names:
                values[canonical(key, where)] = as_written(key, value)
        return values


def _is_tuning(key: str, package: str | None) -> bool:
    return package == GLOBAL and not key.startswith("env.") and key not in _TASK_AND_BUDGETS


def _entry_group(entry: Any) -> str:
    """The group of an entry such as `override /env: acrobot`."""
    return str(next(iter(entry))).rpartition(" ")[2].lstrip("/") if isinstance(entry, dict) and entry else ""


def _leaves(nested: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values. The arguments of the user's code stay whole, with their keys as they are."""
    for name, value in nested.items():
        key = f"{prefix}{name}"

        if isinstance(value, dict) and not argument_key(key):
            yield from _leaves(value, f"{key}.")
        else:
            yield key, value
