"""Steps in the order that a network with a memory needs them in."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sequences:
    """Rows of inputs. The first row of a sequence starts from its `memory`, and any other follows the row before it.

    Gradients flow within a sequence, and stop at its first row.
    """

    inputs: np.ndarray
    first: np.ndarray  # bool [rows]
    memory: np.ndarray  # float32 [rows, memory size]: what the network held before a row

    @staticmethod
    def of(inputs: "np.ndarray | Sequences", memory_size: int) -> "Sequences":
        """Plain rows each count as the first step of an episode."""
        if isinstance(inputs, Sequences):
            return inputs
        return Sequences(inputs, np.ones(len(inputs), np.bool_), np.zeros((len(inputs), memory_size), np.float32))

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: np.ndarray, axis: int = 0) -> "Sequences":
        """As an array's `take`. A row that is parted from the one before it starts a sequence."""
        first = self.first[rows]
        first[:1] = True
        first[1:] |= rows[1:] != rows[:-1] + 1
        return Sequences(self.inputs.take(rows, axis), first, self.memory.take(rows, axis))

    def apart(self) -> "Sequences":
        """With each row a sequence of its own."""
        return Sequences(self.inputs, np.ones_like(self.first), self.memory)

    def before(self, after: np.ndarray) -> np.ndarray:
        """The memory before each row, given that after each."""
        return np.where(self.first[:, None], self.memory, np.roll(after, 1, axis=0))

    def depths(self) -> np.ndarray:
        """Each row's place in its sequence."""
        starts = np.flatnonzero(self.first)
        return np.arange(len(self)) - starts.repeat(np.diff(starts, append=len(self)))


Inputs = np.ndarray | Sequences
