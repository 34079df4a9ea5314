"""Reads and writes the YAML of config files, in OmegaConf's dialect, where 1e-3 is a number."""

import itertools
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from omegaconf._utils import get_yaml_loader

from reinforce.config.values import readable
from reinforce.errors import InputError
from sweeps.config.keys import GROUPS

MOST_LEVELS = 32
MOST_VALUES = 100_000
SUFFIXES = (".yaml", ".yml")

_NULL = "tag:yaml.org,2002:null"
_SECTIONS = ("hydra", *(group for group in GROUPS if group != "gamma"))

_Loader = get_yaml_loader()
_Loader.add_implicit_resolver(_NULL, re.compile("None$"), ["N"])
_Loader.add_constructor("tag:yaml.org,2002:python/tuple", lambda loader, node: tuple(loader.construct_sequence(node)))


class _Dumper(yaml.SafeDumper):
    """Also quotes the text that only `_Loader` would take for something else."""


for _first, _resolvers in _Loader.yaml_implicit_resolvers.items():
    for _tag, _pattern in _resolvers:
        _Dumper.add_implicit_resolver(_tag, _pattern, [_first])


class Document(NamedTuple):
    text: str
    content: dict[Any, Any]


def to_yaml(*configs: dict[str, Any]) -> str:
    """One document for each nested config."""
    return yaml.dump_all(map(readable, configs), Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def read_yaml(path: Path) -> Document:
    try:
        data = path.read_bytes()
        loader = _Loader(data)
        loader.name = str(path)
        root = _only_document(loader, path)
        if isinstance(root, yaml.MappingNode):
            root.value = [entry for entry in root.value if not _is_empty_section(*entry)]
            _check_size(root, path)
            _keep_name_as_text(root)
        elif root is not None:
            raise InputError(f"{path} must map keys to values, one a line, as in `lr: 0.01`.")
        content = loader.construct_document(root) if root else None
    except RecursionError:
        raise _too_deep(path) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text (see byte {error.position}). Save it as UTF-8.") from error
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    return Document(data.decode(loader.encoding).removeprefix("\ufeff"), content or {})


def _only_document(loader: Any, path: Path) -> yaml.Node | None:
    """A last `---` starts an empty document, which does not count."""
    documents = [node for node in iter(loader.get_node, None) if node.tag != _NULL] if loader.check_node() else []
    if len(documents) > 1:
        raise InputError(f"{path} holds {len(documents)} YAML documents, divided by ---. Give a file with one.")
    return documents[0] if documents else None


def _is_empty_section(key: yaml.Node, value: yaml.Node) -> bool:
    """Such as `policy:` above lines that are all commented out."""
    return key.value in _SECTIONS and value.tag == _NULL and value.value == ""


def _keep_name_as_text(root: yaml.MappingNode) -> None:
    """As a number, `name: 1.10` would lose its last digit."""
    for key, value in root.value:
        if key.value in ("name", "init") and value.tag.endswith((":int", ":float")):
            value.tag = "tag:yaml.org,2002:str"


def _check_size(root: yaml.Node, path: Path) -> None:
    """Counts an alias as often as it is used, before anything expands it."""
    level, count = [root], 0
    for _ in range(MOST_LEVELS + 1):
        level = list(itertools.islice((child for node in level for child in _children(node)), MOST_VALUES + 1))
        count += len(level)
        if count > MOST_VALUES:
            raise InputError(f"{path} holds over {MOST_VALUES:,} values with its aliases expanded, which is the limit.")
        if not level:
            return
    raise _too_deep(path)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for entry in node.value for child in entry]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _too_deep(path: Path) -> InputError:
    return InputError(f"{path} nests deeper than the limit of {MOST_LEVELS} levels, or holds an alias to itself.")
