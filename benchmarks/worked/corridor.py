"""The short corridor: the learned policy against the best, and the two comparisons of Sutton and Barto's chapter 13."""

import numpy as np

from benchmarks.worked.shared import figure, final_runs, train
from reinforce.envs.problems.corridor import BEST_RIGHT, exact_value

WINDOWS = {"101-150": slice(10, 15), "401-450": slice(40, 45), "951-1000": slice(95, 100)}  # bins of 10 episodes


def mean_curve(baseline, power):
    results = train(
        f"corridor-{baseline}-{power}", "experiment=corridor", f"baseline={baseline}", f"lr={2**-power}", "seeds=1000"
    )
    returns = final_runs(results, "curve.return")["curve.return"]
    means = ", ".join(f"{returns[:, bins].mean():.1f} over {name}" for name, bins in WINDOWS.items())
    print(f"baseline={baseline}, step 2^-{power}: {means}; {(returns[:, -1] < -900).sum()} runs of 1000 are stuck")
    return returns.mean(axis=0)


if __name__ == "__main__":
    runs = train("corridor", "experiment=corridor").runs
    print(f"{len(runs)} runs: P(right) {runs.p_right.mean():.4f}, exact value {runs.value.mean():.3f}")
    plain, with_baseline = {power: mean_curve("none", power) for power in (12, 13, 14)}, mean_curve("mean", 11)
    episodes = np.arange(5, 1000, 10)
    with figure("corridor", 2, sharey=True) as (steps, baselines):
        for power, curve in plain.items():
            steps.plot(episodes, curve, label=f"step $2^{{-{power}}}$")
        baselines.plot(episodes, with_baseline, label="running-mean baseline, step $2^{-11}$")
        baselines.plot(episodes, plain[13], label="no baseline, step $2^{-13}$")
        for axes in (steps, baselines):
            axes.axhline(exact_value(BEST_RIGHT), color="black", linestyle=":", label="best policy")
        steps.set(title="Step sizes, with no baseline", xlabel="Episode", ylabel="Return, mean of 1,000 runs")
        baselines.set(title="With and without a baseline", xlabel="Episode")
