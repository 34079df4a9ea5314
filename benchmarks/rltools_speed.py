"""PPO on Pendulum beside RLtools, which is C++ with OpenBLAS: one core, the same settings, and the returns of both."""

import itertools
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.commands import ROOT, output
from benchmarks.timing import Row, alternate, one_core
from reinforce.config.settings import Settings
from reinforce.training.trainer import Run, Trainer

HEADERS = ROOT / ".venv/rltools/rltools/external/rl_tools/include"
WIDTH = 64
SETTINGS = Settings.of(
    {
        "env.id": "Pendulum-v1",
        "algorithm": "ppo",
        "algorithm.steps_per_update": 4096,
        "algorithm.minibatch": 256,
        "algorithm.epochs": 2,
        "algorithm.critic_hidden": [WIDTH, WIDTH],
        "algorithm.critic_lr": 0.001,
        "policy.hidden": [WIDTH, WIDTH],
        "policy.activation": "relu",
        "policy.init": "uniform",
        "policy.spread": 2.0,
        "policy.learn_spread": True,
        "lr": 0.001,
        "gamma": 0.9,
        "normalize_advantages": True,
        "normalize_observations": True,
        "steps": 300_000,
    }
)
EPISODES = 100  # that score a run's greedy policy
PEER_ENVIRONMENTS = 4  # stepped together; 16 and 64 were no faster
ROUNDS = 7


def build(folder):
    own = SETTINGS.algorithm
    macros = {name: getattr(own, name) for name in ("steps_per_update", "minibatch", "epochs", "gae_lambda", "clip")}
    macros |= {name: getattr(SETTINGS, name) for name in ("lr", "gamma", "steps")}
    macros |= {
        "spread": SETTINGS.policy.spread,
        "width": WIDTH,
        "environments": PEER_ENVIRONMENTS,
        "episodes": EPISODES,
    }
    flags = ["-std=c++17", "-O3", "-march=native", "-ffast-math", "-DRL_TOOLS_BACKEND_ENABLE_OPENBLAS", f"-I{HEADERS}"]
    flags += [f"-DOUR_{name.upper()}={value}" for name, value in macros.items()]
    program = Path(folder) / "rltools_ppo"
    subprocess.run(["g++", *flags, ROOT / "benchmarks/peers/rltools_ppo.cpp", "-lopenblas", "-o", program], check=True)
    return program


def peer(program, first_seed, runs):
    """Steps a second, and each run's return. It trains one run after another."""
    env = {"OPENBLAS_NUM_THREADS": "1"}
    if "avx512f" in Path("/proc/cpuinfo").read_text():
        env["OPENBLAS_CORETYPE"] = "SkylakeX"  # an OpenBLAS older than the CPU picks kernels of a third of the speed
    lines = output(program, str(first_seed), str(runs), env=env).splitlines()
    steps, seconds, returns = np.loadtxt(lines, ndmin=2).T
    return steps.sum() / seconds.sum(), returns


def ours(first_seed, runs):
    trainer = Trainer(SETTINGS)
    state = trainer.start([Run(SETTINGS, seed) for seed in range(first_seed, first_seed + runs)])
    began = time.perf_counter()
    state = trainer.advance(state)
    seconds = time.perf_counter() - began
    return state["played.steps"].sum() / seconds, trainer.outcome(state, EPISODES)["score.evaluation"]


def rows():
    returns, first_seeds = defaultdict(list), itertools.count(100, 8)

    def measure(name, train, runs):
        rate, scores = train(next(first_seeds), runs)
        returns[name].extend(scores)
        return rate

    with tempfile.TemporaryDirectory() as folder, one_core():
        sides = {"ours": ours, "peer": partial(peer, build(folder))}
        ours(0, 1)  # loads the kernels
        for name, runs, target in (("8 runs", 8, 1.4), ("1 run", 1, 1.2)):
            rates = alternate(*(partial(measure, *side, runs) for side in sides.items()), repeats=ROUNDS)
            yield Row(f"PPO, {name}", *rates, "RLtools", target)
    ours_median, peer_median = (statistics.median(returns[name]) for name in sides)
    print(f"\nMedian return of {len(returns['ours'])} runs: {ours_median:.0f}, and {peer_median:.0f} for RLtools.")
