"""What each base default of conf/config.yaml is worth: the score with that one choice changed, tuned anew each time."""

import logging

import sweeps
from benchmarks.commands import NO_VIEWS, empty_folder

ENVS = ("CartPole-v1", "Acrobot-v1", "Pendulum-v1", "FrozenLake-v1")
CHANGES = (
    "baseline=none",
    "baseline=mean",
    "normalize_advantages=false",
    "normalize_observations=false",
    "lr_decay=0",
    "policy.init=uniform",
    "policy.activation=tanh",
)
SWEEP = "steps=200000 gamma=0.95,0.99 lr=0.001,0.003,0.01 sweep.seeds=5 sweep.finalists=0 sweep.confirm_seeds=30"


def cell(*overrides):
    best = sweeps.sweep(*SWEEP.split(), *overrides, *NO_VIEWS, workers=1).best
    digits = 2 if abs(best["score"]) < 1 else 0
    return f"{best['score']:.{digits}f} ± {best['interval'][1] - best['score']:.{digits}f}"


def main():
    print(f"| Setting | {' | '.join(ENVS)} |\n|{' --- |' * (len(ENVS) + 1)}")
    for name, overrides in {"the defaults": [], **{f"`{change}`": [change] for change in CHANGES}}.items():
        print(f"| {name} | {' | '.join(cell(f'env={env}', *overrides) for env in ENVS)} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.INFO)
    with empty_folder():
        main()
