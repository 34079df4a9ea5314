"""Kuhn poker: exploitability with and without the entropy bonus and the falling rate."""

from benchmarks.worked.shared import draw_quartiles, figure, train

ADAM = "optimizer=adam", "lr=0.02", "lr_decay=0"
PLAIN = *ADAM, "baseline=none", "entropy=0", "episodes=512000", "episodes_per_update=128"

if __name__ == "__main__":
    trained = {
        "experiment=poker": train("poker", "experiment=poker"),
        "the same with entropy=0": train("poker-no-entropy", "experiment=poker", "entropy=0"),
        "plain REINFORCE with Adam": train("poker-plain", "experiment=poker", *PLAIN),
    }
    with figure("poker") as axes:
        for label, results in trained.items():
            exploitability, value = results.runs.exploitability, results.runs.game_value
            print(
                f"{label}: median exploitability {exploitability.median():.4f}, worst {exploitability.max():.4f}; "
                f"game value {value.median():.4f}, from {value.min():.4f} to {value.max():.4f}"
            )
            draw_quartiles(axes, results, "exploitability", label)
        axes.set(xlabel="Hands", ylabel="Exploitability (median, quartiles)", xscale="log", yscale="log")
    saved = trained["experiment=poker"].policy(seed=0)
    (table,) = saved.tables()
    print(f"Seed 0: {table['title']}", *table["rows"], sep="\n")
