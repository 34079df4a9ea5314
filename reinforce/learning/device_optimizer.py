"""The optimizer's step for a gradient that lies on a torch device."""

import math

import numpy as np
import torch

from reinforce.learning.optimizers import BETA1, BETA2
from reinforce.policies.device import DeviceGradient


def step(
    weights: np.ndarray,
    first_moment: np.ndarray,
    second_moment: np.ndarray,
    updates: np.ndarray,
    lr: np.ndarray,
    clip_norm: np.ndarray,
    is_adam: bool,
    epsilon: float,
    gradient: DeviceGradient,
    offsets: np.ndarray,
    norms: np.ndarray,
    variances: np.ndarray,
) -> None:
    """As the kernel in `optimizers`. Only each run's two figures and its log standard deviations leave the device."""
    device = gradient.device
    with device.holding():
        figures = gradient.tensor.new_zeros(len(weights), 2)
        for run in np.flatnonzero(np.diff(offsets)).tolist():
            w, m, v = (device.held(array)[run] for array in (weights, first_moment, second_moment))
            g = gradient.tensor[run].clone()  # aligned alike for every run, which affects the rounding of sums
            norm = torch.linalg.vector_norm(g)
            if clip_norm[run] > 0:
                g *= (float(clip_norm[run]) / (norm + 1e-6)).clamp(max=1)
            earlier = m / (1 - BETA1 ** int(updates[run])) if updates[run] else 0
            figures[run] = torch.stack([norm, (g - earlier).square().sum() * (1 + BETA1) / 2])
            updates[run] += 1
            m.lerp_(g, 1 - BETA1)
            if is_adam:
                v.lerp_(g.square(), 1 - BETA2)
                root = v.sqrt().div_(math.sqrt(1 - BETA2 ** int(updates[run]))).add_(epsilon)
                w.addcdiv_(m, root, value=-lr[run] / (1 - BETA1 ** int(updates[run])))
            else:
                w.sub_(g, alpha=lr[run])
        norms[:], variances[:] = figures.cpu().numpy().T
        device.write_back(weights, columns=gradient.reserved)  # the distribution's kernels read those
