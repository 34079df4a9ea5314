"""Two workers beside one and beside two independent processes, and what the driver costs."""

import contextlib
import json
import pkgutil
import subprocess
import time

import sweeps
from benchmarks.commands import NO_VIEWS, REINFORCE, empty_folder, output
from benchmarks.timing import Row

# Each takes two workers over 30 s.
JOBS = {
    "compiled": ("sweep", "experiment=textbook", "policy.hidden=[64,64]", "episodes=5000"),
    "Gymnasium": ("sweep", "experiment=textbook", "env.compiled=false", "episodes=400"),
}
# Each trains for about 5 s on one worker.
SHORT_JOBS = {
    "a compiled training": ("train", "experiment=textbook", "lr=0.003", "seeds=64", "episodes=6000"),
    "a compiled sweep": ("sweep", "experiment=textbook", "episodes=900"),
    "a training through Gymnasium": (
        "train",
        "experiment=textbook",
        "lr=0.003",
        "seeds=64",
        "env.compiled=false",
        "episodes=200",
    ),
    "a sweep through Gymnasium": ("sweep", "experiment=textbook", "env.compiled=false", "episodes=50"),
}


def training_and_whole_seconds(*arguments):
    with empty_folder():
        began = time.perf_counter()
        summary = json.loads(output(REINFORCE, *arguments, *NO_VIEWS, "--json"))
        return summary["train_seconds"], time.perf_counter() - began


def short_rows():
    for name, job in SHORT_JOBS.items():
        two, one = (training_and_whole_seconds(*job, f"workers={workers}") for workers in (2, 1))
        yield Row(f"Training time of {name}", two[0], one[0], "one worker", 1.7, "s")
        yield Row("Its whole command", two[1], one[1], "one worker", None, "s")


def combined_rate(copies, *arguments):
    """Steps a second of whole commands that run side by side."""
    with empty_folder():
        began = time.perf_counter()
        command = [REINFORCE, *arguments, *NO_VIEWS, "--json"]
        processes = [
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(copies)
        ]
        steps = sum(json.loads(process.communicate()[0])["steps"] for process in processes)
        return steps / (time.perf_counter() - began)


def rows():
    yield from short_rows()
    for path, job in JOBS.items():
        together, apart = combined_rate(1, *job, "workers=2"), combined_rate(2, *job, "workers=1")
        yield Row(f"Two workers, {path} path", together, apart, "two independent processes", 0.9)


def driver_costs():
    print("| Trials | Driver, ms a trial | Of which the sampler |\n| --- | --- | --- |")
    for trials in (8, 64, 640):  # the first loads the kernels
        spent = dict.fromkeys(("training", "sampler"), 0.0)
        with (
            empty_folder(),
            _timing("sweeps.execution.chunks._Training._train", spent, "training"),
            _timing("sweeps.search.bayes.Bayes.ask", spent, "sampler"),
        ):
            began = time.perf_counter()
            sweeps.sweep(
                "experiment=textbook",
                f"sweep.trials={trials}",
                "sweep.explain_runs=0",
                *NO_VIEWS,
                progress=False,
                workers=1,
            )
            driver = time.perf_counter() - began - spent["training"]
        if trials > 8:
            print(f"| {trials} | {1000 * driver / trials:.1f} | {1000 * spent['sampler'] / trials:.1f} |", flush=True)


@contextlib.contextmanager
def _timing(path, spent, name):
    owner, _, attribute = path.rpartition(".")
    owner = pkgutil.resolve_name(owner)
    function = getattr(owner, attribute)

    def timed(*arguments):
        began = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            spent[name] += time.perf_counter() - began

    setattr(owner, attribute, timed)
    try:
        yield
    finally:
        setattr(owner, attribute, function)
