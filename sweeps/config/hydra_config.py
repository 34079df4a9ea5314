"""The one module that speaks to Hydra: it parses overrides, composes presets, and hands on plain data."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from reinforce.errors import InputError
from sweeps.config.options import MOST_TRIALS
from sweeps.config.space import Choice, Interval

GROUPS = ("env", "experiment", "algorithm", "policy", "baseline", "optimizer", "gamma", "sweep")
_VERBATIM = ("name", "cluster")  # text, whatever it looks like


@dataclass(frozen=True)
class Override:
    key: str
    value: Any  # plain data, a Choice or an Interval
    text: str


def parse_override(text: str) -> Override:
    key, has_value, spelled = text.partition("=")
    key = key.lstrip("+")
    if not has_value or not re.fullmatch(r"[\w.-]+", key):
        raise InputError(f"Cannot read the override {text!r}. Write key=value, with no spaces around the sign.")
    if key in _VERBATIM and spelled != "null":
        return Override(key, re.sub(r"""^(["'])(.*)\1$""", r"\2", spelled), text)
    try:
        (parsed,) = OverridesParser.create().parse_overrides([f"{key}={spelled}"])
    except HydraException as error:
        raise InputError(
            f"Cannot read {text} ({str(error).splitlines()[0]}). A value is a number, a word, a list [a,b], choices "
            f"a,b, interval(a,b) or tag(log,interval(a,b)); other text needs inner quotes, as in '{key}=\"text\"'."
        ) from error
    value: Any = parsed._value
    if parsed.is_interval_sweep():
        if value.tags - {"log"}:
            raise InputError(f"{text}: the only tag is log, as in {key}=tag(log,interval(a,b)).")
        return Override(key, Interval(value.start, value.end, "log" if value.tags else "linear"), text)
    if parsed.is_range_sweep():
        if "sort" in spelled:  # Hydra's reversed range holds other values
            raise InputError(f"{text}: leave out sort(), since numbers are sorted anyway.")
        if not value.step or not abs((value.stop - value.start) / value.step) <= MOST_TRIALS:
            raise InputError(f"{text}: a range needs a step that is not 0, and at most {MOST_TRIALS:,} values.")
        # Hydra's rounding can give 0.30000000000000004, and can let the stop in.
        steps = (round(step, 12) for step in value.range())
        return Override(key, Choice(tuple(step for step in steps if step != value.stop)), text)
    if isinstance(value, ChoiceSweep):
        return Override(key, Choice(tuple(map(_plain, value.list))), text)
    if parsed.is_sweep_override():
        raise InputError(f"{text}: list the choices, as in {key}=a,b.")
    return Override(key, _plain(value), text)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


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
