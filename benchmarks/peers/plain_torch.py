"""Peer: one-run-at-a-time REINFORCE as it is usually written with torch and Gymnasium.

usage: plain_torch.py [ENV_ID] [EPISODES] [SEED]; prints one JSON line.
"""

import json
import sys
import time
import warnings

import gymnasium as gym
import torch


def train(env_id="CartPole-v0", episodes=300, seed=0, gamma=0.99, lr=0.003):
    torch.manual_seed(seed)
    env = gym.make(env_id)
    net = torch.nn.Sequential(
        torch.nn.Linear(env.observation_space.shape[0], 64),
        torch.nn.ReLU(),
        torch.nn.Linear(64, int(env.action_space.n)),
    )
    adam = torch.optim.Adam(net.parameters(), lr=lr)
    totals, steps = [], 0
    for episode in range(episodes):
        obs, _ = env.reset(seed=seed if episode == 0 else None)
        logps, rewards, over = [], [], False
        while not over:
            dist = torch.distributions.Categorical(logits=net(torch.as_tensor(obs)))
            action = dist.sample()
            obs, reward, terminated, truncated, _ = env.step(action.item())
            logps.append(dist.log_prob(action))
            rewards.append(float(reward))
            over = terminated or truncated
        to_go = [0.0]
        for reward in rewards[::-1]:
            to_go.append(reward + gamma * to_go[-1])
        adam.zero_grad()
        (-torch.stack(logps) @ torch.tensor(to_go[:0:-1])).backward()
        adam.step()
        totals.append(sum(rewards))
        steps += len(rewards)
    return totals, steps


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    env_id, episodes, seed = sys.argv[1:] + ["CartPole-v0", "300", "0"][len(sys.argv) - 1 :]
    train(env_id, 1)
    start = time.perf_counter()
    totals, steps = train(env_id, int(episodes), int(seed))
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "steps_per_s": steps / seconds, "last20": sum(totals[-20:]) / 20}))
