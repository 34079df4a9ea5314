"""What rare, very poor runs are likely to cost a setting.

The surrogate compresses such scores, so a setting that was spared by luck looks safe to it. Its neighbours' runs tell.
"""

from collections.abc import Sequence

import numpy as np

_POOLED_RUNS = 100
_CLEAN_RUNS = 40  # so many of the nearest runs with no disaster clear a setting, whatever lies beyond them
_BY_CHANCE = 0.01


def expected_losses(
    points: np.ndarray, categories: Sequence[int], scores: Sequence[np.ndarray], disaster_below: float
) -> np.ndarray:
    """For each setting: 0, unless disasters are clearly more common around it than around the safest one."""
    runs = np.array([len(own) for own in scores])
    disasters = np.array([np.sum(own < disaster_below) for own in scores])
    losses = np.array([np.maximum(disaster_below - own, 0).sum() for own in scores])
    is_informative = disasters < runs  # a setting that always fails marks a cliff, which the surrogate sees
    if len(points) < 2 or not disasters[is_informative].any():
        return np.zeros(len(points))
    from scipy.spatial import KDTree  # few sweeps get here
    from scipy.stats import hypergeom

    places = _with_choices_apart(points, categories)
    neighbours = min(_POOLED_RUNS, is_informative.sum())
    _, nearest = KDTree(places[is_informative]).query(places, k=range(1, neighbours + 1))
    near_runs = runs[is_informative][nearest]
    nearer_runs = near_runs.cumsum(axis=1) - near_runs
    is_pooled = nearer_runs < _POOLED_RUNS
    is_cleared = ~disasters[is_informative][nearest].any(axis=1, where=nearer_runs < _CLEAN_RUNS)
    runs, disasters, losses = (
        (each[is_informative][nearest] * is_pooled).sum(axis=1) for each in (runs, disasters, losses)
    )
    safest = np.argmin(disasters / runs)
    chance = hypergeom.sf(disasters - 1, runs + runs[safest], disasters + disasters[safest], runs)  # Fisher's test
    return np.where((chance < _BY_CHANCE) & ~is_cleared, losses / runs, 0)


def _with_choices_apart(points: np.ndarray, categories: Sequence[int]) -> np.ndarray:
    """An unordered key gets a column for each choice."""
    columns = zip(points.T[:, :, None], categories, strict=True)
    return np.hstack([column == np.unique(column) if count else column for column, count in columns]).astype(float)
