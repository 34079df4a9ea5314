"""The `reinforce` command. Each subcommand imports what it needs, so that help and bad input answer at once."""

import argparse
import contextlib
import gc
import json
import logging
import os
import shlex
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

from reinforce.config.redaction import redact
from reinforce.errors import InputError, ReinforceError, suggest
from reinforce.isolation.hashes import restart_with_fixed_hashes
from reinforce.isolation.output import outlive_readers
from sweeps.cli import interrupts

COMMANDS = {
    "train": ("[FILE.yaml] [key=value ...]", "train one setting; comma lists make a grid sweep over just those keys"),
    "sweep": ("[FILE.yaml] [key=value ...]", "search, race and confirm, and print the verdict"),
    "resume": (
        "[NAME] [workers=N] [cluster=ADDRESS] [sweep.runs=N] [seeds=N] [code_changed=harmless] [trust=true]",
        "continue what was interrupted, extend a sweep to a larger budget, or add seeds to a training",
    ),
    "list": ("[key=value ...]", "show past results, newest first, filtered by any setting or tag"),
    "tag": ("[NAME] [tags.KEY=value ...] [note=TEXT]", "change the tags or the note of a result; null removes one"),
    "evaluate": (
        "[NAME] [episodes=N] [greedy=true] [seed=N] [gif=FILE] [window=true] [env=NAME] [env.kwargs.KEY=value] "
        "[test=true] [reference=module:function] [trust=true]",
        "play the best policy in the real Gymnasium environment, or in a changed one",
    ),
    "report": (
        "[NAME ...] [charts=svg,png] [sweep.reference_scores.ENV=N] [trust=true]",
        "rebuild the report, or compare several, also across environments",
    ),
    "sync": ("[NAME]", "write to MLflow whatever is missing there"),
    "ui": ("[port=5000]", "start the MLflow UI on 127.0.0.1"),
}
_SHOWING = "`--cfg job` prints the composed config, and `--help` lists the presets and keys."
_HYDRA_FLAGS = {
    **dict.fromkeys(("--info", "-i", "--package", "-p", "--hydra-help"), _SHOWING),
    **dict.fromkeys(("--run", "-r"), "`reinforce train` trains one setting."),
    **dict.fromkeys(("--shell-completion", "-sc"), "`--help` lists the presets and keys."),
    "--experimental-rerun": "Use `reinforce resume`, or train a result's best.yaml.",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        with _logging_to_stderr():
            _dispatch(argv)
    except (KeyboardInterrupt, Exception) as error:
        notes = getattr(error, "__notes__", [])
        if isinstance(error, KeyboardInterrupt) or interrupts.was_interrupted():
            print("Interrupted.", *notes, sep="\n", file=sys.stderr)
            return 130
        if not isinstance(error, ReinforceError):
            raise
        print(redact(f"Error: {error}"), *map(redact, notes), sep="\n", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def console_main() -> None:
    """`main`, with what only the owner of a process may do."""
    restart_with_fixed_hashes()
    interrupts.install()
    sys.excepthook = lambda *error: sys.stderr.write(redact("".join(traceback.format_exception(*error))))
    gc.set_threshold(100_000)  # importing makes many objects and little garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # a pool that would never be used is slow to start
    if "--json" in sys.argv:  # what workers and C libraries print must not land in the JSON
        sys.stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    outlive_readers()
    status = main()
    gc.freeze()  # spares the interpreter a last collection
    sys.exit(status)


def _dispatch(argv: list[str]) -> None:
    if not argv or argv[0] in ("-h", "--help"):
        from sweeps.cli.manual import groups_and_keys

        listed = "\n".join(f"  {name:<12}{summary}" for name, (_, summary) in COMMANDS.items())
        print(f"usage: reinforce COMMAND [arguments]\n\nCommands:\n{listed}\n\n{groups_and_keys()}")
        return
    if argv[0] == "--version":
        from importlib.metadata import version

        print(version("reinforce"))
        return
    command = argv[0]
    if command not in COMMANDS:
        raise InputError(
            f"There is no command {command}. Use one of {', '.join(COMMANDS)}.{suggest(command, COMMANDS)}"
        )
    parser = _parser(command)
    arguments, unknown = parser.parse_known_intermixed_args(argv[1:])
    if unknown:
        raise InputError(f"`reinforce {command}` has no flag {unknown[0]}. {_instead_of(unknown[0])}")
    if getattr(arguments, "config_name", None):
        arguments.words += _config_file(arguments.config_dir, arguments.config_name)
    if getattr(arguments, "multirun", False):
        arguments.words.append("hydra.mode=MULTIRUN")
    if arguments.help:
        from sweeps.cli.manual import groups_and_keys

        keys = "\n" + groups_and_keys(arguments.words, arguments.config_dir) if "cfg" in arguments else ""
        print(parser.format_help() + keys)
        return
    from sweeps.cli import subcommands

    arguments.typed = shlex.join(["reinforce", *argv])
    out, wants_json = sys.stdout, getattr(arguments, "json", False)
    with contextlib.redirect_stdout(sys.stderr if wants_json else out):  # an environment may print
        data = getattr(subcommands, "list_results" if command == "list" else command)(arguments)
    if wants_json and data is not None:
        print(json.dumps(data, allow_nan=False), file=out)


def _instead_of(flag: str) -> str:
    from sweeps.config.keys import GROUPS, KEYS, hint_for

    name = flag.partition("=")[0]
    key = name.lstrip("-").replace("-", "_")
    if name in _HYDRA_FLAGS:
        return _HYDRA_FLAGS[name]
    if key in KEYS or key in GROUPS:
        return f"Keys are set without dashes: {key}=VALUE."
    return f"Keys are set without dashes, as key=value.{hint_for(key)}"


def _config_file(folder: Path | None, name: str) -> list[str]:
    """The file that --config-name means. The config named config is always composed."""
    from sweeps.config.presets import find_config

    if name == "config":
        return []
    return [str(find_config(folder or Path(), name) or (folder or Path()) / f"{name.removesuffix('.yaml')}.yaml")]


def _parser(command: str) -> argparse.ArgumentParser:
    usage, summary = COMMANDS[command]
    sentence = f"{summary[0].upper()}{summary[1:]}."
    parser = argparse.ArgumentParser(
        f"reinforce {command}", f"%(prog)s {usage}", sentence, add_help=False, allow_abbrev=False
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("-h", "--help", action="store_true", help="show this")
    if command not in ("sync", "tag", "ui"):
        parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    if command in ("train", "sweep"):
        parser.add_argument("-c", "--cfg", choices=["job"], help="print the composed config, and stop")
        parser.add_argument("--dry-run", action="store_true", help="print the space, the runs and the time, and stop")
        folder_flags = ("-cd", "--config-dir", "-cp", "--config-path")
        parser.add_argument(*folder_flags, type=Path, metavar="DIR", help="a folder with presets of your own")
        parser.add_argument("-cn", "--config-name", metavar="NAME", help="a config file in that folder, such as best")
        parser.add_argument("-m", "--multirun", action="store_true", help="optional: comma lists work without it")
        parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # Hydra's; always in force
    return parser


@contextlib.contextmanager
def _logging_to_stderr() -> Iterator[None]:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            # sys.stderr is looked up each time, since the progress bar replaces it.
            print(redact(self.format(record)), file=sys.stderr)

    handler, loggers = Handler(), [logging.getLogger(name) for name in ("reinforce", "sweeps")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
