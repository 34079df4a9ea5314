"""Each feature and size on one core, beside the plainest case; and memory as jobs grow."""

from functools import partial

from benchmarks.commands import NO_VIEWS, REINFORCE, our_rate, peak_megabytes
from benchmarks.engine_speed import GOOD
from benchmarks.timing import Row, alternate, one_core

PLAIN = (*GOOD, "seeds=32")
SWEEP = ("sweep", "experiment=textbook")
VARIATIONS = [
    "seeds=1",
    "seeds=320",
    "seeds=3200",
    "baseline=mean",
    "baseline=leave_one_out episodes_per_update=4 episodes=1200",
    "baseline=value",
    "estimator=discounted",
    "normalize_advantages=true normalize_observations=true",
    "policy=linear lr=0.05",
    "policy.activation=tanh",
    "policy.hidden=[256,256] lr=0.0003 episodes=100",
    "env.max_steps=10",
    "env.max_steps=1000",
    "env=Pendulum-v1 episodes=100",
    "env=Acrobot-v1 episodes=50",
    "env=FrozenLake-v1 episodes=3000",
]
TENFOLD = {
    "trials": (SWEEP, "sweep.trials=640"),
    "seeds": (SWEEP, "sweep.seeds=30"),
    "episodes": (SWEEP, "episodes=3000"),
}


def rows():
    with one_core():
        (plain,) = alternate(partial(our_rate, *PLAIN))
        for variation in VARIATIONS:
            yield Row(f"`{variation}`", our_rate(*PLAIN, *variation.split()), plain, "32 textbook runs")
        (usual,) = alternate(partial(our_rate, *SWEEP))
        for name, (command, larger) in TENFOLD.items():
            yield Row(f"Ten times the {name}", our_rate(*command, larger), usual, "the textbook sweep", 0.833)


def memory():
    print("| Command | Peak memory, all processes |\n| --- | --- |")
    jobs = [
        "sweep",
        "sweep sweep.trials=640",
        "sweep episodes=3000",
        "train seeds=3200",
        f"train seeds=320 policy.hidden=[256,256] episodes=20 {' '.join(NO_VIEWS)}",
    ]
    for job in jobs:
        print(f"| `{job}` | {peak_megabytes(REINFORCE, *job.split()):,.0f} MB |", flush=True)
