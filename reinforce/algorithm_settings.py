"""The algorithms, and the keys that belong to just one of them."""

from dataclasses import dataclass

from reinforce.schema import one_of, setting

# By import path, so that reading settings imports no numerical code.
ALGORITHMS = {
    "reinforce": "reinforce.algorithms.reinforce:Reinforce",
}
REINFORCE, PPO, DDPG = ("reinforce",), ("ppo",), ("ddpg",)


@dataclass(frozen=True)
class AlgorithmSettings:
    name: str = setting("reinforce", one_of(*ALGORITHMS), "learning algorithm")
