"""A command's words, read and checked: its config file, and the keys that it pins or searches."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from reinforce.config.schema import Flat, number_in
from reinforce.config.settings import SETTINGS
from reinforce.errors import InputError
from sweeps.config.annotations import annotations_in, is_annotation
from sweeps.config.composer import Composer
from sweeps.config.hydra_keys import PARAMS, is_multirun, sweeper_overrides
from sweeps.config.inheritance import inherited_config
from sweeps.config.keys import KEYS, SPACE, canonical
from sweeps.config.overlay import DELETED, overlay
from sweeps.config.overrides import Override, dimension_in_a_file, parse_override
from sweeps.config.space import Choice, Interval, Space
from sweeps.config.validation import is_preset, validated
from sweeps.config.yaml_files import SUFFIXES
from sweeps.store.folder import OUTPUTS, Store
from sweeps.store.origin import Origin, find_origin

log = logging.getLogger(__name__)


class Request:
    def __init__(self, kind: str, words: Sequence[str], config_dir: Path | None) -> None:
        """`words` are overrides, and at most one config file."""
        files = [word for word in words if _is_file_name(word)]
        if len(files) > 1:
            raise InputError(f"Give one config file, not {' and '.join(files)}.")
        self.file = Path(files[0]) if files else None
        self.config_dir = config_dir
        self.composer = Composer(config_dir, self.file)

        self._only_the_id = False  # whether the environment was typed as `env.id=`
        typed = self._parse([word for word in words if word not in files])
        self.typed = {key: override for key, override in typed.items() if not is_annotation(key)}
        self.annotations = annotations_in((key, typed[key].given) for key in typed if is_annotation(key))
        listed = self._environments_in_the_file()
        self._read(listed | self.typed)
        self.origin = self._inherit()

        # The configs can now be composed. They may hold more overrides, so all are read again.
        values = self.composed(self.first_presets())
        self.sweeper_params = self._sweeper_params(kind, values)
        steering = self.frozen({key: values[key] for key in ("sweep.compare", "tuned") if key in values})
        compared = KEYS["sweep.compare"].rule.check("sweep.compare", steering.get("sweep.compare") or [])
        self.compared = list(dict.fromkeys("env" if key == "env.id" else self._key(key) for key in compared))
        if kind == "sweep":
            listed |= self._lists_of_arms(values)
        self._read(listed | self.sweeper_params | self.typed)

        tuned = KEYS["tuned"].rule.check("tuned", steering.get("tuned"))
        self.is_tuned = not self.environments if tuned is None else tuned
        if not self.is_tuned:
            self.composer.drop_tuning()

    @property
    def environments(self) -> list[str]:
        """The listed environments. A lone one gives an empty list."""
        listed = self.searched.get("env")
        return list(listed.values) if isinstance(listed, Choice) and listed.size > 1 else []

    def first_presets(self) -> Flat:
        """The first name of each group that is searched."""
        return {key: dimension.value(0) for key, dimension in self.searched.items() if is_preset(key)}

    def composed(self, fixed: Flat) -> Flat:
        """All values, where `fixed` chooses among listed ones. Pinned keys win, and `${...}` is left as it is."""
        values = {key: value for key, value in (self.pinned | fixed).items() if key not in self._chosen(fixed)}
        return overlay(self.preset_values(fixed), values)

    def settings(self, fixed: Flat) -> Flat:
        """The composed values that are settings of a run."""
        return {key: value for key, value in self.composed(fixed).items() if key in SETTINGS.keys}

    def preset_values(self, fixed: Flat) -> Flat:
        """What the presets and files compose to, without the command line's own values."""
        chosen = self._chosen(fixed)
        if self.pinned.get("experiment") is DELETED:
            chosen["experiment"] = None
        if chosen.get("env", "") is None:
            del chosen["env"]
        return self.composer.compose(chosen, only_the_id=self._only_the_id)

    def _chosen(self, fixed: Flat) -> Flat:
        return {key: name for key, name in (self.pinned | fixed).items() if is_preset(key) and name is not DELETED}

    def frozen(self, values: Flat) -> Flat:
        """With the calls resolved that read no key, and with numbers that were given as text read."""
        frozen = {key: self.composer.freezer.freeze(key, value) for key, value in values.items()}
        return {key: number_in(value) if KEYS[key].rule.kind else value for key, value in frozen.items()}

    def _environments_in_the_file(self) -> dict[str, Override]:
        names = self.composer.listed_environments
        if not names:
            return {}
        return {"env": dimension_in_a_file("env", names if len(names) > 1 else names[0])}

    def _sweeper_params(self, kind: str, values: Flat) -> dict[str, Override]:
        """As in Hydra, `train` reads `hydra.sweeper.params` only in a multirun."""
        params = self._parse(sweeper_overrides(values))
        if kind == "sweep" or is_multirun(values):
            return params
        if unread := ", ".join(key for key in params if key not in self.typed):
            log.warning("`train` leaves %s unsearched. `reinforce sweep` reads hydra.sweeper.params.", unread)
        return {}

    def _lists_of_arms(self, values: Flat) -> dict[str, Override]:
        """The lists in `sweep.space` that shape the whole command, and so count as if they were typed."""
        spelled = {key: values.get(SPACE + key) for key in ("algorithm", "env", *self.compared)}
        freeze = self.composer.freezer.freeze
        return {key: dimension_in_a_file(key, freeze(SPACE + key, each)) for key, each in spelled.items() if each}

    def _inherit(self) -> Origin | None:
        """Finds the result that `init` names, and lays its settings beneath the user's."""
        values = self.composed(self.first_presets())
        given = self.frozen({key: values.get(key) for key in ("init", "name")})
        if given["init"] is None:
            return None
        continued = None if given["name"] is None else Store(OUTPUTS / str(given["name"]))
        origin = find_origin(KEYS["init"].rule.check("init", given["init"]), continued)
        self.composer.inherit(inherited_config(origin, values.get("sweep.objective")))
        return origin

    def _read(self, overrides: dict[str, Override]) -> None:
        given = {key: validated(override, self.composer) for key, override in overrides.items()}
        self.overrides = overrides
        self.searched: Space = {key: value for key, value in given.items() if isinstance(value, Choice | Interval)}
        self.pinned: Flat = {key: value for key, value in given.items() if key not in self.searched}

    def _parse(self, texts: Sequence[str]) -> dict[str, Override]:
        """By key. The last of a repeated key wins, as in Hydra."""
        parsed = {}
        for override in (parse_override(text.lstrip("+").removeprefix(PARAMS)) for text in texts):
            key = self._key(override.key)
            if key.startswith(SPACE):
                plain = key.removeprefix(SPACE)
                raise InputError(f"{override.text}: on the command line, pin or search a key by its name: {plain}=...")
            parsed[key] = dataclasses.replace(override, key=key)
        if "env.id" in parsed and "env" not in parsed:
            self._only_the_id = True
            parsed["env"] = dataclasses.replace(parsed.pop("env.id"), key="env")
        return parsed

    def _key(self, typed: str) -> str:
        is_own_group = typed not in KEYS and self.composer.presets.is_group(typed)
        return typed if is_own_group else canonical(typed)


def _is_file_name(word: str) -> bool:
    return word.lower().endswith(SUFFIXES) and ("=" not in word or os.path.exists(word))  # noqa: PTH110 (a script may be too long for a path)
