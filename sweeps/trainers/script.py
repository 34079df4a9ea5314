"""A trainer that is a command, whose scores are read from what it prints."""

import contextlib
import os
import queue
import re
import shutil
import subprocess
import threading
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import IO, Any

from reinforce.config import scripts
from reinforce.config.arguments import variables_in
from reinforce.config.redaction import remember
from reinforce.config.schema import number_in
from reinforce.config.settings import Settings
from reinforce.errors import ContractError, InputError
from reinforce.isolation.child import signal_name
from reinforce.sources.scripts import files_in
from sweeps.trainers.output_log import LOG_NAME, OutputLog

_LONGEST_LINE = 2**16
_LINES_AHEAD = 1000
_AFTER_EXIT_SECONDS = 0.2  # something that it started may keep its output open
_COLORS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class Script:
    uses_folder = True

    def __init__(self, settings: Settings) -> None:
        self._script = str(settings.script)
        self._pattern = settings.script_score
        self._score = re.compile(settings.script_score or scripts.SCORE)
        remember(_secrets_of(settings))

    def check(self, params: dict[str, Any]) -> None:
        program = scripts.fill(self._script, params | {"seed": 0, "folder": ""})[0]
        if shutil.which(program):
            return
        if "=" in program:
            raise InputError(f"script runs without a shell. To set a variable, start it with: env {program} ...")
        if Path(program).is_file():
            raise InputError(
                f"script: {program} cannot be run as it is. Put its interpreter first, or ./ if it has one."
            )
        raise InputError(f"script: there is no program {program} on the PATH.")

    def points(
        self, params: dict[str, Any], seed: int, folder: Path, on_output: Callable[[], None]
    ) -> Generator[float, None, None]:
        arguments = scripts.fill(self._script, params | {"seed": seed, "folder": folder})
        has_scored = False
        with contextlib.closing(OutputLog(folder / LOG_NAME)) as log, _started(arguments) as process:
            for line in _lines(process):
                on_output()
                log.write(line)
                for found in self._score.finditer(_COLORS.sub("", line)):
                    has_scored = True
                    yield _score_in(found)
            if status := process.wait():
                raise ContractError(f"{_ending(status)}. {log.last_lines()}")
            if not has_scored:
                wanted = f"a match of script_score={self._pattern}" if self._pattern else "score=NUMBER"
                raise ContractError(f"printed no score. It must print {wanted}. {log.last_lines()}")


def _secrets_of(settings: Settings) -> dict[str, str]:
    """A Hydra app reads `${oc.env:NAME}` by itself, in its overrides and in its config files."""
    script = str(settings.script)
    files = [*files_in(script), *map(Path, settings.sources)]
    configs = [
        path.read_text(errors="replace") for path in files if path.suffix in (".yaml", ".yml") and path.is_file()
    ]
    names = variables_in(" ".join([*scripts.split(script), *configs]).replace("${{", "${"))
    values = {os.environ.get(name, ""): name for name in names}
    return {value: name for value, name in values.items() if value.strip() and isinstance(number_in(value), str)}


@contextlib.contextmanager
def _started(arguments: list[str]) -> Iterator[subprocess.Popen[str]]:
    """It joins the worker's process group, which is ended whole when the run is over."""
    try:
        process = subprocess.Popen(
            arguments,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONUNBUFFERED": "1"},  # or scores would arrive only at its end
        )
    except (OSError, ValueError) as error:
        raise ContractError(f"could not be started: {error}.") from None
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _lines(process: subprocess.Popen[str]) -> Iterator[str]:
    arrived: queue.Queue[str] = queue.Queue(_LINES_AHEAD)

    def read(output: IO[str]) -> None:
        with output:
            while line := output.readline(_LONGEST_LINE):
                arrived.put(line)
        arrived.put("")

    threading.Thread(target=read, args=[process.stdout], daemon=True).start()
    while True:
        had_exited = process.poll() is not None
        try:
            line = arrived.get(timeout=_AFTER_EXIT_SECONDS)
        except queue.Empty:
            if had_exited:
                return
        else:
            if not line:
                return
            yield line


def _score_in(found: re.Match[str]) -> float:
    try:
        return float(found[1].strip("[] "))  # NumPy prints an array of one number in brackets
    except (AttributeError, ValueError):
        raise ContractError(f"printed {found[0].strip()!r}, where {found[1]!r} is no plain number.") from None


def _ending(status: int) -> str:
    return f"exited with status {status}" if status > 0 else f"was ended by {signal_name(-status)}"
