"""Your own nn.Module on compiled CartPole and one core, beside the same module called for one run at a time."""

from functools import partial

import torch

from benchmarks.gymnasium_speed import RUNS, training
from benchmarks.peers import plain_torch
from benchmarks.timing import Row, alternate, one_core, rate

OWN = ("experiment=textbook", "env=CartPole-v1", "lr=0.003", "policy=module", f"policy.module={__name__}.module")


def module(inputs, outputs, batched=True):
    """The plain torch peer's network."""
    network = torch.nn.Sequential(torch.nn.Linear(inputs, 64), torch.nn.ReLU(), torch.nn.Linear(64, outputs))
    network.batched = batched
    return network


def rows():
    with one_core():
        torch.set_num_threads(1)
        plain_torch.train("CartPole-v1", 1)
        peer = partial(rate, lambda: plain_torch.train("CartPole-v1", 60)[1])
        one, brief = training(*OWN, "episodes=60", runs=1), training(*OWN, "episodes=10")
        long = training(*OWN, "episodes=200")
        apart = training(*OWN, "episodes=10", "policy.kwargs.batched=false")
        one, brief, long, apart, plain = alternate(one, brief, long, apart, peer)
        yield Row("1 run of 60 episodes", one, plain, "plain torch", 1)
        yield Row(f"{RUNS} runs of 10 episodes", brief, apart, "one at a time")
        yield Row(f"{RUNS} runs of 10 episodes", brief, 300_000, "the goal", 1)
        yield Row(f"{RUNS} runs of 200 episodes", long, plain, "plain torch")
