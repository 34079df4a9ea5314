"""Composes config files. Hydra expands this one defaults list, in which later entries win:

    - conf/config.yaml, with its groups and the environment's preset
    - config.yaml in the folder of --config-dir
    - the settings of the result that `init` names
    - the experiment
    - the user's config file
    - the presets named on the command line, except that one whose group a config lists goes in front of that config

`hydra.compose` cannot serve: it refuses to run inside a program that uses Hydra, and to choose a group twice.
"""

import logging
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
from sweeps.config.inheritance import NETWORK_KEYS
from sweeps.config.interpolation import Freezer
from sweeps.config.keys import GROUPS, TUNING_GROUPS
from sweeps.config.overlay import overlay
from sweeps.config.presets import SHIPPED, Presets, find_config

log = logging.getLogger(__name__)

_PRIMARY, _SHIPPED, _PROJECT, _INIT, _FILE = "_primary_", "_shipped_", "_project_", "_init_", "_file_"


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
        self._files = {name: _read(path, self.presets) for name, path in roots.items() if path}
        self.listed_environments: list[Any] = []  # in the user's config file
        if file:
            self._files[_FILE], self.listed_environments = self._files[_FILE].split_off_environments()
        self._is_tuned = True
        self._composed: dict[str, Flat] = {}
        self._warnings: set[str] = set()

    def inherit(self, config: ConfigFile) -> None:
        """Adds the settings of the result that `init` names."""
        self._files[_INIT] = config
        self._composed.clear()

    def drop_tuning(self) -> None:
        """From now on, environments' presets give only their tasks and budgets."""
        self._is_tuned = False
        self._files = {path: file for path, file in self._files.items() if not _is_env_preset(path)}
        self._composed.clear()

    def file_values(self) -> Flat:
        """What the user's config file itself holds."""
        return self._files[_FILE].values("") if _FILE in self._files else {}

    def compose(self, chosen: Flat, *, only_the_id: bool = False) -> Flat:
        """All values, under the presets `chosen` on the command line. `${...}` is left as it is.

        `only_the_id` says that the environment was typed as `env.id=`, which leaves the user's other `env.*` keys.
        """
        request = repr((chosen, only_the_id))
        if request not in self._composed:
            self._composed[request] = self._compose(chosen, replaces_env="env" in chosen and not only_the_id)
        return self._composed[request]

    def _compose(self, chosen: Flat, *, replaces_env: bool) -> Flat:
        repository = _Repository(self._files, self.presets, self.freezer, chosen, self._is_tuned)
        self._files[_PRIMARY] = ConfigFile("the command line", None, self._entries(repository, chosen), {})
        configs, env = _expand(repository, chosen)
        values: Flat = {}
        for config in configs:
            path = str(config.config_path)
            own = repository.values(path, config.package or "", env)
            label = self._files[path].label
            if repository.is_for_another_env(path, env):
                if path == _INIT:
                    own = self._inherited_for_env(env, own, keeps_env="env" in chosen and not replaces_env)
                else:
                    own = self._for_env(env, own, label, replaces_env=replaces_env)
            if _INIT in self._files and Path(label).is_relative_to(SHIPPED):
                saved = self._files[_INIT].values("")
                own = {key: value for key, value in own.items() if key not in NETWORK_KEYS or key not in saved}
            values = overlay(values, own)
        return values

    def _entries(self, repository: "_Repository", chosen: Flat) -> list[Any]:
        """As in Hydra, a config's own values win over the preset that replaces an entry of its defaults list."""
        in_project = repository.listed_groups(_PROJECT) - set(GROUPS)  # ours must also win over an experiment
        in_file = repository.listed_groups(_FILE) - in_project
        inherited = self._files[_INIT].named_presets() if _INIT in self._files else {}
        repeated = {group for group in chosen if chosen[group] == inherited.get(group)}  # they undo no tuning
        on_top = set(chosen) - in_project - in_file - repeated

        def presets(groups: set[str]) -> list[Flat]:
            return [{group: chosen[group]} for group in _laid_on_top(chosen) if group in groups]

        entries = [_SHIPPED, *presets(in_project), _PROJECT, _INIT, {"experiment": None}]
        entries += [*presets(in_file), _FILE, *presets(on_top)]
        return [entry for entry in entries if isinstance(entry, dict) or entry in self._files]

    def _for_env(self, env: str, values: Flat, label: str, *, replaces_env: bool) -> Flat:
        """What remains of a config that was written for another environment."""
        kept = {key: value for key, value in values.items() if key != "env.id"}
        is_users = not Path(label).is_relative_to(SHIPPED)
        if is_users and not replaces_env:
            return kept
        dropped = [key for key in kept if key.startswith("env.")]
        if is_users:
            self._warn_of_dropping(env, label, dropped)
        return {key: value for key, value in kept.items() if key not in dropped}

    def _inherited_for_env(self, env: str, values: Flat, *, keeps_env: bool) -> Flat:
        """What remains of the settings of `init` in another environment, which may also have other measures."""
        if keeps_env:
            return {key: value for key, value in values.items() if key != "env.id"}
        arguments = [key for key in ("env.kwargs", "env.test_kwargs", "env.wrappers", "reference") if values.get(key)]
        self._warn_of_dropping(env, self._files[_INIT].label, arguments)
        return {key: value for key, value in values.items() if not key.startswith(("env.", "sweep.", "reference"))}

    def _warn_of_dropping(self, env: str, label: str, keys: list[str]) -> None:
        warning = f"env={env} replaces the environment of {label}, so these keys are not used: {', '.join(keys)}."
        if keys and warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("%s To keep them, write env.id=ID.", warning)


def _read(path: Path, presets: Presets) -> ConfigFile:
    return ConfigFile.read(path).with_optional_entries(presets.offers)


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

    def __init__(
        self, files: dict[str, ConfigFile], presets: Presets, freezer: Freezer, chosen: Flat, is_tuned: bool
    ) -> None:
        super().__init__(ConfigSearchPathImpl())
        self._files, self._presets, self._freezer, self._chosen = files, presets, freezer, chosen
        self._is_tuned = is_tuned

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
        """A config's values, now that `env` is chosen."""
        file = self._files[config_path]
        values = file.values(package)
        if self._named(config_path).get("env") == env and "env" not in file.named_presets():
            values.pop("env.id", None)  # the entry brings it, in its own spelling
        return values

    def is_for_another_env(self, config_path: str, env: str) -> bool:
        file = self._files[config_path]
        is_id = not self._presets.find(f"env/{env}")
        own_env = self._named(config_path).get("env") or (file.listed_env() if is_id or file.env_id() else None)
        return own_env not in (None, env) and not _is_env_preset(config_path)

    def listed_groups(self, root: str) -> set[str]:
        """Those in the defaults lists of a config and of the user's files that it includes."""
        groups: set[str] = set()
        paths = [root]
        for path in paths:
            file = self._file(path)
            if file and not Path(file.label).is_relative_to(SHIPPED):
                groups |= file.listed_groups()
                paths += [entry for entry in file.defaults if isinstance(entry, str) and entry not in paths]
        return groups

    def with_labels(self, message: str) -> str:
        for name in self._files.keys() & {_PRIMARY, _SHIPPED, _PROJECT, _INIT, _FILE}:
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
                file = _read(path, self._presets)
                keeps_all = self._is_tuned or not _is_env_preset(config_path)
                self._files[config_path] = file if keeps_all else file.without_tuning()
        return self._files.get(config_path)


def _is_env_preset(config_path: str) -> bool:
    return config_path.startswith("env/")
