"""The arguments of the user's code, and the secrets among them: text that came from the process's environment."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from reinforce.config.redaction import remember
from reinforce.config.values import decode, encode, readable
from reinforce.errors import InputError


class Arguments(dict[str, Any]):
    """Holds the real values, also when pickled. `written` is what is stored and shown, with no secret in it."""

    written: dict[str, Any]
    secrets: dict[str, str]

    @staticmethod
    def of(written: dict[str, Any]) -> "Arguments":
        try:
            values = decode(written)
        except (ValueError, TypeError) as error:  # OmegaConf's errors are among them
            raise InputError(_why_unreadable(written, error)) from None
        return _restore(values, written, _secrets_in(written))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (dict(self), self.written, self.secrets)

    def __repr__(self) -> str:
        return repr(self.written)

    def __eq__(self, other: object) -> bool:  # arrays and NaN cannot be compared as they are
        return self.written == other.written if isinstance(other, Arguments) else dict(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other


def _restore(values: dict[str, Any], written: dict[str, Any], secrets: dict[str, str]) -> Arguments:
    arguments = Arguments(values)
    arguments.written, arguments.secrets = written, secrets
    remember(secrets)
    return arguments


def _secrets_in(written: dict[str, Any]) -> dict[str, str]:
    """The secrets, each with its variable's name. If `oc.decode` takes a variable apart, each text in it is one."""
    secrets: dict[str, str] = {}
    for reference in filter(variables_in, _texts(written)):
        for name in filter(os.environ.get, variables_in(reference)):
            fields = [text for text in _texts(decode(reference)) if text and text in os.environ[name]]
            secrets |= dict.fromkeys([os.environ[name], *fields], name)
    return secrets


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _why_unreadable(written: dict[str, Any], error: Exception) -> str:
    missing = [name for name in variables_in(json.dumps(written)) if name not in os.environ]
    if missing:
        return (
            f"These settings read ${{oc.env:{missing[0]}}}, whose text is never stored, and {missing[0]} is not set. "
            "Set that environment variable."
        )
    return f"Cannot read the arguments {written}: {str(error).splitlines()[0]}"


def variables_in(text: str) -> list[str]:
    return re.findall(r"""\$\{\s*oc\.env\s*:[\s'"\\]*([\w.-]+)""", text)


def as_written(key: str, value: Any) -> Any:
    """The value of `key` as strict JSON."""
    if isinstance(value, Arguments):
        return value.written
    try:
        written = encode(value, key)
    except TypeError as error:
        raise InputError(
            f"{error}, so it cannot be stored with the results. Settings hold numbers, text, None, paths, lists, "
            "tuples, dicts and NumPy arrays. Save it to a file and pass the path, or bind it in your own code, as in "
            "env=functools.partial(MyEnv, data=data)."
        ) from None
    try:
        readable(written)
    except (TypeError, ValueError):
        raise InputError(f"{key}: _float_ must tag inf, -inf or nan, and _items_ a list of [key, value].") from None
    return written
