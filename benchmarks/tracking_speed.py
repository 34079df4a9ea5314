"""What tracking costs a long command, and the commands that read many results."""

import shutil
import uuid
from dataclasses import replace
from functools import partial

from benchmarks.commands import REINFORCE, empty_folder, fresh_seconds, seconds
from benchmarks.timing import Row, alternate
from sweeps.store.folder import OUTPUTS, Store

LONG = (REINFORCE, "train", "env=cartpole500", "steps=60M", "seeds=4", "report=false")
SWEEPS, TRAININGS = 50, 150


def many_results():
    """Copies of a default sweep and a default training, each with an id of its own."""
    for kind, count in (("sweep", SWEEPS), ("train", TRAININGS)):
        seconds(REINFORCE, kind, f"name={kind}", "track=false", "report=false", "tags.paper=fig3")
        for number in range(1, count):
            copy = Store(shutil.copytree(OUTPUTS / kind, OUTPUTS / f"{kind}-{number}"))
            copy.save_manifest(replace(copy.manifest(), id=uuid.uuid4().hex))


def rows():
    tracked, untracked = alternate(partial(fresh_seconds, *LONG), partial(fresh_seconds, *LONG, "track=false"))
    yield Row("A long training on all cores, watched in MLflow", tracked, untracked, "`track=false`", 0.97, "s")
    with empty_folder():
        many_results()
        seconds(REINFORCE, "sync")
        for words, limit in (("list", 1), ("list env=cartpole gamma=0.9,0.99", 1), ("sync", 5)):
            (time,) = alternate(partial(seconds, REINFORCE, *words.split()))
            yield Row(f"`{words}` with {SWEEPS + TRAININGS} results", time, limit, "the limit", 1, "s")
