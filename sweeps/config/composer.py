"""Composes config files. Hydra expands this one defaults list, in which later entries win:

    - conf/config.yaml, with its groups and the environment's preset
    - config.yaml in the folder of --config-dir
    - the experiment
    - the user's config file
    - the presets named on the command line

`hydra.compose` cannot serve: it refuses to run inside a program that uses Hydra, and to choose a group twice.
"""

import warnings
from pathlib import Path
from typing import Any

from hydra._internal import defaults_list
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.default_element import GroupDefault, InputDefault, ResultDefault
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from reinforce.config.schema import Flat
from reinforce.errors import InputError
from sweeps.config.config_file import GLOBAL, ConfigFile
from sweeps.config.interpolation import Freezer
from sweeps.config.keys import GROUPS, TUNING_GROUPS
from sweeps.config.overlay import overlay
from sweeps.config.presets import SHIPPED, Presets, find_config

_PRIMARY, _SHIPPED, _PROJECT, _FILE = "_primary_", "_shipped_", "_project_", "_file_"


class Composer:
    def __init__(self, config_dir: Path | None, file: Path | None) -> None:
        if config_dir and not config_dir.is_dir():
            raise InputError(f"--config-dir {config_dir}: there is no such folder.")
        if file and not file.is_file():
            raise InputError(f"{file}: there is no such config file.")
        self.presets = Presets([folder for folder in (file and file.parent, config_dir) if folder])
        self.freezer = Freezer()
        roots = {
            _SHIPPED: SHIPPED / "config.yaml",
            _PROJECT: config_dir and find_config(config_dir, "config"),
            _FILE: file,
        }
        self._files = {name: ConfigFile.read(path) for name, path in roots.items() if path}
        self._composed: dict[str, Flat] = {}

    def file_values(self) -> Flat:
        """What the user's config file itself holds."""
        return self._files[_FILE].values("") if _FILE in self._files else {}

    def compose(self, chosen: Flat) -> Flat:
        """All values, under the presets `chosen` on the command line. `${...}` is left as it is."""
        if repr(chosen) not in self._composed:
            self._composed[repr(chosen)] = self._compose(chosen)
        return self._composed[repr(chosen)]

    def _compose(self, chosen: Flat) -> Flat:
        roots = [_SHIPPED, _PROJECT, {"experiment": None}, _FILE]
        entries = [root for root in roots if isinstance(root, dict) or root in self._files]
        entries += [{group: chosen[group]} for group in _laid_on_top(chosen)]
        self._files[_PRIMARY] = ConfigFile("the command line", None, entries, {})

        repository = _Repository(self._files, self.presets, self.freezer, chosen)
        configs, env = _expand(repository, chosen)
        values: Flat = {}
        for config in configs:
            values = overlay(values, repository.values(str(config.config_path), config.package or "", env))
        return values


def _laid_on_top(named: Flat) -> list[str]:
    """The groups whose presets, once named, win over an environment's or an experiment's tuning. Weakest first."""
    return [group for group in dict.fromkeys([*GROUPS, *named]) if group in named and group not in TUNING_GROUPS]


