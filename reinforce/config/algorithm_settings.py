"""The algorithms, and the keys that belong to just one of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from reinforce.config.schema import (
    MAPPING,
    POSITIVE,
    TEXT,
    UNIT,
    WIDTHS,
    Role,
    number,
    one_of,
    optional,
    setting,
    whole,
)


class AlgorithmEntry(NamedTuple):
    path: str  # an import path, so that reading settings imports no numerical code
    # A deterministic policy explores with noise that it would not act with, so its training returns understate it.
    deterministic: bool = False


ALGORITHMS = {
    "reinforce": AlgorithmEntry("reinforce.algorithms.reinforce:Reinforce"),
    "ppo": AlgorithmEntry("reinforce.algorithms.ppo:Ppo"),
    "ddpg": AlgorithmEntry("reinforce.algorithms.ddpg:Ddpg", deterministic=True),
}
REINFORCE, PPO, DDPG = ("reinforce",), ("ppo",), ("ddpg",)
DEFAULT_LOSS = "default"  # the algorithm's own


@dataclass(frozen=True)
class AlgorithmSettings:
    name: str = setting("reinforce", one_of(*ALGORITHMS), "learning algorithm")

    critic_hidden: tuple[int, ...] = setting((64, 64), WIDTHS, "the critic's hidden widths", algorithm=PPO + DDPG)
    critic_module: str | None = setting(None, optional(TEXT), "your nn.Module as the critic", algorithm=PPO + DDPG)
    critic_kwargs: dict[str, Any] = setting({}, MAPPING, "extra arguments of that module", algorithm=PPO + DDPG)
    critic_lr: float = setting(
        0.001,
        POSITIVE,
        "the critic's learning rate",
        batchable=True,
        scale="log",
        role=Role.CRITIC_LEARNING_RATE,
        algorithm=PPO + DDPG,
    )
    minibatch: int = setting(64, whole(1, 2**16), "steps in one gradient", batchable=True, algorithm=PPO + DDPG)

    steps_per_update: int = setting(
        1024, whole(1, 10**7), "whole episodes are played until there are this many steps", algorithm=PPO
    )
    sequence: int = setting(
        32,
        whole(1, 10**7),
        "steps in a row through which a memory's gradient flows",
        algorithm=PPO,
        policy=("gru", "module"),
    )
    epochs: int = setting(10, whole(1, 1000), "passes over those steps", batchable=True, algorithm=PPO)
    clip: float = setting(
        0.2,
        POSITIVE,
        "how far from 1 a probability ratio still earns credit",
        batchable=True,
        loss=(DEFAULT_LOSS,),
        algorithm=PPO,
    )
    gae_lambda: float = setting(
        0.95, UNIT, "0 trusts the critic after one step; 1 uses the whole return", batchable=True, algorithm=PPO
    )
    target_kl: float = setting(
        0.0,
        number(0),
        "the epochs end once a minibatch's approximate KL passes 1.5 times this; 0 never does",
        batchable=True,
        algorithm=PPO,
    )

    replay_size: int = setting(100_000, whole(1, 10**8), "steps that the replay memory holds", algorithm=DDPG)
    warmup: int = setting(1000, whole(0, 10**12), "steps played before learning starts", batchable=True, algorithm=DDPG)
    updates_per_step: float = setting(
        1.0, number(0.001, 100), "gradient steps for each step played", batchable=True, algorithm=DDPG
    )
    tau: float = setting(
        0.005, number(1e-6, 1), "how fast target networks follow; 1 is none at all", batchable=True, algorithm=DDPG
    )
