"""Peer: Stable-Baselines3's PPO on MinAtar Breakout, with MinAtar's network for both the policy and the critic.

usage: sb3_minatar.py [STEPS] [SEED] [ENVS]; prints one JSON line.
"""

import json
import sys
import time

import minatar.gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn


class Features(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, features_dim=128)
        height, width, channels = space.shape
        flat = 16 * (height - 2) * (width - 2)
        self.layers = nn.Sequential(
            nn.Conv2d(channels, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(flat, 128), nn.ReLU()
        )

    def forward(self, pictures):
        return self.layers(pictures.permute(0, 3, 1, 2))


def train(steps, seed, envs):
    """Returns the steps made, and the mean return of the episodes in the last tenth of them."""
    model = PPO(
        "MlpPolicy",
        make_vec_env("MinAtar/Breakout-v1", envs, seed=seed),
        learning_rate=lambda left: 0.001 * left,
        n_steps=1024 // envs,
        batch_size=256,
        n_epochs=4,
        ent_coef=0.01,
        policy_kwargs={"features_extractor_class": Features, "share_features_extractor": False, "net_arch": []},
        seed=seed,
        device="cpu",
    )
    model.learn(steps)
    returns = []
    for monitor in model.get_env().envs:
        lengths = np.array(monitor.get_episode_lengths())
        starts = lengths.cumsum() - lengths
        returns += list(np.array(monitor.get_episode_rewards())[starts >= 0.9 * lengths.sum()])
    return model.num_timesteps, float(np.mean(returns))


if __name__ == "__main__":
    torch.set_num_threads(1)
    minatar.gym.register_envs()
    steps, seed, envs = map(int, sys.argv[1:] + ["200000", "0", "8"][len(sys.argv) - 1 :])
    train(1024, seed, envs)
    start = time.process_time()
    steps, final = train(steps, seed, envs)
    seconds = time.process_time() - start
    print(json.dumps({"seconds": seconds, "steps_per_s": steps / seconds, "final": final}))