def _expand(repository: "_Repository", chosen: Flat) -> tuple[list[ResultDefault], str]:
    """The configs in their order, and the environment that they end up with."""
    choices = _Choices(repository, [])
    for group, name in chosen.items():
        choices.choose(group, name)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about Hydra 1.0's order of composition
            root = defaults_list._create_root(_PRIMARY, with_hydra=False)
            tree = defaults_list._create_defaults_tree(
                repository, root, is_root_config=True, skip_missing=False, interpolated_subtree=False, overrides=choices
            )
            choices.ensure_overrides_used()
    except RecursionError:
        raise InputError("Cannot compose the config: a defaults list includes its own file.") from None
    except (HydraException, OmegaConfBaseException, AssertionError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        cause = str(error).partition("Config search path")[0].strip()
        raise InputError(f"Cannot compose the config: {repository.with_labels(cause)}") from error
    return defaults_list._tree_to_list(tree), str(choices.known_choices["env"])


class _Choices(defaults_list.Overrides):
    """Lets several entries choose a group. Hydra visits the last first, and its choice then holds for the others."""

    def choose(self, group: str, name: str | None) -> None:
        self.override_choices[group] = name
        self.override_metadata.setdefault(group, defaults_list.OverrideMetadata(external_override=True, used=True))

    def set_known_choice(self, default: InputDefault) -> None:
        if isinstance(default, GroupDefault):
            self.known_choices[default.get_override_key()] = default.get_name()
            if default.get_name() is not None:
                self.choose(default.get_override_key(), default.get_name())


class _Repository(ConfigRepository):
    """Gives Hydra the defaults list of each config, with an entry for each preset that the config names by a key."""

    def __init__(self, files: dict[str, ConfigFile], presets: Presets, freezer: Freezer, chosen: Flat) -> None:
        super().__init__(ConfigSearchPathImpl())
        self._files, self._presets, self._freezer, self._chosen = files, presets, freezer, chosen

    def config_exists(self, config_path: str) -> bool:
        return self._file(config_path) is not None

    def get_group_options(self, group_name: str, results_filter: Any = None) -> list[str]:
        return self._presets.names(group_name)

    def load_config(self, config_path: str) -> ConfigResult | None:
        file = self._file(config_path)
        if file is None:
            return None
        entries = self._create_defaults_list(config_path, OmegaConf.create(file.defaults))
        named = self._named(config_path)
        # A preset lies beneath the config's own values, and the environment's and experiment's keep their places.
        at = next((at for at, entry in enumerate(entries) if entry.is_self() or entry.is_override()), len(entries))
        entries[at:at] = [GroupDefault(group=f"/{group}", value=named[group]) for group in _laid_on_top(named)]
        for group in TUNING_GROUPS:
            if group in named:
                entries.append(GroupDefault(group=f"/{group}", value=named[group], override=True))
        return ConfigResult("", config_path, OmegaConf.create(), {"package": file.package}, entries)

    def values(self, config_path: str, package: str, env: str) -> Flat:
        """A config's values, now that `env` is chosen. Its `env.*` keys are left out if they are for another id."""
        file = self._files[config_path]
        values = file.values(package)
        named = self._named(config_path).get("env")
        if named == env and "env" not in file.named_presets():
            values.pop("env.id", None)  # the entry brings it, in its own spelling
        is_id = not self._presets.find(f"env/{env}")
        own_env = named or (file.listed_env() if is_id or file.env_id() else None)
        if own_env not in (None, env) and not _is_env_preset(config_path):
            return {key: value for key, value in values.items() if not key.startswith("env.")}
        return values

    def with_labels(self, message: str) -> str:
        for name in self._files.keys() & {_PRIMARY, _SHIPPED, _PROJECT, _FILE}:
            message = message.replace(name, self._files[name].label)
        return message

    def _named(self, config_path: str) -> Flat:
        file = self._files[config_path]
        if file.package != GLOBAL and (file.package or "/" in config_path):
            return {}  # its keys lie inside a section
        named = file.named_presets()
        if file.env_id() and not file.listed_env() and not _is_env_preset(config_path):
            named.setdefault("env", file.env_id())  # an id inherits nothing from another environment's preset
        return {
            group: name if group in self._chosen else self._presets.name(group, self._freezer.freeze(group, name))
            for group, name in named.items()
        }

    def _file(self, config_path: str) -> ConfigFile | None:
        if config_path not in self._files:
            group, _, name = config_path.partition("/")
            path = self._presets.find(config_path)
            if not path and group in GROUPS and name not in ("", "???", "None"):  # Hydra also asks for an entry of null
                name = self._presets.name(group, name)
                path = self._presets.find(f"{group}/{name}")
                if not path:
                    self._files[config_path] = ConfigFile(name, GLOBAL, [], {"env.id": name})
            if path:
                self._files[config_path] = ConfigFile.read(path)
        return self._files.get(config_path)


def _is_env_preset(config_path: str) -> bool:
    return config_path.startswith("env/")
