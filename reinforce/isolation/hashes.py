"""Fixes the order of sets of text, which Python draws anew for each process, and which users' code may depend on."""

import os
import sys

FIXED_HASHES = {"PYTHONHASHSEED": "0"}


def restart_with_fixed_hashes() -> None:
    """Only the owner of a process may call this. Where workers are never forked, they get the variable themselves."""
    is_debugged = sys.gettrace() is not None or "bdb" in sys.modules
    if sys.platform == "linux" and not is_debugged and not FIXED_HASHES.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | FIXED_HASHES)
