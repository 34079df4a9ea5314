"""What `--help` and `--cfg job` print."""

from collections.abc import Sequence
from pathlib import Path

from reinforce.config.schema import Key, spell
from reinforce.config.settings import SETTINGS
from sweeps.config.budget import DEFAULT_RUNS
from sweeps.config.keys import GROUPS, KEYS
from sweeps.config.options import OPTIONS
from sweeps.config.plan import Plan
from sweeps.config.request import Request
from sweeps.config.yaml_files import to_yaml

_SEARCHING = """\
Searching (quote parentheses and brackets for the shell):
  gamma=0.9,0.99   baseline=none,value   'gamma=interval(0.9,1)'   'lr=tag(log,interval(1e-4,0.01))'
  A sweep searches gamma and lr unless you pin them with one value.
  env=cartpole,acrobot finds one setting for both. sweep.compare=baseline tunes each listed baseline on its own."""


def groups_and_keys(words: Sequence[str] = (), config_dir: Path | None = None) -> str:
    """With the values that the command of these `words` would use."""
    request = Request("sweep", words, config_dir)
    values = (
        SETTINGS.defaults | OPTIONS.defaults | {"sweep.runs": DEFAULT_RUNS} | request.composed(request.first_presets())
    )
    shown = {name: spell(value) for name, value in values.items()}
    shown |= {name: str(dimension) for name, dimension in request.searched.items()}
    keys = {name: key for name, key in KEYS.items() if name == "gamma" or name not in GROUPS}
    return "\n".join(
        [
            "Presets, as group=preset (env also takes any Gymnasium id, and gamma any number from 0 to 1):",
            *(f"  {group:<12}{', '.join(request.composer.presets.names(group))}" for group in GROUPS),
            f"\nKeys, with the values they have {'in this command' if words else 'in the default environment'}:",
            *(f"  {f'{name}={shown[name]}':<33} {_meaning(key)}" for name, key in keys.items()),
            f"\n{_SEARCHING}",
        ]
    )


def _meaning(key: Key) -> str:
    meaning = key.help
    if key.rule.wanted.startswith("one of "):
        meaning += f": {key.rule.wanted.removeprefix('one of ')}"
    if key.only:
        other, values = list(key.only.items())[-1]
        meaning += f" ({other}={'|'.join(values)})"
    return meaning


def resolved_config(plan: Plan) -> str:
    """One YAML document for each method and environment.

    A searched key shows its preset's value, and its range under sweep.space.
    """
    documents = []
    unsearched: dict[str, str | None] = {} if plan.has_own_trainer else {"gamma": None, "lr": None}
    for arm in plan.arms:
        options = OPTIONS.nest(OPTIONS.flatten(plan.options))
        if plan.kind == "sweep" and not plan.budget_in_words and plan.budget(arm).runs:
            options["sweep"]["runs"] = plan.preset_runs
        if plan.kind == "sweep":
            options["sweep"]["space"] = unsearched | {key: str(d) for key, d in arm.space.items()}
        first = {key: dimension.value(0) for key, dimension in arm.space.items() if key not in ("gamma", "lr")}
        places = [{"env": env} for env in arm.suite] or [{}]
        documents += [SETTINGS.nest(arm.settings(first | place).flat) | options for place in places]
    return to_yaml(*documents)
