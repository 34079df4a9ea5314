"""Running the product, and drawing its curves."""

import contextlib
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import sweeps

IMAGES = Path(__file__).parents[2] / "docs" / "images"
QUIET = ("track=false", "report=false")


def train(name, *overrides):
    """Results stay in outputs/, so a second call reads them."""
    return sweeps.train(f"name=worked-{name}", *QUIET, *overrides)


def sweep(name, *overrides):
    return sweeps.sweep(f"name=worked-{name}", *QUIET, *overrides)


def final_runs(results, *prefixes):
    """Arrays of a training's runs, or of those that confirmed a sweep's winner."""
    (trial,) = (trial for trial in results.records if trial.stage in ("train", "confirm"))
    return results.store.runs(trial.key, *prefixes)


def draw_quartiles(axes, results, curve, label):
    runs = final_runs(results, "curve.")
    episodes = runs["curve.episodes"][0]
    low, median, high = np.quantile(runs[f"curve.{curve}"], [0.25, 0.5, 0.75], axis=0)
    axes.plot(episodes, median, label=label)
    axes.fill_between(episodes, low, high, alpha=0.2, linewidth=0)


@contextlib.contextmanager
def figure(name, panels=1, **options):
    style = {"axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "grid.alpha": 0.25}
    with plt.style.context(["tableau-colorblind10", style | {"legend.frameon": False}]):
        drawing, axes = plt.subplots(1, panels, figsize=(3.5 + 3.5 * panels, 3.6), layout="constrained", **options)
        yield axes
        for panel in drawing.axes:
            panel.legend()
        drawing.savefig(IMAGES / f"{name}.png", dpi=100)
