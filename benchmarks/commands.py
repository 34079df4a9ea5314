"""Runs our commands and the peers' scripts as a user would: each in its own process and an empty folder."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
JAX_PYTHON = ROOT / ".venv-jax/bin/python"
REINFORCE = Path(sys.executable).with_name("reinforce")
NO_VIEWS = ("track=false", "report=false")


@contextlib.contextmanager
def empty_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield Path(folder)


def output(*command, env=None):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    if done.returncode not in (0, 2):
        raise RuntimeError(done.stderr)
    return done.stdout


def seconds(*command, env=None):
    began = time.perf_counter()
    output(*command, env=env)
    return time.perf_counter() - began


def fresh_seconds(*command, env=None):
    with empty_folder():
        return seconds(*command, env=env)


def cpu_seconds_of_children():
    """Of those that have ended, and of theirs."""
    times = os.times()
    return times.children_user + times.children_system


def peer(script, *arguments):
    python = JAX_PYTHON if script.startswith("jax") else sys.executable
    return python, ROOT / "benchmarks/peers" / script, *map(str, arguments)


def peer_rate(script, *arguments):
    return json.loads(output(*peer(script, *arguments)))["steps_per_s"]


def our_rate(*arguments):
    """Training steps a second, as the command reports them: without imports and compiling, like the peers."""
    with empty_folder():
        summary = json.loads(output(REINFORCE, *arguments, *NO_VIEWS, "workers=1", "--json"))
    return summary["steps"] / summary["train_seconds"]


def peak_megabytes(*command):
    """Of a command and all its children together."""
    with empty_folder():
        process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
        waiter = threading.Thread(target=process.wait)
        waiter.start()
        while waiter.is_alive():
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return peak / 2**20
