"""What policy.npz holds. `loader.ExportedPolicy` reads it."""

from typing import Any

import numpy as np

from reinforce.arrays import Arrays
from reinforce.config.imports import module_form
from reinforce.config.settings import Settings
from reinforce.envs.spaces import BERNOULLI, CATEGORICAL, GAUSSIAN, SQUASHED
from reinforce.export.plain_spaces import describe_space
from reinforce.policies.activations import LEAK
from reinforce.policies.cnn import Cnn
from reinforce.policies.normalization import OBSERVATION_LIMIT
from reinforce.policies.policy import Policy

_KINDS = {CATEGORICAL: "categorical", BERNOULLI: "bernoulli", GAUSSIAN: "gaussian", SQUASHED: "squashed"}


def contents(settings: Settings, policy: Policy, run: Arrays) -> tuple[dict[str, Any], Arrays]:
    """A JSON header and arrays, from one run of `Policy.export`."""
    task, factors = policy.task, policy.factors
    arrays = {name.removeprefix("policy."): array[0] for name, array in run.items()}
    arrays |= {
        f"factor.{name}": factors[name] for name in ("first_output", "outputs", "center", "scale", "low", "high")
    }
    arrays["factor.kind"] = np.array([_KINDS[kind] for kind in factors["kind"].tolist()])
    header = {
        "env": settings.env.id,
        "policy": settings.policy.name,
        "activation": settings.policy.activation,
        "leak": LEAK,
        "module": module_form("policy.module", settings.policy.module) if settings.policy.module else None,
        "kwargs": settings.flat.get("policy.kwargs", {}),
        "memory_size": policy.network.memory_size,
        "picture": policy.network.picture._asdict() if isinstance(policy.network, Cnn) else None,
        "observation_limit": OBSERVATION_LIMIT,
        "masked": task.masked,
        "observation_space": describe_space(task.observation_space, "observation_space", arrays),
        "action_space": describe_space(task.action_space, "action_space", arrays),
    }
    return header, arrays
