"""The search bandit: the factored baseline against each plain one, all tuned by the same sweep."""

from benchmarks.worked.shared import draw_quartiles, figure, sweep

BASELINES = {
    "factored": (),
    "mean": (),
    "value": ("baseline.hidden=[]",),
    "leave_one_out": ("episodes_per_update=8",),
    "none": (),
}
SEARCH = "optimizer=sgd,adam", "lr_decay=0,1", "lr=1e-5,3e-5,1e-4,3e-4,0.001,0.003,0.01,0.03,0.1", "sweep.finalists=0"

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
