"""Twin of Gymnasium's FrozenLake, read from its own table of transitions. The state is the square's number."""

from typing import Any, NamedTuple

import numpy as np

from reinforce.compiled.jit import inlined
from reinforce.compiled.streams import uniform

PROBABILITY, NEXT_SQUARE, REWARD, TERMINATED = range(4)


@inlined
def _draw(probabilities: np.ndarray, stream: np.ndarray) -> int:
    """An index drawn with these probabilities. Rounding can never pick one of probability 0."""
    remaining = uniform(stream, 0.0, 1.0)
    drawn = 0
    for index in range(len(probabilities)):
        if probabilities[index] > 0 and remaining >= 0:
            remaining -= probabilities[index]
            drawn = index
    return drawn


class FrozenLake(NamedTuple):
    starts: np.ndarray  # [squares]: probabilities
    outcomes: np.ndarray  # [squares, actions, 3, 4]

    @staticmethod
    def of(env: Any) -> "FrozenLake":
        outcomes = np.zeros((len(env.P), env.action_space.n, 3, 4))
        for square, by_action in env.P.items():
            for action, listed in by_action.items():
                outcomes[square, action, : len(listed)] = listed
        return FrozenLake(np.array(env.initial_state_distrib, np.float64), outcomes)

    def new_state(self) -> np.ndarray:
        return np.zeros(1, np.int64)

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None:
        state[0] = _draw(self.starts, stream)

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        for square in range(len(observation)):
            observation[square] = square == state[0]
        return 0

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        possible = self.outcomes[state[0], int(action[0])]
        outcome = possible[_draw(possible[:, PROBABILITY], stream)]
        state[0] = int(outcome[NEXT_SQUARE])
        return outcome[REWARD], outcome[TERMINATED] > 0
