"""Users' losses on one core: 320 runs of `experiment=textbook lr=0.003`, beside the built-in loss and plain torch."""

from functools import partial

from benchmarks.commands import ROOT, our_rate, peer_rate
from benchmarks.timing import Row, alternate, one_core

TEXTBOOK = ("train", "experiment=textbook", "lr=0.003", "seeds=320")
EXAMPLES = {"reinforce": (), "ppo": (), "kl_penalty": (), "grpo": ("episodes_per_update=4",)}


def rows():
    losses = {f"`{name}`": (f"loss={ROOT}/examples/losses.py:{name}", *more) for name, more in EXAMPLES.items()}
    losses["A sum with entropy"] = (f"loss={ROOT}/benchmarks/timed_losses.py:with_entropy",)
    losses["A loss called for each run, 32 runs"] = (
        f"loss={ROOT}/benchmarks/timed_losses.py:one_at_a_time",
        "seeds=32",
    )
    ours = [partial(our_rate, *TEXTBOOK, *words) for words in ((), *losses.values())]
    with one_core():
        torch, built_in, *rates = alternate(partial(peer_rate, "plain_torch.py"), *ours)
    for name, rate in zip(losses, rates, strict=True):
        yield Row(name, rate, built_in, "built in", 0.5 if name in ("`reinforce`", "A sum with entropy") else None)
        yield Row(name, rate, torch, "plain torch", 100 if name.strip("`") in EXAMPLES else None)
