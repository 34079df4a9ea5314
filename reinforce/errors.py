"""Failures that the user can act on. Each message names the cause and the fix."""

import difflib
import traceback
from collections.abc import Iterable


class ReinforceError(Exception):
    """A failure whose message is all that the user needs to see."""


class InputError(ReinforceError, ValueError):
    """The request is at fault, and nothing was trained or written."""


class UserCodeError(ReinforceError):
    """The user's environment or module failed during the run with this seed."""

    def __init__(self, message: str, seed: int) -> None:
        super().__init__(message, seed)
        self.message = message
        self.seed = seed

    def __str__(self) -> str:
        return self.message


class ContractError(Exception):
    """The user's code broke a rule. The message completes 'The environment ...' or 'The trainer ...'."""


class RunFailure(Exception):
    """Raised by code that knows a run's index but not its seed. A caller turns it into a UserCodeError."""

    def __init__(self, message: str, run: int) -> None:
        super().__init__(message)
        self.run = run


def user_traceback(error: BaseException) -> str:
    """From where this package called the user's code, so that it reads the same wherever the run trained."""
    entry = error.__traceback__
    while (
        entry and entry.tb_next and entry.tb_frame.f_globals.get("__name__", "").startswith(("reinforce.", "sweeps."))
    ):
        entry = entry.tb_next
    return "".join(traceback.format_exception(type(error), error, entry)).rstrip()


def suggest(word: str, known: Iterable[str]) -> str:
    """' Did you mean x?' for the nearest known word, or nothing when none is near."""
    by_lowercase = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lowercase, n=1)
    return f" Did you mean {by_lowercase[nearest[0]]}?" if nearest else ""
