"""What PPO and DDPG learn: `python -m benchmarks.successors zoo`, `... ours` without its slow peer, or `... tuned`."""

import argparse
import contextlib
import functools
import tempfile

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DDPG, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise

import sweeps

QUIET = ("track=false", "report=false", "workers=1")
SEEDS, PEER_SEEDS, EPISODES = 10, 3, 500
FIRST_SEED = 2000  # ours; the presets were chosen on others
TUNING = (
    "algorithm=reinforce,ppo,ddpg",
    "sweep.trials=48",
    "sweep.first_wave=36",
    "sweep.wave=12",
    "sweep.seeds=2",
    "sweep.finalists=3",
    "sweep.race_seeds=3",
    "sweep.confirm_seeds=20",
    "sweep.explain_runs=0",
)


# The peer has the settings that RL Zoo tuned for each environment (hyperparams/ppo.yml and ddpg.yml).
def ppo_on_cartpole(env_id, seed):
    falling = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    tuned = {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
    return PPO("MlpPolicy", make_vec_env(env_id, 8), seed=seed, device="cpu", **tuned, **falling)


def ppo_on_pendulum(env_id, seed):
    tuned = {"n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3, "use_sde": True, "sde_sample_freq": 4}
    return PPO("MlpPolicy", make_vec_env(env_id, 4), seed=seed, device="cpu", **tuned)


def ddpg_on_pendulum(env_id, seed):
    tuned = {"gamma": 0.98, "learning_starts": 10_000, "train_freq": (1, "episode"), "gradient_steps": -1}
    noise = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
    return DDPG("MlpPolicy", env_id, action_noise=noise, seed=seed, device="cpu", **tuned)


ZOO = [
    ("ppo", "cartpole500", "CartPole-v1", 100_000, ppo_on_cartpole),
    ("ppo", "pendulum", "Pendulum-v1", 100_000, ppo_on_pendulum),
    ("ddpg", "pendulum", "Pendulum-v1", 20_000, ddpg_on_pendulum),
]


def score(envs, act):
    """The mean return of one episode in each of Gymnasium's own environments. Every policy gets the same starts."""
    observations, _ = envs.reset(seed=10**6)
    returns, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(act(observations))
        returns += rewards * playing
        playing &= ~(terminated | truncated)
    return returns.mean()


def greedy(saved, space):
    if isinstance(space, gym.spaces.Discrete):
        return lambda observations: saved.distribution(observations).argmax(axis=1)
    return lambda observations: saved.distribution(observations).clip(space.low, space.high)


def deterministic(model):
    return lambda observations: model.predict(observations, deterministic=True)[0]


def summary(scores):
    return f"{np.median(scores):.1f} ({min(scores):.1f} to {max(scores):.1f})" if scores else ""


def zoo(peer_seeds=PEER_SEEDS):
    torch.set_num_threads(1)
    print(f"| Algorithm | Environment | Steps | reinforce, {SEEDS} seeds | Stable-Baselines3, {peer_seeds} seeds |")
    print("| --- | --- | --- | --- | --- |")
    for algorithm, preset, env_id, steps, peer in ZOO:
        envs = gym.make_vec(env_id, EPISODES, vectorization_mode="sync")
        results = sweeps.train(*QUIET, algorithm=algorithm, env=preset, steps=steps, seed=FIRST_SEED, seeds=SEEDS)
        ours = [score(envs, greedy(results.policy(seed), envs.single_action_space)) for seed in results.runs["seed"]]
        theirs = [score(envs, deterministic(peer(env_id, seed).learn(steps))) for seed in range(peer_seeds)]
        print(f"| {algorithm} | {env_id} | {steps:,} | {summary(ours)} | {summary(theirs)} |", flush=True)


def tuned():
    print("| Environment | Steps | Winner | Score | 95% interval |\n| --- | --- | --- | --- | --- |")
    for env, steps in (("pendulum", 50_000), ("InvertedPendulum-v5", 20_000)):
        for winner in sweeps.sweep(*QUIET, *TUNING, env=env, steps=steps).to_json()["winners"]:
            params = " ".join(f"{key}={value}" for key, value in winner["params"].items())
            low, high = winner["interval"]
            print(f"| {env} | {steps:,} | `{params}` | {winner['score']:.0f} | {low:.0f} to {high:.0f} |", flush=True)


if __name__ == "__main__":
    tables = {"zoo": zoo, "ours": functools.partial(zoo, peer_seeds=0), "tuned": tuned}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    table = tables[parser.parse_args().table]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        table()
