"""Resolves `${...}` with OmegaConf, each kind at its own time.

- A call that reads no key, such as `${now:%H%M}` or `${oc.env:LR}`, is resolved once, when the plan is made.
- That is also when `${oc.env:LR,${baseline.lr}}` becomes either the variable or its default.
- A reference to a key, such as `${lr}`, is resolved for each trial, so that it follows the trial's value.
- Text from a variable, among the arguments of the user's code, stays a reference. `Arguments` reads it.
"""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hydra.core.utils import setup_globals
from omegaconf import OmegaConf, grammar_parser
from omegaconf.errors import OmegaConfBaseException
from omegaconf.grammar.gen.OmegaConfGrammarParser import OmegaConfGrammarParser

from reinforce.config.arguments import as_written, variables_in
from reinforce.config.schema import Flat, Schema
from reinforce.config.settings import SETTINGS
from reinforce.config.values import readable
from reinforce.errors import InputError
from sweeps.config.keys import SPACE, argument_key

_READS_A_KEY = re.compile(r"\$\{\s*(?![\w.-]+\s*:)|\$\{\s*oc\.(select|dict|deprecated)")
_PLACEHOLDER = "@secret-{}@"


class Freezer:
    """Resolves the calls that read no key. A call gives the same value wherever one plan uses it."""

    def __init__(self) -> None:
        if not OmegaConf.has_resolver("now"):
            setup_globals()
        self._results: dict[str, Any] = {"${hydra:runtime.cwd}": str(Path.cwd())}

    def freeze(self, key: str, value: Any) -> Any:
        def freeze_text(text: str) -> Any:
            if text == "???":
                raise InputError(f"{key} holds ???, which marks a value that you must give.")
            if key == "script" and "${" in text:  # it is stored and shown, so it must hold no secret
                raise InputError("script cannot hold ${...}. Write {NAME} in it, and give the value as params.NAME.")
            return _replace_calls(key, _with_settled_variables(key, text), lambda call: self._frozen(key, call))

        return _map_text(value, freeze_text)

    def _frozen(self, key: str, call: str) -> Any:
        if call not in self._results:
            self._results[call] = _resolved([call], key)[0]
        result = as_written(key, self._results[call])
        reads_a_variable = any(name in os.environ for name in variables_in(call))
        if argument_key(key.removeprefix(SPACE)) and reads_a_variable and _holds_text(self._results[call]):
            return call
        return _map_text(result, _escaped)


def _with_settled_variables(key: str, text: str) -> str:
    """Each `${oc.env:...}` with its name spelled out, and with no choice left between the variable and its default.

    Otherwise a later process with other variables would choose otherwise, without a word.
    """

    def settled(node: Any, is_argument: bool) -> str:
        if not _is_call(node) or node.resolverName().getText() != "oc.env" or not node.sequence():
            children = getattr(node, "children", None)
            if not children:
                return str(node.getText())
            return "".join(settled(child, is_argument or _is_call(node)) for child in children)
        name, *defaults = node.sequence().element()
        if _READS_A_KEY.search(name.getText()):
            raise InputError(f"Cannot resolve {key}={text}: the name of a variable cannot depend on a key.")
        variable = str(_resolved([_unquoted(name.getText())], key)[0])
        if variable in os.environ:
            return f"${{oc.env:{variable}}}"
        if not defaults or "${" not in defaults[0].getText():
            return str(node.getText())
        default = _unquoted(settled(defaults[0], is_argument=False))
        return f"'{default}'" if is_argument else default  # `oc.decode` takes only text

    if "oc.env" not in text:
        return text
    return settled(_parsed(key, text).text(), is_argument=False)


def _unquoted(argument: str) -> str:
    return argument[1:-1] if argument.startswith(("'", '"')) else argument


def resolve(values: Flat, schemas: tuple[Schema, ...] = (SETTINGS,)) -> Flat:
    """With each `${key}` replaced by the value that the key has in `values`."""
    pending = [key for key, value in values.items() if "${" in str(value)]
    if not pending:
        return values
    secrets: dict[str, str] = {}  # OmegaConf sees a placeholder for each, which other keys may copy

    def hidden(call: str) -> str:
        return secrets.setdefault(call, _PLACEHOLDER.format(len(secrets))) if variables_in(call) else call

    def hide_secrets(key: str, value: Any) -> Any:
        return _map_text(value, lambda text: _replace_calls(key, text, hidden)) if argument_key(key) else value

    def restore_secrets(text: str) -> str:
        text = _escaped(text)
        for call, placeholder in secrets.items():
            *before, last = text.split(placeholder)
            text = "".join(re.sub(r"(\\+)\Z", r"\1\1", part) + call for part in before) + last
        return text

    nested: dict[str, Any] = {}
    for schema in schemas:
        given = {key: hide_secrets(key, readable(values[key])) for key in schema.keys if key in values}
        nested |= schema.nest(schema.defaults | given)
    resolved = _resolved(nested, ", ".join(pending))
    changes = {key: schema.pick(resolved, key) for schema in schemas for key in pending if key in schema.keys}
    return values | {key: _map_text(as_written(key, value), restore_secrets) for key, value in changes.items()}


def _resolved(config: Any, keys: str) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0].rpartition("while resolving interpolation: ")[2]
        raise InputError(f"Cannot resolve {keys}: {cause}") from error


def _replace_calls(key: str, text: str, replace: Callable[[str], Any]) -> Any:
    """Replaces each call that reads no key. Where a call is the whole text, its replacement keeps its type."""
    if "${" not in text:
        return text
    spans = list(_calls(_parsed(key, text)))
    if spans == [(0, len(text))]:
        return replace(text)
    for start, end in reversed(spans):
        before, replacement = text[:start], str(replace(text[start:end]))
        if not replacement.startswith("${"):
            before = re.sub(r"(\\+)\1\Z", r"\1", before)  # backslashes are doubled only in front of `${`
        text = before + replacement + text[end:]
    return text


def _parsed(key: str, text: str) -> Any:
    try:
        return grammar_parser.parse(text)
    except OmegaConfBaseException as error:
        raise InputError(f"Cannot resolve {key}={text}: {str(error).splitlines()[0]}") from error


def _is_call(node: Any) -> bool:
    return isinstance(node, OmegaConfGrammarParser.InterpolationResolverContext)


def _calls(node: Any) -> Iterator[tuple[int, int]]:
    """Where each outermost call that reads no key lies in a parsed text."""
    if _is_call(node) and not _READS_A_KEY.search(node.getText()):
        yield node.start.start, node.stop.stop + 1
        return
    for child in getattr(node, "children", None) or ():
        yield from _calls(child)


def _escaped(text: str) -> str:
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _map_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, str) else value


def _holds_text(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str)
