"""Recurrent PPO with velocities hidden: `python -m benchmarks.memory scores`, or `... speed` beside sb3-contrib's."""

import argparse
import statistics
from functools import partial

import torch

import sweeps
from benchmarks.commands import NO_VIEWS, empty_folder
from benchmarks.gymnasium_speed import training
from benchmarks.timing import Row, alternate, one_core, print_rows, rate
from sweeps.config.builder import make_plan

RL_ZOO = {"cartpole_novel": 500, "pendulum_novel": -218}
SEEDS, EPISODES = 5, 300
RUNS, PEER_ENVS = 16, 8
# An update has an episode for each of the peer's environments. Its gradients flow through a whole minibatch.
TIMED = ("experiment=pendulum_novel", "algorithm.steps_per_update=1600", "algorithm.sequence=128", "steps=1600")


class Lstm(torch.nn.Module):
    """The peer's network."""

    def __init__(self, inputs, outputs, units=32):
        super().__init__()
        self.memory_size = 2 * units
        self.cell = torch.nn.LSTMCell(inputs, units)
        layers = torch.nn.Linear(units, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU()
        self.head = torch.nn.Sequential(*layers, torch.nn.Linear(64, outputs))

    def forward(self, x, memory):
        h, c = self.cell(x, memory.chunk(2, dim=1))
        return self.head(h), torch.cat([h, c], dim=1)


def greedy_scores(first_seed, *overrides):
    results = sweeps.train(*overrides, *NO_VIEWS, seed=first_seed, seeds=SEEDS, workers=1)
    return [results.evaluate(EPISODES, seed=first_seed + run, greedy=True)["score"] for run in range(SEEDS)]


def scores(first_seed):
    print("| `experiment` | Median | Each seed | RL Zoo | Median with `policy=mlp` |\n| --- | --- | --- | --- | --- |")
    for name, published in RL_ZOO.items():
        ours, forgetful = (greedy_scores(first_seed, f"experiment={name}", f"policy={kind}") for kind in ("gru", "mlp"))
        each = ", ".join(f"{score:.0f}" for score in ours)
        medians = [f"{statistics.median(side):.0f}" for side in (ours, forgetful)]
        print(f"| `{name}` | {medians[0]} | {each} | {published} | {medians[1]} |", flush=True)


def peer():
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    settings = make_plan("train", TIMED).arms[0].settings({})
    own = settings.algorithm
    model = RecurrentPPO(
        "MlpLstmPolicy",
        VecNormalize(make_vec_env(settings.env.id, PEER_ENVS, seed=0, env_kwargs={"render_mode": None})),
        learning_rate=settings.lr,
        n_steps=own.steps_per_update // PEER_ENVS,
        batch_size=own.minibatch,
        n_epochs=own.epochs,
        gamma=settings.gamma,
        policy_kwargs={
            "lstm_hidden_size": settings.policy.memory,
            "net_arch": {"pi": list(settings.hidden), "vf": list(own.critic_hidden)},
            "activation_fn": torch.nn.ReLU,
        },
        device="cpu",
    )
    return rate(lambda: model.learn(settings.steps).num_timesteps)


def rows():
    torch.set_num_threads(1)
    lstm = "policy=module", "policy.module=benchmarks.memory.Lstm"
    ours = partial(training, *TIMED, "env.compiled=false")
    with one_core():
        cases = {
            f"{RUNS} runs, `policy=gru`": (ours(runs=RUNS), 5),
            "1 run, `policy=gru`": (ours(runs=1), 1),
            f"{RUNS} runs, the peer's LSTM as your own module": (ours(*lstm, runs=RUNS), None),
            "The same with `algorithm.sequence=8`": (ours(*lstm, "algorithm.sequence=8", runs=RUNS), None),
        }
        *rates, theirs = alternate(*(measure for measure, _ in cases.values()), peer, repeats=1)
        for (name, (_, target)), own in zip(cases.items(), rates, strict=True):
            yield Row(name, own, theirs, "RecurrentPPO", target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("scores", "speed"))
    parser.add_argument("--seed", type=int, default=1000, help="the first; the presets were tuned on seeds below 1000")
    arguments = parser.parse_args()
    with empty_folder():
        scores(arguments.seed) if arguments.table == "scores" else print_rows(rows())
