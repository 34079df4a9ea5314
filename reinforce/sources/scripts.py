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
_TARGET = re.compile(r"""_target_['"]?\s*:\s*['"]?([\w.]+)""")


def files_in(script: str) -> list[Path]:
    """The program, if it is given by a path in the project, and the source and config files among its arguments."""
    program, *arguments = split(script)
    named = [Path(argument.rpartition("=")[2]) for argument in arguments]
    files = [path for path in named if path.suffix.lower() in _SOURCE_SUFFIXES | _CONFIG_SUFFIXES and _is_file(path)]
    files += _run_as_modules(arguments)
    is_own = "/" in program and _is_file(Path(program)) and not Path(program).name.startswith("python")
    is_own = is_own and Path(program).resolve().is_relative_to(Path.cwd().resolve())
    return [Path(program), *files] if is_own else files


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
