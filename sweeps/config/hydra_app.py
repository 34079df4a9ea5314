"""Turns a multirun of someone's Hydra app into the words of `reinforce sweep`, with the app as its script."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from reinforce.config.schema import spell
from reinforce.errors import InputError
from sweeps.config.options import OPTIONS
from sweeps.config.overrides import parse_override

_SCORE = "^The app returned (.*)"
_SWEEPER = "hydra.sweeper."


def sweep_words(config: DictConfig, loader: ConfigLoader, arguments: list[str], callback: str) -> list[str]:
    """`arguments` are the app's overrides. `callback` prints what the app returns."""
    options: Any = OmegaConf.to_container(config.hydra.sweeper)
    texts = [f"{key}={value}" for key, value in (options.pop("params") or {}).items()] + arguments
    parsed = OverridesParser.create(loader).parse_overrides(texts)
    overrides = list({override.get_key_element().lstrip("+"): override for override in parsed}.values())
    searched = [override for override in overrides if override.is_sweep_override()]
    pinned = [str(override.input_line) for override in overrides if override not in searched]
    names = _param_names(searched)

    script = [
        *map(_literal, [*_app_command(arguments), *pinned, "hydra.mode=RUN"]),
        *(f"{override.get_key_element()}={{{name}}}" for override, name in zip(searched, names, strict=True)),
        *_seed_override(config, options.pop("seed_key"), overrides),
        'hydra.run.dir="{folder}"',
        f"+hydra.callbacks.reinforce._target_={callback}",
    ]
    return [
        "script=" + shlex.join(script).replace("${", "$''{"),  # the app resolves its own ${...}
        f"script_score={_SCORE}",
        f"sources={spell(_config_files(config, loader, pinned, searched))}",
        *(f"params.{name}={_dimension(override)}" for override, name in zip(searched, names, strict=True)),
        *(_start_words(config, searched, names) if options.get("sweep") in (None, "bayes") else ()),
        *_option_words(config.hydra.sweeper, [key for key in options if key != "_target_"]),
    ]


def _app_command(arguments: list[str]) -> Iterator[str]:
    """As it was typed, without the app's overrides and without what makes it a multirun."""
    typed = len(sys.orig_argv) - len(sys.argv) + 1
    yield from (sys.executable, *sys.orig_argv[1:typed])
    for word in sys.orig_argv[typed:]:
        steers_the_sweep = word.lstrip("+").startswith((_SWEEPER, "hydra.mode="))
        if word not in (*arguments, "-m", "--multirun") and not steers_the_sweep:
            yield word


def _literal(word: str) -> str:
    return re.sub(r"\{[^{}]*\}", r"{\g<0>}", word)


def _param_names(searched: list[Override]) -> list[str]:
    """Both `model` and `model.depth` may be searched, but `params` cannot hold a value at each."""
    names = [re.sub(r"[^\w./-]", "_", override.get_key_element().lstrip("+")) for override in searched]
    names = [f"{name}_" if name in ("seed", "folder") or name.startswith("params.") else name for name in names]
    return [f"{name}_" if any(other.startswith(f"{name}.") for other in names) else name for name in names]


def _dimension(override: Override) -> str:
    """Numbers stay numbers. Any other choice is the text that Hydra reads back as that choice."""
    if override.is_interval_sweep():
        return str(override.input_line).partition("=")[2]
    choices = zip(override.sweep_iterator(Transformer.identity), override.sweep_string_iterator(), strict=True)
    spelled = [spell(value if type(value) in (int, float, bool) else text) for value, text in choices]
    return f"choice({','.join(spelled)})".replace("${", r"\${")


def _start_words(config: DictConfig, searched: list[Override], names: list[str]) -> Iterator[str]:
    """The app's own numbers, where they lie in the ranges that are searched."""
    for override, name in zip(searched, names, strict=True):
        value = OmegaConf.select(config, override.key_or_group, throw_on_resolution_failure=False)
        if type(value) in (int, float) and parse_override(f"{name}={_dimension(override)}").value.holds(value):
            yield f"sweep.start.params.{name}={spell(value)}"


def _seed_override(config: DictConfig, key: str | None, overrides: list[Override]) -> list[str]:
    if key is None:
        return []
    if any(override.key_or_group == key for override in overrides):
        raise InputError(
            f"Leave out {key}=..., since the sweep gives each run its seed. {_SWEEPER}seeds is how many a trial gets."
        )
    section, _, leaf = key.rpartition(".")
    holder = OmegaConf.select(config, section)
    if not isinstance(holder, DictConfig) or leaf not in holder.keys():  # noqa: SIM118 (`in` denies a key that is ???)
        raise InputError(f"The app's config has no key {key}. Name the one that seeds it: {_SWEEPER}seed_key=KEY.")
    return [f"{key}={{seed}}"]


def _config_files(config: DictConfig, loader: ConfigLoader, pinned: list[str], searched: list[Override]) -> list[str]:
    """Those that any run composes, since they are as much the app's code as its modules are."""
    groups = [override for override in searched if loader.get_group_options(override.key_or_group)]
    choices = [[f"{group.get_key_element()}={name}" for name in group.sweep_string_iterator()] for group in groups]
    firsts = [*pinned, *(listed[0] for listed in choices)]
    names = {
        str(entry.config_path).removesuffix(".yaml")
        for words in (firsts, *([*firsts, word] for listed in choices for word in listed[1:]))
        for entry in loader.compute_defaults_list(config.hydra.job.config_name, words, RunMode.RUN).defaults
    }
    folders = [Path(source.path) for source in loader.get_sources() if source.scheme() == "file"]
    paths = (folder / f"{name}.yaml" for folder in folders for name in sorted(names))
    return [os.path.relpath(path) for path in paths if path.is_file()]


def _option_words(sweeper: DictConfig, keys: list[str], prefix: str = "") -> Iterator[str]:
    """A key that is not ours, such as one of Optuna's sweeper, is left for the plan to honour or to warn of."""
    for key in keys:
        value, name = sweeper[key], f"{prefix}{key}"
        if isinstance(value, DictConfig):
            yield from _option_words(value, list(map(str, value)), f"{name}.")
        elif value is not None:
            ours = next((each for each in (f"sweep.{name}", name) if each in OPTIONS.keys), _SWEEPER + name)
            yield f"{ours}={spell(value)}"
