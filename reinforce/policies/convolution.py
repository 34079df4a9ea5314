"""Kernels of a convolutional network. A picture is one row of floats, with its channels last.

They may read and write one vector past the end of an array, so the memory behind each must have room for that.
"""

from typing import NamedTuple

import numpy as np

from reinforce.compiled.jit import inlined, kernel
from reinforce.compiled.simd import LANES, broadcast, load, multiply_add, store, view
from reinforce.policies.activations import activate, multiply_by_derivative


class Layer(NamedTuple):
    """A dense layer counts as a kernel of 1 on a picture of one pixel."""

    height: int  # this and the next two are those of what it reads
    width: int
    channels: int
    kernel: int
    stride: int
    places: int  # at which the kernel is applied
    inputs: int  # of its matrix, which has a row for each (y, x, channel) of the kernel
    outputs: int
    activation: int
    weights_at: int  # in a run's row of weights
    biases_at: int

    def parameters(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matrix = weights[self.weights_at : self.biases_at].reshape(self.inputs, self.outputs)
        return matrix, weights[self.biases_at : self.biases_at + self.outputs]


LAYER = np.dtype([(name, np.int64) for name in Layer._fields])  # as kernels take them


@kernel
def convert(observations: np.ndarray, order: np.ndarray, scale: float, pictures: np.ndarray) -> None:
    """`order` holds the place in a flat observation of each number of its picture."""
    factor = np.float32(scale)
    for i in range(len(observations)):
        for j in range(len(order)):
            pictures[i, j] = observations[i, order[j]] * factor


@kernel
def unfold(layers: np.ndarray, index: int, pictures: np.ndarray, patches: np.ndarray) -> None:
    """Copies whole vectors. What one writes past a line of a patch, the next overwrites."""
    layer = layers[index]
    width, channels, size, stride = layer.width, layer.channels, layer.kernel, layer.stride
    line, at = size * channels, 0
    target = view(patches, 0, 1, len(patches))
    for i in range(len(pictures)):
        for top in range(0, layer.height - size + 1, stride):
            for left in range(0, width - size + 1, stride):
                for y in range(top, top + size):
                    for j in range(0, line, LANES):
                        store(target, 0, at + j, load(pictures, i, (y * width + left) * channels + j))
                    at += line


@kernel
def fold(layers: np.ndarray, index: int, patches: np.ndarray, pictures: np.ndarray) -> None:
    """The transpose of `unfold`: each pixel gets the sum of its copies."""
    layer = layers[index]
    width, channels, size, stride = layer.width, layer.channels, layer.kernel, layer.stride
    line, at = size * channels, 0
    pictures[:] = 0
    for i in range(len(pictures)):
        for top in range(0, layer.height - size + 1, stride):
            for left in range(0, width - size + 1, stride):
                for y in range(top, top + size):
                    target, source = pictures[i, (y * width + left) * channels :], patches[at:]
                    for j in range(line):
                        target[j] += source[j]
                    at += line


@kernel
def add_bias_and_activate(values: np.ndarray, bias: np.ndarray, kind: int, repeated: np.ndarray) -> None:
    """A vector may span several places, so it takes its biases from a row that repeats them."""
    for j in range(len(bias) + LANES):
        repeated[0, j] = bias[j] if j < len(bias) else repeated[0, j - len(bias)]
    channel, step = 0, LANES % len(bias)
    for j in range(0, values.size, LANES):
        store(values, 0, j, activate(kind, load(values, 0, j) + load(repeated, 0, channel)))
        channel += step
        if channel >= len(bias):
            channel -= len(bias)


@kernel
def through_activation(kind: int, values: np.ndarray, errors: np.ndarray) -> None:
    multiply_by_derivative(kind, view(values, 0, 1, values.size), view(errors, 0, 1, errors.size))


@inlined
def _sparse_product(
    x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, kind: int, out: np.ndarray, nonzero: np.ndarray
) -> None:
    """out = activation(x @ matrix + bias), without fetching the matrix's rows for the zeros in x."""
    for i in range(len(x)):
        count = np.uint64(0)
        for k in range(np.uint64(x.shape[1])):
            nonzero[count] = k
            count += np.uint64(x[i, k] != 0)
        for j in range(0, out.shape[1], 2 * LANES):
            next_j = j + LANES if j + LANES < out.shape[1] else j  # an odd last vector is done twice
            s0, s1 = load(bias, 0, j), load(bias, 0, next_j)
            for k in nonzero[:count]:
                s0 = multiply_add(broadcast(x, i, k), load(matrix, k, j), s0)
                s1 = multiply_add(broadcast(x, i, k), load(matrix, k, next_j), s1)
            store(out, i, j, activate(kind, s0))
            store(out, i, next_j, activate(kind, s1))


@kernel
def act(
    layers: np.ndarray,
    weights: np.ndarray,
    runs: np.ndarray,
    pictures: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
    nonzero: np.ndarray,
) -> None:
    """The outputs for one picture of each of `runs`. `scratch` has a row for patches, and two for values."""
    for i, run in enumerate(runs):
        below = view(pictures, i * pictures.shape[1], 1, pictures.shape[1])
        for index in range(len(layers)):
            layer = layers[index]
            unfold(layers, index, below, scratch[2])
            patches = view(scratch[2], 0, layer.places, layer.inputs)
            matrix = view(weights[run], layer.weights_at, layer.inputs, layer.outputs)
            bias = view(weights[run], layer.biases_at, 1, layer.outputs)
            above = view(scratch[index % 2], 0, layer.places, layer.outputs)
            _sparse_product(patches, matrix, bias, layer.activation, above, nonzero)
            below = view(above, 0, 1, above.size)
        for j in range(out.shape[1]):
            out[i, j] = below[0, j]
