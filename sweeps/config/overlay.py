"""Lays one config over another, as OmegaConf merges them. Both are flat, since every trial of a sweep does this."""

from typing import Any

from reinforce.config.arguments import as_written
from reinforce.config.schema import Flat
from reinforce.config.values import readable, tag_of
from reinforce.errors import InputError
from sweeps.config.keys import argument_key

DELETED: Any = object()  # the value of `~key`


def overlay(values: Flat, changes: Flat) -> Flat:
    """`changes` on top of `values`. Mappings merge, and `env.kwargs.x` changes one entry."""
    displaced = _displaced(values, changes)
    merged = {key: value for key, value in values.items() if key not in displaced}
    for key, value in changes.items():
        holder = argument_key(key)
        if value is DELETED and holder in (None, key):
            merged.pop(key, None)
        elif holder:
            path = key.removeprefix(holder).split(".")[1:]
            merged[holder] = as_written(holder, _updated(readable(merged.get(holder)), path, readable(value), key))
        else:
            merged[key] = value
    return merged


def _displaced(values: Flat, changes: Flat) -> list[str]:
    """Keys whose earlier values cannot stand beside the changes, and so return to their defaults."""
    displaced = []
    if changes.get("episodes") not in (None, DELETED):
        displaced.append("steps")
    if changes.get("steps") not in (None, DELETED):
        displaced.append("episodes")
    if changes.get("policy") == "mlp" and values.get("policy.init") == "zeros":  # hidden layers would get no gradient
        displaced += ["policy.init", "policy.bias"]
    return displaced


def _updated(old: Any, path: list[str], value: Any, key: str) -> Any:
    """A copy of `old`, with `value` merged in at `path`."""
    if not path:
        return _merged(old, value)
    step, *rest = path
    entries: Any
    if isinstance(old, list):
        if not step.isdecimal() or int(step) >= len(old):
            raise InputError(f"{key}: {step} is no position in that list of {len(old)}.")
        entries, at = list(old), int(step)
        inner = entries[at]
    else:
        entries = dict(old) if _is_mapping(old) else {}
        at = int(step) if step.isdecimal() and step not in entries else step  # type: ignore[assignment]
        inner = entries.get(at)
    entries[at] = _updated(inner, rest, value, key)
    if entries[at] is DELETED:
        del entries[at]
    return entries


def _merged(old: Any, new: Any) -> Any:
    if _is_mapping(old) and _is_mapping(new):
        return old | {key: _merged(old.get(key), item) for key, item in new.items()}
    return new


def _is_mapping(value: Any) -> bool:
    return isinstance(value, dict) and not tag_of(value)
