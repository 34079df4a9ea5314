"""policy=cnn on one core, beside Stable-Baselines3 with the same networks and settings; and the memory that Pong needs.

It needs `pip install minatar ale-py`. `python -m benchmarks.pictures_speed` compares the scores.
"""

import json
from functools import partial

from benchmarks.commands import (
    NO_VIEWS,
    REINFORCE,
    ROOT,
    empty_folder,
    our_rate,
    output,
    peak_megabytes,
    peer,
    peer_rate,
)
from benchmarks.timing import Row, alternate, one_core

BREAKOUT = (
    "train",
    f"env={ROOT}/examples/minatar_games.py:MinAtar/Breakout-v1",
    "policy=cnn",
    "algorithm=ppo",
    "algorithm.critic_hidden=[128]",
    "algorithm.minibatch=256",
    "algorithm.epochs=4",
    "entropy=0.01",
)
PONG = ("train", "env=ale_py:ALE/Pong-v5", "policy=cnn")
PEER = "sb3_minatar.py"


def rows():
    with one_core():
        ours, theirs = alternate(partial(our_rate, *BREAKOUT, "steps=10k", "seeds=8"), partial(peer_rate, PEER, 10_000))
    yield Row("8 runs, MinAtar Breakout", ours, theirs, "Stable-Baselines3", 2)


def memory():
    print("| Command | Peak memory, all processes |\n| --- | --- |")
    for words in (("episodes=2",), ("algorithm=ppo", "algorithm.epochs=1", "steps=2000")):
        print(f"| `{' '.join((*PONG, *words))}` | {peak_megabytes(REINFORCE, *PONG, *words):,.0f} MB |", flush=True)


if __name__ == "__main__":
    with empty_folder():
        runs = json.loads(output(REINFORCE, *BREAKOUT, *NO_VIEWS, "steps=200k", "seeds=3", "--json"))["runs"]
    print("reinforce", [round(run["score"], 2) for run in runs])
    print("Stable-Baselines3", [round(json.loads(output(*peer(PEER, 200_000, seed)))["final"], 2) for seed in range(3)])
