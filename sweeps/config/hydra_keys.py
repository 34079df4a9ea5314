"""Hydra's own keys. Those of a sweeper are honoured, and no other is dropped without a word."""

import logging

from reinforce.config.schema import Flat, spell
from reinforce.errors import InputError
from sweeps.config.keys import is_hydras

log = logging.getLogger(__name__)

PARAMS = "hydra.sweeper.params."

# What happens here anyway.
_IN_FORCE = {
    "hydra/sweeper": ("basic", "optuna", "reinforce"),
    "hydra.mode": ("multirun",),
    "hydra.job.chdir": ("false",),
    "hydra.sweeper.params": ("null",),
}
_LOCAL_LAUNCHERS = ("basic", "joblib")
_PARALLEL = "Runs use all cores by themselves: workers=N limits them, and cluster=ADDRESS trains on Dask."
_FOLDER = "Results go to outputs/NAME in the current folder: use name=NAME."
_INSTEAD = {
    "hydra/launcher": _PARALLEL,
    "hydra.launcher": _PARALLEL,
    "hydra.sweeper.n_jobs": _PARALLEL,
    "hydra.run": _FOLDER,
    "hydra.sweep.": _FOLDER,
    "hydra.job.name": _FOLDER,
    "hydra.sweeper.study_name": _FOLDER,
    "hydra.sweeper.storage": _FOLDER,
    "hydra.searchpath": "Use --config-dir DIR.",
    "hydra.mode": "The command decides: `reinforce train` or `reinforce sweep`.",
    "hydra/sweeper": "Use sweep=bayes, sweep=tpe, sweep=random or sweep=grid.",
    "hydra.sweeper.sampler": "See the keys under sweep in `reinforce sweep --help`.",
}


def sweeper_overrides(values: Flat) -> list[str]:
    """To Hydra, `hydra.sweeper.params` are overrides that stand ahead of those on the command line."""
    params = {key.removeprefix(PARAMS): value for key, value in values.items() if key.startswith(PARAMS)}
    return [f"{key}={value if isinstance(value, str) else spell(value)}" for key, value in params.items()]


def is_multirun(values: Flat) -> bool:
    return str(values.get("hydra.mode")).upper() == "MULTIRUN"


def check_hydra_keys(values: Flat) -> None:
    """Refuses the keys without which the result would be another, and warns of the rest."""
    for key, value in values.items():
        word = spell(value).lower()
        if not is_hydras(key) or key.startswith(PARAMS) or word in _IN_FORCE.get(key, ()):
            continue
        if key.startswith(("hydra.sweeper.search_space", "hydra.sweeper.custom_search_space")):
            raise InputError(f"{key} is not read. Give the space as hydra.sweeper.params, or as sweep.space.")
        elif key.startswith("hydra.job.env_set"):
            raise InputError(f"{key} is not read. Set that variable in your shell.")
        elif key == "hydra/launcher" and word not in _LOCAL_LAUNCHERS:
            raise InputError(f"{key}={word}: Hydra's launchers are not used. {_PARALLEL}")
        else:
            instead = next((advice for prefix, advice in _INSTEAD.items() if key.startswith(prefix)), "")
            log.warning("%s", f"{key} has no effect here. {instead}".strip())
