"""The search bandit: the factored baseline against each plain one, all tuned by the same sweep."""

from benchmarks.worked.shared import draw_quartiles, figure, sweep

BASELINES = {
    "factored": (),
    "mean": (),
    "value": ("baseline.hidden=[]",),
    "leave_one_out": ("episodes_per_update=8",),
    "none": (),
}
RATES = "lr=tag(log,interval(1e-5,1))", "sweep=grid", "sweep.trials=64"  # 16 of them
SEARCH = "optimizer=sgd,adam", "lr_decay=0,1", *RATES, "sweep.finalists=0"

if __name__ == "__main__":
    with figure("factored") as axes:
        for baseline, needs in BASELINES.items():
            results = sweep(f"factored-{baseline}", "experiment=factored", f"baseline={baseline}", *needs, *SEARCH)
            best = results.best
            print(
                f"{baseline}: {best['score']:.4f} ({best['interval'][0]:.4f} to {best['interval'][1]:.4f})",
                best["params"],
            )
            draw_quartiles(axes, results, "distance", f"baseline={baseline}")
        axes.set(xlabel="Episode", ylabel="Distance to the centre, a dimension", yscale="log")
