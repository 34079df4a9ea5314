"""How well a baseline or a critic predicts its targets.

One episode's returns may have no variance at all. So an update reports moments, and the explained variance is taken
from their means over many updates.
"""

import numpy as np

from reinforce.policies.moments import run_moments

FIT_METRICS = ("target_mean", "target_square", "residual_mean", "residual_square")


def fit_metrics(targets: np.ndarray, residuals: np.ndarray, offsets: np.ndarray) -> dict[str, np.ndarray]:
    """Each run's mean and mean square of its targets and of its residuals, which are both [steps, 1]."""
    moments = []
    for values in (targets, residuals):
        mean, variance = run_moments(values, offsets)[:, :, 0]
        moments += [mean, variance + mean * mean]
    return dict(zip(FIT_METRICS, moments, strict=True))


def explained_variance(
    target_mean: np.ndarray, target_square: np.ndarray, residual_mean: np.ndarray, residual_square: np.ndarray
) -> np.ndarray:
    """1 - Var(residual) / Var(target); NaN where the targets vary by no more than rounding does."""
    target_variance = target_square - target_mean**2
    target_variance = np.where(target_variance > 1e-9 * target_square, target_variance, np.nan)
    residual_variance = residual_square - residual_mean**2
    explained: np.ndarray = 1 - residual_variance / target_variance
    return explained
