"""Training through Gymnasium on one core, with the base defaults: what the engine adds to an environment's own cost."""

import itertools
import json
from functools import partial

import gymnasium as gym
import torch

from benchmarks.commands import NO_VIEWS, REINFORCE, ROOT, empty_folder, output
from benchmarks.peers import plain_torch
from benchmarks.timing import Row, alternate, one_core, rate
from reinforce.envs.instance import Instance
from reinforce.training.trainer import Run, Trainer
from sweeps.config.builder import make_plan

RUNS = 64
# Steps of one run, and the least share of the bare loop's rate.
STEPPED = {"CartPole-v1": (2000, 0.7), "Acrobot-v1": (500, 0.9), "LunarLander-v3": (500, 0.9)}
TWINNED = {"CartPole-v1": 2000, "Acrobot-v1": 500, "Pendulum-v1": 600, "FrozenLake-v1": 500}


def training(*overrides, runs=RUNS):
    """A measurement of this population, once its kernels are compiled and its environments made."""
    settings = make_plan("train", overrides).arms[0].settings({})
    trainer = Trainer(settings)
    start = trainer.start([Run(settings, seed) for seed in range(runs)])
    instances = [Instance(trainer.task, seed, alone=runs == 1) for seed in range(runs)]
    trainer.advance(start, seconds=0, instances=instances)
    return partial(rate, lambda: trainer.advance(start, instances=instances)["played.steps"].sum())


def whole_command(env_class, steps):
    """A measurement of `train` on a user's environment, from start to exit, so that each worker's start counts."""
    env = f"env={ROOT}/benchmarks/own_envs.py:{env_class}", "env.max_steps=500"

    def train():
        with empty_folder():
            printed = output(REINFORCE, "train", *env, f"steps={steps}", f"seeds={RUNS}", *NO_VIEWS, "--json")
        return json.loads(printed)["steps"]

    return partial(rate, train)


def bare_loop(env_id, steps):
    """Steps and resets, with random actions that were drawn beforehand."""
    env = gym.make(env_id)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(1000)]

    def loop():
        for action in itertools.islice(itertools.cycle(actions), steps):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return partial(rate, loop)


def rows():
    with one_core():
        torch.set_num_threads(1)
        plain_torch.train("CartPole-v1", 1)
        peer = partial(rate, lambda: plain_torch.train("CartPole-v1", 60)[1])
        for env_id, (steps, target) in STEPPED.items():
            ours = training(f"env={env_id}", f"steps={steps}", "env.compiled=false")
            yield Row(f"{RUNS} runs, {env_id}", *alternate(ours, bare_loop(env_id, 32 * steps)), "bare loop", target)
            if env_id == "CartPole-v1":
                yield Row(f"{RUNS} runs, {env_id}", *alternate(ours, peer), "plain torch", 20)
        for steps in (500, 5000):
            apart, together = (whole_command(env_class, steps) for env_class in ("WindyCartPole", "OwnCartPole"))
            yield Row(f"{RUNS} runs of {steps:,} steps, one at a time", *alternate(apart, together), "together")
        for env_id, steps in TWINNED.items():
            twin, real = (training(f"env={env_id}", f"steps={steps}", f"env.compiled={on}") for on in (True, False))
            yield Row(f"{RUNS} runs, the twin of {env_id}", *alternate(twin, real), "through Gymnasium", 10)
