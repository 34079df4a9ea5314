"""The commands as functions, for notebooks and scripts."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from reinforce.config.arguments import as_written
from reinforce.config.redaction import redact
from reinforce.config.schema import spell
from reinforce.config.scripts import dotted
from reinforce.errors import InputError, ReinforceError
from reinforce.sources.naming import name_of
from sweeps import results
from sweeps.config.builder import make_plan
from sweeps.config.keys import argument_key
from sweeps.config.overrides import is_verbatim
from sweeps.driver import tagging
from sweeps.driver.command import carry_out
from sweeps.driver.resuming import plan_to_resume
from sweeps.listing import find_results
from sweeps.store.folder import Store

if TYPE_CHECKING:
    import pandas as pd

    from reinforce.export.saved import SavedPolicy

_COLUMNS = ("name", "kind", "env", "state", "score", "interval", "objective", "created", "note")


class Results(results.Results):
    """A finished sweep or training. In a notebook it shows its verdict and its main chart."""

    def policy(self, seed: int | None = None, *changes: str, trust: bool = False, **values: Any) -> "SavedPolicy":
        """The best run's policy, or that of another seed. Overrides change its environment: policy(env="acrobot")."""
        return super().policy(seed, *_arguments(changes, values), trust=trust)

    def evaluate(
        self,
        episodes: int = 100,
        *changes: str,
        greedy: bool = False,
        seed: int | None = None,
        trust: bool = False,
        **values: Any,
    ) -> dict[str, Any]:
        """`reinforce evaluate`: evaluate(100, "env.kwargs.g=5", reference=my_rule)."""
        return super().evaluate(episodes, *_arguments(changes, values), greedy=greedy, seed=seed, trust=trust)

    def _ipython_display_(self) -> None:
        from sweeps.report.notebook import show

        show(self)


def train(*overrides: str, config_dir: str | Path | None = None, client: Any = None, **values: Any) -> Results:
    """`reinforce train`. Overrides are strings as in a shell, or keywords: train("policy.hidden=[32]", lr=0.01).

    A string that ends in .yaml is a config file. `env`, `policy.module` and the entries of `env.wrappers` may be
    classes or factories, and `loss`, `trainer` and `reference` functions. A list as `env` trains on each.
    `client` is a Dask Client to train on.
    """
    return _run("train", _arguments(overrides, values), config_dir, client)


def sweep(*overrides: str, config_dir: str | Path | None = None, client: Any = None, **values: Any) -> Results:
    """`reinforce sweep`, called like `train`. A search is written as a string: sweep("gamma=0.9,0.99")."""
    return _run("sweep", _arguments(overrides, values), config_dir, client)


def resume(name: str | None = None, *overrides: str, client: Any = None, **values: Any) -> Results:
    """`reinforce resume`."""
    plan, store = plan_to_resume(_arguments((*filter(None, [name]), *overrides), values))
    with _without_secrets():
        return Results(carry_out(plan, "", store=store, client=client)[0], trust=True)


def load(name: str | Path | None = None, *, trust: bool = False) -> Results:
    """Stored results, by name or by path; the latest by default. `trust` lets any code that they name run."""
    return Results.load(Store.find(name), trust=trust)


def list_results(*filters: str, **values: Any) -> "pd.DataFrame":
    """`reinforce list`, as a frame: a row for each result, with a column for each tag and each setting."""
    import pandas as pd

    tags = {f"tags.{name}": value for name, value in values.pop("tags", {}).items()}
    rows = []
    for listed in find_results(_arguments(filters, values | tags)):
        row = {column: getattr(listed, column) for column in _COLUMNS}
        row |= {f"tags.{name}": value for name, value in listed.tags.items()}
        settings = {key: value for key, value in dotted(listed.settings) if not isinstance(value, dict)}
        rows.append(row | {key: value for key, value in settings.items() if key not in row})
    frame = pd.DataFrame(rows, columns=None if rows else list(_COLUMNS))
    return frame.assign(created=pd.to_datetime(frame["created"], unit="s", utc=True))


def tag(name: str | Path | None = None, *overrides: str, **values: Any) -> None:
    """`reinforce tag`: tag("first", tags={"paper": "fig3"}, note="rerun of last week's"). None removes a tag."""
    tagging.tag(Store.find(name), _arguments(overrides, values))


def _arguments(overrides: tuple[str, ...], values: dict[str, Any]) -> list[str]:
    return [*map(str, overrides), *(f"{key}={_spelled(key, value)}" for key, value in values.items())]


def _spelled(key: str, value: Any) -> str:
    if key == "init" and isinstance(value, Results):
        return value.store.address
    if key == "init" and isinstance(value, Path):
        return str(value)
    if key == "env" and isinstance(value, list | tuple):
        return ",".join(_spelled(key, each) for each in value)
    if key == "script" and isinstance(value, list | tuple):
        return shlex.join(map(str, value))
    if is_verbatim(key) and isinstance(value, str):
        return '"null"' if value == "null" else value
    return spell(_written(key, value))


def _written(key: str, value: Any) -> Any:
    if key == "env.wrappers":
        wrappers = value if isinstance(value, list | tuple) else [value]
        return [as_written(key, _with_named_target(wrapper)) for wrapper in wrappers]
    if argument_key(key):
        return as_written(key, value)
    if callable(value):
        return name_of(value)
    plain = _plain(value)
    if isinstance(plain, list) and "." not in key and key != "sources":  # no other key without a dot takes a list
        raise InputError(f'To search {key}, pass the string "{key}={",".join(map(spell, plain))}".')
    if key == "env" and not isinstance(plain, str | None):
        raise InputError(
            f"env is of type {type(value).__name__}, but each run makes its own environment. "
            "Pass its id, its class, or a function that makes it."
        )
    return as_written(key, plain)


def _with_named_target(wrapper: Any) -> Any:
    if isinstance(wrapper, dict) and callable(wrapper.get("_target_")):
        return wrapper | {"_target_": name_of(wrapper["_target_"])}
    return name_of(wrapper) if callable(wrapper) else wrapper


def _plain(value: Any) -> Any:
    """The package's own keys take any kind of number or sequence."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


@contextmanager
def _without_secrets() -> Iterator[None]:
    try:
        yield
    except ReinforceError as error:
        error.args = tuple(redact(part) if isinstance(part, str) else part for part in error.args)
        raise


@_without_secrets()
def _run(kind: str, arguments: list[str], config_dir: str | Path | None, client: Any) -> Results:
    plan = make_plan(kind, arguments, Path(config_dir) if config_dir else None)
    command = shlex.join(["reinforce", kind, *(["--config-dir", str(config_dir)] if config_dir else []), *arguments])
    return Results(carry_out(plan, command, client=client)[0], trust=True)
