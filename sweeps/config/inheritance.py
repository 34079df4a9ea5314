"""What a command with `init=NAME` takes from that result: each setting that it does not give itself."""

from collections.abc import Iterable
from typing import Any

from reinforce.config.schema import Flat
from reinforce.config.settings import Settings
from reinforce.config.values import readable
from reinforce.errors import InputError
from sweeps.config.config_file import ConfigFile
from sweeps.store.folder import OUTPUTS, Store
from sweeps.store.origin import Origin

# The saved weights depend on these, so no shipped preset changes them, whichever is named.
NETWORK_KEYS = (
    "policy.hidden",
    "policy.memory",
    "policy.convolutions",
    "policy.channels",
    "policy.activation",
    "policy.spread",
    "normalize_observations",
    "algorithm.critic_hidden",
    "baseline.hidden",
)


def inherited_config(origin: Origin, own_objective: str | None) -> ConfigFile:
    """It names its presets as `algorithm: ppo` does, and so a sweep has their spaces."""
    config = dict(Settings.of(origin.run.settings).flat)
    objective = origin.run.objective
    if own_objective in (None, objective.name) and objective.name != "final":  # or else it follows the algorithm
        config["sweep.objective"] = objective.name
        config["sweep.evaluation_episodes"] = origin.run.evaluation_episodes
        if objective.is_info and objective.sign < 0:
            config["sweep.direction"] = "minimize"
    return ConfigFile(f"init={origin.run.name}", None, [], readable(config))


def require_usable(origin: Origin, structures: list[Settings], own_words: list[Flat], trust: bool) -> None:
    """The result's settings may name code, which is held to the rules of `evaluate` unless the user names it too."""
    if structures[0].is_own_trainer:
        raise InputError(
            f"init={origin.run.name} is for the built-in algorithms. Give your trainer a path as one of its params."
        )
    if trust:
        return
    from reinforce.sources.trust import foreign_names, require_trust_where_due  # it imports Gymnasium

    own = set(_texts(own_words))
    names = [(key, name) for settings in structures for key, name in foreign_names(settings) if name not in own]
    for folder in dict.fromkeys(
        [origin.folder, Store(OUTPUTS / origin.run.name).folder, Store(origin.run.name).folder]
    ):
        if Store(folder).exists():
            require_trust_where_due(folder, names)


def _texts(value: Any) -> Iterable[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
