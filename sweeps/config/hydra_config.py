"""The one module that speaks to Hydra: it parses overrides, composes presets, and hands on plain data."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from reinforce.errors import InputError

GROUPS = ("env", "experiment", "algorithm", "policy", "baseline", "optimizer", "gamma", "sweep")


class Composer:
    """Composes the shipped `conf/`, and the user's folders after it.

    It owns its loader, where `hydra.initialize` would refuse to run inside a program that uses Hydra itself.
    """

    def __init__(self, folders: list[Path]) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"--config-dir {folder}: there is no such folder.")
        search_path = create_config_search_path("pkg://reinforce.conf")
        for folder in reversed(folders):  # the user's presets come first, and so may replace the shipped ones
            search_path.prepend("user", f"file://{folder.absolute()}")
        self._loader = ConfigLoaderImpl(search_path)
        self._composed: dict[tuple[str, ...], dict[str, Any]] = {}

    def presets(self, group: str) -> list[str]:
        return self._loader.get_group_options(group)

    def compose(self, name: str, choices: dict[str, str] | None = None) -> dict[str, Any]:
        """The config `name`, such as config or baseline/mean, with `${...}` left unresolved."""
        return {key: value for key, value in self._load(name, choices or {}).items() if key != "hydra"}

    def choices(self, name: str, choices: dict[str, str]) -> dict[str, str]:
        """The preset that each group ends up with."""
        return dict(self._load(name, choices)["hydra"]["runtime"]["choices"])

    def _load(self, name: str, choices: dict[str, str]) -> dict[str, Any]:
        overrides = [f"{group}='{preset}'" for group, preset in choices.items()]
        if (name, *overrides) not in self._composed:
            with _explained(name if name != "config" else " ".join(overrides).replace("'", "")):
                config = self._loader.load_configuration(name, overrides, RunMode.RUN, from_shell=False)
                plain: Any = OmegaConf.to_container(config)
            self._composed[name, *overrides] = plain
        return self._composed[name, *overrides]


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about Hydra 1.0's order of composition
            yield
    except UnicodeDecodeError as error:
        raise InputError(f"A config file of {what} is not UTF-8 text. Save it as UTF-8.") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError) as error:
        cause = str(error).partition("Config search path")[0].strip()
        raise InputError(f"Cannot compose {what}: {cause}") from error
