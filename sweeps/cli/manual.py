"""What `--help` and `--cfg job` print."""

from pathlib import Path

import yaml

from reinforce.config.schema import spell
from reinforce.config.settings import SETTINGS
from sweeps.config.hydra_config import GROUPS
from sweeps.config.layers import KEYS, Layers
from sweeps.config.options import OPTIONS
from sweeps.config.plan import Plan

_SEARCHING = """\
Searching (quote parentheses and brackets for the shell):
  gamma=0.9,0.99   baseline=none,value   'gamma=interval(0.9,1)'   'lr=tag(log,interval(1e-4,0.01))'
  A sweep searches gamma and lr unless you pin them with one value."""


def groups_and_keys(config_dir: Path | None) -> str:
    layers = Layers(config_dir, None)
    defaults = SETTINGS.defaults | OPTIONS.defaults | layers.compose({})
    presets = [f"  {group:<12}{', '.join(layers.presets(group))}" for group in GROUPS]
    keys = []
    for name, key in KEYS.items():
        only = next((f" ({other}={'|'.join(values)})" for other, values in reversed(list(key.only.items()))), "")
        choices = f": {key.rule.wanted.removeprefix('one of ')}" * key.rule.wanted.startswith("one of")
        if name == "gamma" or name not in GROUPS:
            keys.append(f"  {f'{name}={spell(defaults[name])}':<33} {key.help}{choices}{only}")
    return "\n".join(
        [
            "Presets, as group=preset (env also takes any Gymnasium id, and gamma any number from 0 to 1):",
            *presets,
            "\nKeys, with the values they have in the default environment:",
            *keys,
            f"\n{_SEARCHING}",
        ]
    )


def resolved_config(plan: Plan) -> str:
    """One YAML document an algorithm. A searched key shows its preset's value, and its range under sweep.space."""
    documents = []
    for arm in plan.arms:
        options = OPTIONS.nest(OPTIONS.flatten(plan.options))
        if plan.kind == "sweep":
            options["sweep"]["space"] = {"gamma": None, "lr": None} | {key: str(d) for key, d in arm.space.items()}
        first = {key: dimension.value(0) for key, dimension in arm.space.items() if key not in ("gamma", "lr")}
        documents.append(SETTINGS.nest(arm.settings(first).flat) | options)
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True)
