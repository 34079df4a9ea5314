"""Stacks configs into one flat mapping: composed presets, the user's file, then presets named on the command line."""

from pathlib import Path
from typing import Any

from reinforce.config.schema import Flat, spell
from reinforce.config.settings import SETTINGS
from reinforce.errors import InputError, suggest
from sweeps.config.hydra_config import GROUPS, Composer
from sweeps.config.options import OPTIONS
from sweeps.config.plan import overlay

KEYS = SETTINGS.keys | OPTIONS.keys
SPACE = "sweep.space."
_OTHER_NAMES = {
    "learning_rate": "lr",
    "discount": "gamma",
    "n_trials": "sweep.trials",
    "batch_size": "episodes_per_update",
}
_TUNING = ("env", "experiment")  # presets of these groups tune the other groups


def canonical(key: str, where: str = "") -> str:
    """The key's usual spelling, or an error that names the nearest."""
    group, _, rest = key.partition(".")
    if group in GROUPS and rest == ("value" if group == "gamma" else "name") and group not in _TUNING:
        return group
    if key.startswith(SPACE):
        return SPACE + canonical(key.removeprefix(SPACE), where)
    if key in KEYS or key in GROUPS or key.startswith(("env.kwargs.", "policy.kwargs.")):
        return key
    if where and (group == "experiment" or (group == "env" and rest.partition(".")[0] in {*KEYS, *GROUPS})):
        raise InputError(f"There is no key {key}{where}. Start that preset with the line `# @package _global_`.")
    if key == SPACE[:-1]:
        raise InputError(f"sweep.space{where} must map keys to ranges. To leave one unsearched, set that key to null.")
    meant = [name for name in KEYS if name.endswith(f".{key}") or name == _OTHER_NAMES.get(key)]
    hint = f" Did you mean {' or '.join(meant)}?" if meant else suggest(key, [*KEYS, *GROUPS])
    raise InputError(f"There is no key {key}{where}.{hint or ' `reinforce train --help` lists the keys.'}")


class Layers:
    def __init__(self, config_dir: Path | None, file: Path | None) -> None:
        if file and not file.is_file():
            raise InputError(f"{file}: there is no such config file.")
        if file and file.suffix != ".yaml":
            raise InputError(f"{file}: Hydra reads only files whose names end in .yaml. Rename it.")
        self._composer = Composer([config_dir] if config_dir else [])
        self.file: Flat = {}
        if file:
            beside = Composer([file.parent, *([config_dir] if config_dir else [])])
            self.file = _flatten(beside.compose(file.name), f" (in {file})")

    def presets(self, group: str) -> list[str]:
        return [name for name in self._composer.presets(group) if (group, name) != ("env", "custom")]

    def preset(self, group: str, name: Any) -> Flat:
        self._check(group, name)
        return _flatten(self._composer.compose(f"{group}/{name}"), f" (in {group}/{name}.yaml)")

    def compose(self, chosen: Flat) -> Flat:
        """All values under the presets `chosen` on the command line, where `env` may also be a Gymnasium id."""
        file, named_in_file = _split_names(self.file)
        if "env" in chosen:
            file = {key: value for key, value in file.items() if not key.startswith("env.")}
        elif "env.id" in file:
            named_in_file.setdefault("env", file["env.id"])
        values, named_in_presets = self._base(named_in_file | chosen)
        if named_in_presets:
            values, _ = self._base(named_in_presets | named_in_file | chosen)
        for layer in (*self._pinned(named_in_presets | named_in_file), file, *self._pinned(chosen)):
            # A preset's hand-set starting weights are for its linear policy, and would stall hidden layers.
            if layer.get("policy") == "mlp" and "policy" in chosen and values.get("policy.init") == "zeros":
                values = {key: value for key, value in values.items() if key not in ("policy.init", "policy.bias")}
            values = overlay(values, layer)
        return values

    def _base(self, chosen: Flat) -> tuple[Flat, Flat]:
        choices, env_id = {group: name for group, name in chosen.items() if name is not None}, {}
        if "env" in choices and choices["env"] not in self.presets("env"):
            env_id = {"env.id": self._gymnasium_id(choices["env"])}
            choices["env"] = "custom"
        for group, name in choices.items():
            if (group, name) != ("env", "custom"):
                self._check(group, name)
        where = " ".join(f"{group}={name}" for group, name in choices.items())
        values, names = _split_names(_flatten(self._composer.compose("config", choices), f" (in a preset of {where})"))
        if values.get("episodes") and values.get("steps") and "experiment" in choices:
            # The experiment's budget replaces the other kind of budget in its environment's preset.
            env = self._composer.choices("config", choices)["env"]
            inherited = self._composer.compose("config", {"env": env})
            values |= {budget: None for budget in ("episodes", "steps") if inherited.get(budget) == values[budget]}
        if env_id:  # an experiment's own environment keys belong to its own environment
            values = {key: value for key, value in values.items() if not key.startswith("env.")} | env_id
        return values, names

    def _pinned(self, chosen: Flat) -> list[Flat]:
        return [self.preset(group, chosen[group]) for group in GROUPS if group in chosen and group not in _TUNING]

    def _check(self, group: str, name: Any) -> None:
        if name not in self.presets(group):
            kinds = "a number from 0 to 1 or one of" if group == "gamma" else "one of"
            raise InputError(
                f"{group}={spell(name)}: {group} must be {kinds} {', '.join(self.presets(group))}."
                + suggest(str(name), self.presets(group))
            )

    def _gymnasium_id(self, name: Any) -> str:
        if isinstance(name, str) and ":" not in name:  # checked here, since only this module knows the presets
            from reinforce.envs.registry import find_spec, registered_ids

            try:
                find_spec(name)
            except InputError:
                known = [*registered_ids(), *self.presets("env")]
                hint = suggest(name, known) or " For your own, give env=module:Id-v0."
                raise InputError(
                    f"env={name} is neither a preset nor a registered Gymnasium environment.{hint}"
                ) from None
        return str(name)


class _Name(str):
    """A preset's name, written in a file as on the command line: `baseline: mean`."""


def _flatten(nested: dict[str, Any], where: str, prefix: str = "") -> Flat:
    flat: Flat = {}
    for name, value in nested.items():
        key = f"{prefix}{name}"
        if isinstance(value, dict) and not key.endswith("kwargs"):
            flat |= _flatten(value, where, f"{key}.")
        elif key in GROUPS and isinstance(value, str) and "${" not in value:
            flat[key] = _Name(value)
        else:
            flat[canonical(key, where)] = value
    return flat


def _split_names(flat: Flat) -> tuple[Flat, Flat]:
    names = {key: str(value) for key, value in flat.items() if isinstance(value, _Name)}
    return {key: value for key, value in flat.items() if key not in names}, names
