"""policy=cnn: `python -m benchmarks.pictures breakout` beside Stable-Baselines3, or `... pong` for its memory.

They need `pip install minatar ale-py`.
"""

import json
import os
import sys

import numpy as np

from benchmarks.commands import NO_VIEWS, REINFORCE, ROOT, empty_folder, output, peak_megabytes, peer

SEEDS, STEPS = 8, 200_000
PPO = (  # the peer's settings
    *("algorithm=ppo", "algorithm.steps_per_update=1024", "algorithm.minibatch=256", "algorithm.epochs=4"),
    *("algorithm.clip=0.2", "algorithm.gae_lambda=0.95", "algorithm.critic_hidden=[128]", "algorithm.critic_lr=0.001"),
    *("gamma=0.99", "lr=0.001", "lr_decay=1", "entropy=0.01", "entropy_decay=0", "clip_norm=0.5"),
    *("normalize_advantages=true", "policy.init=orthogonal", "algorithm.target_kl=0"),
)
BREAKOUT = ("train", f"env={ROOT}/examples/minatar_games.py:MinAtar/Breakout-v1", "policy=cnn", *PPO)
PONG = ("train", "env=ale_py:ALE/Pong-v5", "policy=cnn")


def cpu_seconds_of_children():
    times = os.times()
    return times.children_user + times.children_system


def breakout():
    """Our rate counts the whole command, and the peer's only its training."""
    began = cpu_seconds_of_children()
    with empty_folder():
        words = (*BREAKOUT, *NO_VIEWS, f"steps={STEPS}", f"seeds={SEEDS}", "workers=1", "--json")
        ours = json.loads(output(REINFORCE, *words))
    show("reinforce", [run["score"] for run in ours["runs"]], ours["steps"] / (cpu_seconds_of_children() - began))
    theirs = [json.loads(output(*peer("sb3_minatar.py", STEPS, seed))) for seed in range(SEEDS)]
    show("Stable-Baselines3", [run["final"] for run in theirs], np.median([run["steps_per_s"] for run in theirs]))


def show(name, scores, rate):
    error = np.std(scores, ddof=1) / np.sqrt(len(scores))
    print(f"{name}: {np.mean(scores):.2f} ± {error:.2f} of {np.round(scores, 2)}; {rate:,.0f} steps a CPU second")


def pong():
    for words in (("episodes=2",), ("algorithm=ppo", "algorithm.epochs=1", "steps=2000")):
        print(f"{' '.join(words)}: {peak_megabytes(REINFORCE, *PONG, *words):,.0f} MB", flush=True)


if __name__ == "__main__":
    {"breakout": breakout, "pong": pong}[sys.argv[1]]()
