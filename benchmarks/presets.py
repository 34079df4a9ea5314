"""What each preset learns, played in the real Gymnasium environment. Name presets to measure just those."""

import logging
import statistics
import sys

import sweeps
from benchmarks.commands import NO_VIEWS, empty_folder

FIRST_SEED = 1000  # a sweep's seeds are hashed, so none of these tuned anything
EPISODES = 30
TARGETS = {
    "cartpole": 195,
    "cartpole500": 490,
    "acrobot": -100,
    "pendulum": None,
    "frozenlake": 0.7,
    "lunarlander": 200,
    "invertedpendulum": 950,
}


def shown(score):
    return f"{score:.2f}" if abs(score) < 1 else f"{score:,.0f}"


def row(preset):
    seeds = 3 if preset == "lunarlander" else 10
    results = sweeps.train(f"env={preset}", *NO_VIEWS, seed=FIRST_SEED, seeds=seeds, workers=1)
    episodes = EPISODES * (20 if preset == "frozenlake" else 1)  # its return is a coin's toss
    sampled, greedy = (
        [results.evaluate(episodes, seed=FIRST_SEED + run, greedy=greedy)["score"] for run in range(seeds)]
        for greedy in (False, True)
    )
    settings, median, target = results.records[0].settings, statistics.median(sampled), TARGETS[preset]
    budget = next(f"{settings[unit]:,} {unit}" for unit in ("steps", "episodes") if settings[unit])
    verdict = "" if target is None else f"{target}{'' if median >= target else ', missed'}"
    scores = map(shown, (median, min(sampled), statistics.median(greedy)))
    return f"`{preset}`", settings["env.id"], budget, str(seeds), *scores, verdict


def default_sweeps(count=20):
    results = [sweeps.sweep(*NO_VIEWS, seed=FIRST_SEED + seed, workers=1) for seed in range(count)]
    scores, steps = [each.best["score"] for each in results], [each.to_json()["steps"] for each in results]
    print(
        f"The default sweep's winner was confirmed above 195 in {sum(score > 195 for score in scores)} of {count} "
        f"sweeps: median {statistics.median(scores):.1f}, lowest {min(scores):.1f}, "
        f"{statistics.mean(steps) / 1e6:.1f} million steps a sweep."
    )


def main(presets):
    print(f"| Preset | Environment | Budget | Seeds | Median | Worst seed | Median, greedy | Target |\n|{' --- |' * 8}")
    for preset in presets:
        print(f"| {' | '.join(row(preset))} |", flush=True)
    if "cartpole" in presets:
        print()
        default_sweeps()


if __name__ == "__main__":
    logging.disable(logging.INFO)
    with empty_folder():
        main(sys.argv[1:] or list(TARGETS))
