"""The variance of one episode's gradient under each estimator and baseline, for one frozen, half-trained policy.

Every cell sees the same episodes. SGD's step at rate 1 is the gradient itself, so the engine's own update is measured.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from reinforce.config.settings import Settings
from reinforce.training.trainer import Run, Trainer

ESTIMATORS = ("trajectory", "discounted", "to_go")
BASELINES = ("none", "mean", "leave_one_out", "value")
POLICIES, BATCH, WARM_UP, MEASURED = 10, 8, 300, 300  # the last two in updates
TASKS = {
    "CartPole": {"env.max_steps": 200, "episodes": 60},
    "Pendulum": {"env.id": "Pendulum-v1", "episodes": 300},
}


def start(flat):
    settings = Settings.of(flat)
    trainer = Trainer(settings)
    return trainer, trainer.start([Run(settings, seed) for seed in range(POLICIES)])


def variances(task, policies, estimator, baseline):
    """[POLICIES]: summed over parameters, once the baseline has been fitted to the frozen policy."""
    choices = {"estimator": estimator, "baseline": baseline, "episodes_per_update": BATCH, "episodes": 10**9}
    learner, state = start(task | choices | {"lr": 1e-30})
    state["policy"][:] = policies
    for _ in range(WARM_UP):
        state = learner.advance(state, seconds=0)
    meter, blank = start(task | choices | {"optimizer": "sgd", "lr": 1, "baseline.lr": 1e-30})
    meters_own = ("lr", "baseline.lr", *(name for name in blank if name.startswith("optimizer.")))
    state |= {name: blank[name] for name in meters_own if name in blank}
    gradients = []
    for _ in range(MEASURED):
        state = meter.advance(state, seconds=0)
        gradients.append(policies - state["policy"])
        state["policy"][:] = policies
    return BATCH * np.var(gradients, axis=0, ddof=1, dtype=float).sum(axis=1)


def main():
    print(f"| Environment | Estimator | {' | '.join(f'`{name}`' for name in BASELINES)} |\n|{' --- |' * 6}")
    for name, task in TASKS.items():
        trainer, state = start(task | {"baseline": "value", "normalize_advantages": True})
        policies = trainer.advance(state)["policy"]
        table = np.array([[variances(task, policies, e, baseline) for baseline in BASELINES] for e in ESTIMATORS])
        for estimator, shares in zip(ESTIMATORS, np.median(table / table[0, 0], axis=2), strict=True):
            print(f"| {name} | `{estimator}` | {' | '.join(f'{100 * share:.3g}%' for share in shares)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
