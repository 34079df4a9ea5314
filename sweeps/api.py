"""The commands as functions, for notebooks and scripts."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from reinforce.config.schema import spell
from reinforce.errors import InputError
from sweeps.config.builder import make_plan
from sweeps.driver.command import carry_out
from sweeps.driver.resuming import plan_to_resume
from sweeps.results import Results
from sweeps.store.folder import Store


def train(*overrides: str, config_dir: str | Path | None = None, client: Any = None, **values: Any) -> Results:
    """`reinforce train`. Overrides are strings as in a shell, or keywords: train("policy.hidden=[32]", lr=0.01).

    A string that ends in .yaml is a config file. `client` is a Dask Client to train on.
    """
    return _run("train", _arguments(overrides, values), config_dir, client)


def sweep(*overrides: str, config_dir: str | Path | None = None, client: Any = None, **values: Any) -> Results:
    """`reinforce sweep`, called like `train`. A search is written as a string: sweep("gamma=0.9,0.99")."""
    return _run("sweep", _arguments(overrides, values), config_dir, client)


def resume(name: str | None = None, *overrides: str, client: Any = None, **values: Any) -> Results:
    """`reinforce resume`."""
    plan, store = plan_to_resume(_arguments((*filter(None, [name]), *overrides), values))
    return Results(carry_out(plan, "", store=store, client=client)[0])


def load(name: str | Path | None = None) -> Results:
    """Stored results, by name or by path; the latest by default."""
    return Results(Store.find(name))


def _arguments(overrides: tuple[str, ...], values: dict[str, Any]) -> list[str]:
    plain = {
        key: value.tolist() if isinstance(value, np.generic | np.ndarray) else value for key, value in values.items()
    }
    for key, value in plain.items():
        if isinstance(value, list | tuple) and "." not in key:  # no key without a dot takes a list
            raise InputError(f'To search {key}, pass the string "{key}={",".join(map(spell, value))}".')
    return [*map(str, overrides), *(f"{key}={spell(value)}" for key, value in plain.items())]


def _run(kind: str, arguments: list[str], config_dir: str | Path | None, client: Any) -> Results:
    plan = make_plan(kind, arguments, Path(config_dir) if config_dir else None)
    command = shlex.join(["reinforce", kind, *(["--config-dir", str(config_dir)] if config_dir else []), *arguments])
    return Results(carry_out(plan, command, client=client)[0])
