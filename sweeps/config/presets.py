"""Finds config files by the names that Hydra knows them by, such as baseline/mean."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from reinforce.config.schema import spell
from reinforce.errors import InputError, suggest
from sweeps.config.keys import GROUPS
from sweeps.config.yaml_files import SUFFIXES

SHIPPED = Path(str(files("reinforce.conf")))


def find_config(folder: Path, name: str) -> Path | None:
    """With either suffix, in any letter case."""
    path = folder / name
    return _configs_in(path.parent).get(path.stem if path.suffix.lower() in SUFFIXES else path.name)


def _configs_in(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.glob("*"), reverse=True)  # so that x.yaml wins over x.yml
    return {path.stem: path for path in paths if path.suffix.lower() in SUFFIXES and path.is_file()}


class Presets:
    """The user's folders come first, and so may replace a shipped preset."""

    def __init__(self, own_folders: list[Path]) -> None:
        self._folders = [*own_folders, SHIPPED]

    def find(self, name: str) -> Path | None:
        return next(filter(None, (find_config(folder, name) for folder in self._folders)), None)

    def names(self, group: str) -> list[str]:
        return sorted({name for folder in self._folders for name in _configs_in(folder / group)})

    def name(self, group: str, typed: Any) -> str:
        """The preset's own spelling. For `env` it may also be a Gymnasium id, or name the user's code."""
        if isinstance(typed, dict | list):
            raise InputError(f"{group} takes one name. Set its keys one by one, as {group}.KEY=VALUE.")
        name = "none" if typed is None else str(typed)
        is_code = group == "env" and ":" in name
        if is_code or self.find(f"{group}/{name}"):
            return name
        names = self.names(group)
        in_other_case = next((known for known in names if known.lower() == name.lower()), None)
        if group == "env":
            return _gymnasium_id(name, in_other_case, names)
        if in_other_case:
            return in_other_case
        kinds = "a number from 0 to 1 or one of" if group == "gamma" else "one of"
        raise InputError(f"{group}={spell(typed)}: {group} must be {kinds} {', '.join(names)}.{suggest(name, names)}")

    def offers(self, group: str, typed: Any) -> bool:
        """True also for a name with `${...}`, which only Hydra can resolve."""
        try:
            return "${" in typed or bool(self.name(group, typed))
        except InputError:
            return False

    def is_group(self, key: str) -> bool:
        return key in GROUPS or bool(self.names(key))


def _gymnasium_id(name: str, preset_in_other_case: str | None, presets: list[str]) -> str:
    """An id comes before a preset in another letter case: Acrobot is the latest Acrobot-vN."""
    from reinforce.envs.registry import find_spec, registered_ids

    try:
        find_spec(name)
    except InputError as error:
        id_in_other_case = next((known for known in registered_ids() if known.lower() == name.lower()), None)
        if found := preset_in_other_case or id_in_other_case:
            return found
        nearest = suggest(name, presets).replace("Did you mean", "Or the preset")
        raise InputError(f"{error}{nearest}") from None
    return name
