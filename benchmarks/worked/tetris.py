"""Tetris: the published BCTS weights, and a sweep from zero weights whose best policy plays as many fresh games."""

import dataclasses

import numpy as np

from benchmarks.worked.shared import IMAGES, figure, final_runs, sweep
from reinforce.envs.problems.tetris import BCTS
from reinforce.export.rendering import record_gif

GAMES = 5000
PUBLISHED = {"BCTS, published": 3800, "CBMPI, published": 4200}


def with_bcts_weights(saved):
    weights = np.zeros_like(saved.arrays["policy.network.0.weight"])
    weights[..., : len(BCTS)] = list(BCTS.values())
    return dataclasses.replace(saved, arrays=saved.arrays | {"policy.network.0.weight": weights})


def play(name, saved):
    lines = saved.returns(GAMES, greedy=True)
    error = lines.std(ddof=1) / GAMES**0.5
    print(f"{name}: {lines.mean():,.1f} ± {error:.1f} lines on {GAMES:,} games, the longest {lines.max():,.0f}")
    return lines.mean()


if __name__ == "__main__":
    results = sweep("tetris", "experiment=tetris")
    runs, best = final_runs(results, "score", "curve.", "played.steps"), results.policy()
    print(results.trials[["stage", "gamma", "lr", "score"]])
    print(
        f"{len(results.runs)} runs, {results.runs.steps.sum():,} placements, at most {results.runs.steps.max():,} a run"
    )
    lines = results.runs.score.sum() * results.manifest.plan["options"]["sweep.evaluation_episodes"]
    print(f"The games that scored them cleared {lines:,.0f} lines, at 2.5 placements a line")
    print("Fresh seeds, played greedily:", np.sort(runs["score"]).round(), results.best)
    print(*best.tables()[0]["rows"], sep="\n")
    play("BCTS", with_bcts_weights(best))
    learned = play("Learned", best)
    record_gif(best, IMAGES / "tetris.gif", greedy=True)

    with figure("tetris", 2, sharey=True, width_ratios=(3, 2)) as (training, greedy):
        games = np.diff(runs["curve.episodes"], prepend=0)
        lines = np.nan_to_num(runs["curve.return"]) * games
        steps = np.r_[0, runs["curve.steps"][:, 4::5].mean(axis=0)] / 1e6
        by_part = lines.reshape(-1, 20, 5).sum(axis=2) / games.reshape(-1, 20, 5).sum(axis=2)
        training.plot((steps[1:] + steps[:-1]) / 2, by_part.T, color="C0", alpha=0.2, linewidth=1)
        training.plot((steps[1:] + steps[:-1]) / 2, by_part.mean(axis=0), label="mean of the seeds")
        training.set(title="Training, with sampled moves", xlabel="Million placements", ylabel="Lines a game")
        seeds = np.arange(1, len(games) + 1)
        greedy.bar(seeds, np.sort(runs["score"]), color="C4")
        greedy.plot(seeds[-1], learned, "o", color="C1", label=f"the best, on {GAMES:,} fresh games")
        for (name, score), dashes in zip(PUBLISHED.items(), (":", "--"), strict=True):
            greedy.axhline(score, color="black", linestyle=dashes, linewidth=1, label=name)
        greedy.set(title="Final policies, played greedily", xlabel="Seed, by rank", xticks=seeds, ylim=(0, 8500))
