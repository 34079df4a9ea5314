"""Stable-Baselines3's SAC as a generator.

reinforce sweep trainer=examples/sac.py:train 'params.lr=tag(log,interval(1e-4,1e-2))' params.gamma=0.95,0.99
"""

from pathlib import Path

from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

EVALUATIONS = 10


def train(seed: int, folder: Path, lr=1e-3, gamma=0.99, task="Pendulum-v1", steps=10_000, width=64):
    model = SAC("MlpPolicy", task, learning_rate=lr, gamma=gamma, policy_kwargs={"net_arch": [width, width]}, seed=seed)
    held_out = make_vec_env(task, n_envs=5, seed=seed + 1)
    for _ in range(EVALUATIONS):
        model.learn(steps // EVALUATIONS, reset_num_timesteps=False)
        mean_return, spread = evaluate_policy(model, held_out, n_eval_episodes=5)
        yield {"score": mean_return, "step": model.num_timesteps, "return_std": spread}
    model.save(folder / "model.zip")
