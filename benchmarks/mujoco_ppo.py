"""PPO's preset on MuJoCo: `python -m benchmarks.mujoco_ppo check` beside CleanRL's returns, or `... study`.

They need `pip install "gymnasium[mujoco]"`.
"""

import argparse

import pandas as pd

import sweeps
from benchmarks.commands import NO_VIEWS, empty_folder

# From CleanRL's docs/benchmark/ppo_continuous_action.md: the mean over seeds of each run's last 100 training episodes.
CLEANRL = {"Hopper-v4": 2383, "Walker2d-v4": 2288, "HalfCheetah-v4": 1443}
LAST_EPISODES = 100
SEEDS, FIRST_SEED = 5, 2000

PPO = ("algorithm=ppo", *NO_VIEWS, "workers=1", "sweep.timeout=100000")
GRID = {
    "policy.activation": "tanh,relu",
    "lr": "0.0003,0.001",
    "algorithm.steps_per_update": "1024,2048",
    "algorithm.gae_lambda": "0.9,0.95",
}
SEARCH_ONLY = ("sweep.seeds=1", "sweep.finalists=0", "sweep.confirm_seeds=0", "sweep.explain_runs=0")


def check(envs):
    print("| Environment | Mean | Each seed | CleanRL |\n| --- | --- | --- | --- |")
    for env in envs:
        episodes = sweeps.train(*PPO, env=env, steps=1_000_000, seed=FIRST_SEED, seeds=SEEDS).episodes
        scores = episodes.groupby("seed").tail(LAST_EPISODES).groupby("seed")["return"].mean()
        each = "; ".join(f"{score:,.0f}" for score in scores)
        print(f"| {env} | {scores.mean():,.0f} | {each} | {CLEANRL[env]:,} |", flush=True)


def study(envs):
    """Each value's mean score over the grid of all other keys."""
    lists = [f"{key}={values}" for key, values in GRID.items()]
    means = {}
    for env in envs:
        trials = sweeps.sweep(*PPO, *SEARCH_ONLY, *lists, env=env, gamma=0.99, steps=200_000, seed=101).trials
        means[env] = pd.concat({key: trials.groupby(key)["score"].mean() for key in GRID})
    print(pd.DataFrame(means).round())


if __name__ == "__main__":
    tables = {"check": check, "study": study}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--env", choices=CLEANRL, action="append", help="only this one; may be repeated")
    arguments = parser.parse_args()
    with empty_folder():
        tables[arguments.table](arguments.env or CLEANRL)
