"""A gated recurrent unit (Cho et al., 2014) under an MLP, in the form of torch's nn.GRUCell:

    r = σ(W_r x + U_r h)    z = σ(W_z x + U_z h)    n = tanh(W_n x + r U_n h)    h' = n + z (h - n)

W and U have biases. Each is a one-layer `Mlp` whose outputs are the three gates, each padded to whole vectors.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reinforce.arrays import aligned_empty, aligned_zeros
from reinforce.compiled.jit import inlined, kernel
from reinforce.compiled.simd import LANES, Vector, load, padded, splat, store, view
from reinforce.compiled.streams import Purpose, generator
from reinforce.policies.activations import TANH, activate
from reinforce.policies.dense import forward_row
from reinforce.policies.memory import Inputs, Sequences
from reinforce.policies.network import Mlp, Network, orthogonal
from reinforce.policies.products import dot

_HEAD = "head."
_NAMES = (("gru.weight_ih", "gru.bias_ih"), ("gru.weight_hh", "gru.bias_hh"))


class _Trace(NamedTuple):
    """What the forward pass leaves for the backward pass, with a padded row for each step."""

    from_inputs: np.ndarray  # W x; then the gates r, z and n; and after the backward pass the errors of W x
    from_memory: np.ndarray  # U h, and after the backward pass its errors
    before: np.ndarray  # h
    after: np.ndarray  # h'


class Gru(Network):
    """`sizes` are those of the inputs, the memory, the head's hidden layers and the outputs."""

    def __init__(
        self, sizes: Sequence[int], activation: str, init: str, *, reserved: int = 0, head_gain: float = 1.0
    ) -> None:
        inputs, self.memory_size = sizes[:2]
        self._init, self._width = init, padded(self.memory_size)
        self._entry = Mlp((inputs, 3 * self._width), reserved=reserved)
        self._recurrence = Mlp((self.memory_size, 3 * self._width), reserved=self._entry.size)
        self._head = Mlp(sizes[1:], activation, init, reserved=self._recurrence.size, head_gain=head_gain)
        self.size = self._head.size
        self._gate_rows = (self._width * np.arange(3)[:, None] + np.arange(self.memory_size)).ravel()  # the real ones

    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray:
        weights = self._head.init(seeds, purpose)
        units, bound = self.memory_size, self.memory_size**-0.5
        for row, seed in zip(weights, seeds, strict=True):
            random = generator(seed, purpose, 1)
            for matrix, bias in self._matrices(row):
                if self._init == "uniform":  # as nn.GRUCell
                    matrix[self._gate_rows] = random.uniform(-bound, bound, (3 * units, matrix.shape[1]))
                    bias[self._gate_rows] = random.uniform(-bound, bound, 3 * units)
                else:
                    gain = max(units / matrix.shape[1], 1) ** 0.5  # so that even a few inputs move every gate
                    gates = [orthogonal(random, units, matrix.shape[1]) for _ in range(3)]
                    matrix[self._gate_rows] = gain * np.concatenate(gates)
        return weights

    def forward(self, weights: np.ndarray, inputs: Inputs, offsets: np.ndarray) -> np.ndarray:
        outputs, _ = self.unroll(weights, Sequences.of(inputs, self.memory_size), offsets)
        return outputs

    def unroll(self, weights: np.ndarray, sequences: Sequences, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        after = self._trace(weights, sequences, offsets).after
        # An Mlp reads as many columns as it has inputs, so the padding may stay.
        return self._head.forward(weights, after, offsets), after[:, : self.memory_size]

    def backward(
        self, weights: np.ndarray, inputs: Inputs, offsets: np.ndarray, output_gradient: np.ndarray
    ) -> np.ndarray:
        sequences = Sequences.of(inputs, self.memory_size)
        trace = self._trace(weights, sequences, offsets)
        errors = aligned_zeros(*trace.after.shape)
        gradient = self._head.backward(weights, trace.after, offsets, output_gradient, errors)
        _through_time(self._recurrence.layers, weights, sequences.first, offsets, trace, errors)
        by_inputs = self._entry.backward(weights, sequences.inputs, offsets, trace.from_inputs)
        by_memory = self._recurrence.backward(weights, trace.before, offsets, trace.from_memory)
        middle, end = self._entry.size, self._recurrence.size
        gradient[:, :middle], gradient[:, middle:end] = by_inputs[:, :middle], by_memory[:, middle:end]
        return gradient

    def unpack(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        named: dict[str, np.ndarray] = {}
        for names, arrays in zip(_NAMES, self._matrices(weights), strict=True):
            named |= {name: array[self._gate_rows] for name, array in zip(names, arrays, strict=True)}
        return named | {_HEAD + name: array for name, array in self._head.unpack(weights).items()}

    def pack(self, named: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        for names, arrays in zip(_NAMES, self._matrices(weights), strict=True):
            for name, array in zip(names, arrays, strict=True):
                array[self._gate_rows] = named[name]
        self._head.pack({name.removeprefix(_HEAD): array for name, array in named.items()}, weights)

    def _matrices(self, weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return self._entry.matrices(weights) + self._recurrence.matrices(weights)

    def _trace(self, weights: np.ndarray, sequences: Sequences, offsets: np.ndarray) -> _Trace:
        from_inputs = self._entry.forward(weights, sequences.inputs, offsets)
        rows, width = len(sequences), self._width
        trace = _Trace(from_inputs, np.empty_like(from_inputs), aligned_empty(rows, width), aligned_empty(rows, width))
        recurrence = self._recurrence
        _recur(recurrence.layers, weights, sequences.first, sequences.memory, offsets, trace, recurrence.scratch)
        return trace


@inlined
def _sigmoid(x: Vector) -> Vector:
    return 0.5 + 0.5 * activate(TANH, 0.5 * x)


@kernel
def _recur(
    layers: np.ndarray,
    weights: np.ndarray,
    first: np.ndarray,
    memory: np.ndarray,
    offsets: np.ndarray,
    trace: _Trace,
    scratch: np.ndarray,
) -> None:
    gates, from_memory, before, after = trace
    width = before.shape[1]
    for run in range(len(weights)):
        for t in range(offsets[run], offsets[run + 1]):
            for j in range(0, width, LANES):
                store(before, t, j, splat(0.0) if first[t] else load(after, t - 1, j))
            if first[t]:
                for j in range(memory.shape[1]):
                    before[t, j] = memory[t, j]
            h, gated = view(before, t * width, 1, width), view(from_memory, 3 * t * width, 1, 3 * width)
            forward_row(layers, weights[run], h, gated, scratch)
            for j in range(0, width, LANES):
                at_z, at_n = j + width, j + 2 * width
                r = _sigmoid(load(gates, t, j) + load(from_memory, t, j))
                z = _sigmoid(load(gates, t, at_z) + load(from_memory, t, at_z))
                n = activate(TANH, load(gates, t, at_n) + r * load(from_memory, t, at_n))
                store(gates, t, j, r)
                store(gates, t, at_z, z)
                store(gates, t, at_n, n)
                store(after, t, j, n + z * (load(before, t, j) - n))


@kernel
def _through_time(
    layers: np.ndarray, weights: np.ndarray, first: np.ndarray, offsets: np.ndarray, trace: _Trace, errors: np.ndarray
) -> None:
    """Carries the `errors` of each h' back through its sequence, and leaves those of W x and U h in the trace."""
    gates, from_memory, before, _ = trace
    width, layer = before.shape[1], layers[0]
    for run in range(len(weights)):
        matrix = view(weights[run], layer.weights_at, layer.rows, layer.columns)
        for t in range(offsets[run + 1] - 1, offsets[run] - 1, -1):
            for j in range(0, width, LANES):
                at_z, at_n = j + width, j + 2 * width
                error, r, z, n = load(errors, t, j), load(gates, t, j), load(gates, t, at_z), load(gates, t, at_n)
                n_error = error * (1.0 - z) * (1.0 - n * n)
                z_error = error * (load(before, t, j) - n) * z * (1.0 - z)
                r_error = n_error * load(from_memory, t, at_n) * r * (1.0 - r)
                store(gates, t, j, r_error)
                store(gates, t, at_z, z_error)
                store(gates, t, at_n, n_error)
                store(from_memory, t, j, r_error)
                store(from_memory, t, at_z, z_error)
                store(from_memory, t, at_n, n_error * r)
                if not first[t]:
                    store(errors, t - 1, j, load(errors, t - 1, j) + error * z)
            if not first[t]:
                for j in range(layer.inputs):
                    errors[t - 1, j] += dot(from_memory, t, matrix, j)
