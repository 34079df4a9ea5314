"""Training speed on one core, beside JAX and plain torch: `experiment=textbook`, which the peers also run."""

from functools import partial

import numpy as np

import sweeps
from benchmarks.commands import NO_VIEWS, empty_folder, our_rate, peer_rate
from benchmarks.timing import Row, alternate, one_core

GOOD = ("train", "experiment=textbook", "lr=0.003")
MIXED = (
    "sweep",
    "experiment=textbook",
    f"gamma={','.join(map(str, np.linspace(0.01, 0.99, 8)))}",
    f"lr={','.join(map(str, np.logspace(-4, -1, 8)))}",
    "sweep.seeds=5",
    "sweep.finalists=0",
    "sweep.confirm_seeds=0",
)


def single_run_rate():
    with empty_folder():
        (trial,) = sweeps.train(*GOOD[1:], *NO_VIEWS, progress=False).records
    return trial.steps / trial.seconds


def rows():
    with one_core():
        for hidden, targets in (([64], (20, 6)), ([64, 64], (8, 3))):
            shape = "-".join(map(str, [4, *hidden, 2]))
            for mix, arguments, target in zip(("mixed", "good"), (MIXED, (*GOOD, "seeds=320")), targets, strict=True):
                ours = partial(our_rate, *arguments, f"policy.hidden={hidden}")
                jax = partial(peer_rate, "jax_vmap.py", 320, mix, *hidden)
                yield Row(f"320 {mix} runs, {shape}", *alternate(ours, jax), "JAX", target)
        single_run_rate()  # as the peers do: a run this short would mostly time the first call of each kernel
        peers = partial(peer_rate, "jax_vmap.py", 1, "good"), partial(peer_rate, "plain_torch.py")
        ours, jax, torch = alternate(single_run_rate, *peers)
        yield Row("One run", ours, jax, "JAX", 2)
        yield Row("One run", ours, torch, "plain torch", 200)
