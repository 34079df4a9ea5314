"""PPO and DDPG beside Stable-Baselines3 on Pendulum, with the same networks and settings."""

import functools

import numpy as np
import torch
from stable_baselines3 import DDPG, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise

from benchmarks.timing import Row, alternate, one_core, print_rows, rate
from reinforce.training.trainer import Run, Trainer
from sweeps.config.builder import make_plan

ENV = "Pendulum-v1"
PEER_ENVS = 5  # stepped together, which is the peer's faster way; their episodes make one update
PEER = "Stable-Baselines3"


def preset(*overrides):
    return make_plan("train", [f"env={ENV}", *overrides]).arms[0].settings({})


def ours(settings, runs):
    trainer = Trainer(settings)
    state = trainer.start([Run(settings, seed) for seed in range(runs)])
    return rate(lambda: trainer.advance(state)["played.steps"].sum())


def peer_ppo(settings):
    own = settings.algorithm
    model = PPO(
        "MlpPolicy",
        make_vec_env(ENV, PEER_ENVS, seed=0),
        learning_rate=settings.lr,
        n_steps=own.steps_per_update // PEER_ENVS,
        batch_size=own.minibatch,
        n_epochs=own.epochs,
        policy_kwargs={"net_arch": {"pi": list(settings.hidden), "vf": list(own.critic_hidden)}},
        device="cpu",
    )
    return rate(lambda: model.learn(settings.steps).num_timesteps)


def peer_ddpg(settings):
    own = settings.algorithm
    model = DDPG(
        "MlpPolicy",
        ENV,
        learning_rate=settings.lr,
        buffer_size=own.replay_size,
        learning_starts=own.warmup,
        batch_size=own.minibatch,
        train_freq=(1, "episode"),
        gradient_steps=-1,
        action_noise=NormalActionNoise(np.zeros(1), np.full(1, settings.policy.spread)),
        policy_kwargs={"net_arch": {"pi": list(settings.hidden), "qf": list(own.critic_hidden)}},
        device="cpu",
    )
    return rate(lambda: model.learn(settings.steps).num_timesteps)


def rows():
    torch.set_num_threads(1)
    as_the_peer = "policy.activation=tanh", "normalize_observations=false"
    ppo = preset(
        "algorithm=ppo", "steps=8000", "algorithm.steps_per_update=1000", "algorithm.minibatch=125", *as_the_peer
    )
    ddpg = functools.partial(preset, "algorithm=ddpg", "steps=600", "algorithm.warmup=0")
    cases = [
        ("PPO", ppo, peer_ppo, 10),
        ("DDPG, minibatches of 64", ddpg(), peer_ddpg, 4),
        ("DDPG, minibatches of 256", ddpg("algorithm.minibatch=256"), peer_ddpg, 4),  # the peer's default
    ]
    with one_core():
        for name, settings, peer, target in cases:
            ours(settings, 1)  # loads the kernels
            many, one = (functools.partial(ours, settings, runs) for runs in (32, 1))
            many, one, theirs = alternate(many, one, functools.partial(peer, settings))
            yield Row(f"{name}, 32 runs", many, theirs, PEER, target)
            yield Row(f"{name}, 1 run", one, theirs, PEER, 1)


if __name__ == "__main__":
    print_rows(rows())
