"""policy=cnn: `python -m benchmarks.pictures breakout` beside Stable-Baselines3, or `... pong` for its memory.

They need `pip install minatar ale-py`.
"""

import json
import sys

import numpy as np

from benchmarks.commands import (
    NO_VIEWS,
    REINFORCE,
    ROOT,
    cpu_seconds_of_children,
    empty_folder,
    output,
    peak_megabytes,
    peer,
)

SEEDS, PEER_SEEDS, STEPS = 8, 3, 200_000
PPO = (  # the peer's settings
    *("algorithm=ppo", "algorithm.steps_per_update=1024", "algorithm.minibatch=256", "algorithm.epochs=4"),
    *("algorithm.clip=0.2", "algorithm.gae_lambda=0.95", "algorithm.critic_hidden=[128]", "algorithm.critic_lr=0.001"),
    *("gamma=0.99", "lr=0.001", "lr_decay=1", "entropy=0.01", "entropy_decay=0", "clip_norm=0.5"),
    *("normalize_advantages=true", "policy.init=orthogonal", "algorithm.target_kl=0"),
)
BREAKOUT = ("train", f"env={ROOT}/examples/minatar_games.py:MinAtar/Breakout-v1", "policy=cnn", *PPO)
PONG = """\
import sys, gymnasium, mlflow.pyfunc, sweeps
results = sweeps.train("env=ale_py:ALE/Pong-v5", "policy=cnn", *sys.argv[1:])
results.evaluate(2)
picture, _ = gymnasium.make("ale_py:ALE/Pong-v5").reset()
mlflow.pyfunc.load_model(results.folder / "model").predict(picture[None])
"""
LONG_UPDATE = ("algorithm.steps_per_update=5000", "steps=5000", "algorithm.epochs=1")  # as long as a close match


def breakout():
    """Our rate counts the whole command, and the peer's only its training."""
    began = cpu_seconds_of_children()
    with empty_folder():
        words = (*BREAKOUT, *NO_VIEWS, f"steps={STEPS}", f"seeds={SEEDS}", "workers=1", "--json")
        ours = json.loads(output(REINFORCE, *words))
    show("reinforce", [run["score"] for run in ours["runs"]], ours["steps"] / (cpu_seconds_of_children() - began))
    theirs = [json.loads(output(*peer("sb3_minatar.py", STEPS, seed))) for seed in range(PEER_SEEDS)]
    show("Stable-Baselines3", [run["final"] for run in theirs], np.median([run["steps_per_s"] for run in theirs]))


def show(name, scores, rate):
    error = np.std(scores, ddof=1) / np.sqrt(len(scores))
    print(f"{name}: {np.mean(scores):.2f} ± {error:.2f} of {np.round(scores, 2)}; {rate:,.0f} steps a CPU second")


def pong():
    """Trains with MLflow and the report, evaluates, and plays the export."""
    for name, words in {"REINFORCE": ("episodes=2",), "PPO": (*PPO, *LONG_UPDATE)}.items():
        print(f"{name}: {peak_megabytes(sys.executable, '-c', PONG, *words):,.0f} MB", flush=True)


if __name__ == "__main__":
    {"breakout": breakout, "pong": pong}[sys.argv[1]]()
