"""Finds the user's files behind a command."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from reinforce.config.scripts import split
from reinforce.errors import InputError

# Other files that a command names may be its output.
_SOURCE_SUFFIXES = {
    ".py",
    ".sh",
    ".bash",
    ".r",
    ".jl",
    ".js",
    ".ts",
    ".rb",
    ".pl",
    ".lua",
    ".m",
    ".jar",
    ".go",
    ".java",
}
_CONFIG_SUFFIXES = {".yaml", ".yml", ".toml", ".gin"}
_WORD = re.compile(r"[\w./-]+")
_TARGET = re.compile(r"""_target_['"]?\s*:\s*['"]?([\w.]+)""")


def files_in(script: str) -> list[Path]:
    """The program, if it is given by a path in the project, and the source and config files that it is given."""
    program, *arguments = split(script)
    is_own = "/" in program and _is_file(Path(program)) and not Path(program).name.startswith("python")
    is_own = is_own and Path(program).resolve().is_relative_to(Path.cwd().resolve())
    found = [Path(program)] if is_own else []
    found += _named_by([*arguments, *_WORD.findall(" ".join(arguments))], Path())
    for path in found:  # it grows by what each shell script names
        if _is_shell_script(path):
            named = _named_by(_WORD.findall(path.read_text(errors="replace")), path.parent)
            found += [each for each in dict.fromkeys(named) if each not in found]
    return list(dict.fromkeys(found))


def _named_by(words: list[str], folder: Path) -> list[Path]:
    """In the working directory, or beside the script that has these words, as with "$(dirname $0)/train.py"."""
    names = [word.rpartition("=")[2] for word in words]
    paths = [path for name in names for path in (Path(name), folder / name.lstrip("/"))]
    files = [path for path in paths if path.suffix.lower() in _SOURCE_SUFFIXES | _CONFIG_SUFFIXES and _is_file(path)]
    return [*files, *_run_as_modules(words)]


def _is_shell_script(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix in (".sh", ".bash") or bool(re.match(rb"#!.*sh\b", file.readline(100)))


def listed_file(name: str) -> Path:
    if not _is_file(Path(name)):
        raise InputError(f"sources names {name}, and there is no such file.")
    return Path(name)


def _run_as_modules(arguments: list[str]) -> Iterator[Path]:
    """As in `python -m package.train`."""
    for flag, name in itertools.pairwise(arguments):
        stem = name.replace(".", "/")
        if flag == "-m":
            yield from filter(_is_file, (Path(f"{stem}.py"), Path(stem, "__main__.py")))


def targets_in(path: Path) -> list[str]:
    """The code that a config file has Hydra instantiate."""
    return _TARGET.findall(path.read_text(errors="replace")) if path.suffix in (".yaml", ".yml") else []


def _is_file(path: Path) -> bool:
    return len(str(path)) < 250 and path.is_file()  # a longer one may be a whole program, as after -c
