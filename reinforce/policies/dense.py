"""Kernels of a fully connected network, for any depth and widths.

A run's weights are one row of a [runs, parameters] array, and a table of LAYER records says what lies where.
Widths are padded to whole vectors with zeros, which get zero gradients and so stay zero.
A layer is an [inputs + 1, padded outputs] matrix whose last row is the bias. A last layer with few outputs would be
mostly padding, so it is stored `narrow`: an [outputs, padded inputs] matrix, and then a vector of biases.
"""

import numpy as np

from reinforce.compiled.jit import inlined, kernel, subroutine
from reinforce.compiled.simd import LANES, broadcast, load, multiply_add, splat, store, total, view
from reinforce.policies.activations import IDENTITY, activate, multiply_by_derivative

TILE = 32  # rows that pass through all layers together, few enough to stay in the first-level cache

LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            "inputs",
            "outputs",
            "stride",  # of the rows that it reads
            "width",  # of the rows that it writes
            "narrow",
            "activation",
            "rows",  # of its matrix
            "columns",
            "weights_at",  # in a run's row of weights
            "biases_at",
            "values_at",  # this and the two below are places in the scratch array
            "errors_at",
            "transposed_at",
        )
    ]
)


@inlined
def _accumulate(a: np.ndarray, b: np.ndarray, out: np.ndarray, start: np.ndarray, start_step: int, kind: int) -> None:
    """out[i] = activation(start[i * start_step] + a[i] @ b), four rows at a time to reuse each load of b."""
    rows, inner = out.shape[0], b.shape[0]
    for j in range(0, out.shape[1], LANES):
        for i in range(0, rows - 3, 4):
            s0, s1 = load(start, i * start_step, j), load(start, (i + 1) * start_step, j)
            s2, s3 = load(start, (i + 2) * start_step, j), load(start, (i + 3) * start_step, j)
            for k in range(inner):
                row = load(b, k, j)
                s0 = multiply_add(broadcast(a, i, k), row, s0)
                s1 = multiply_add(broadcast(a, i + 1, k), row, s1)
                s2 = multiply_add(broadcast(a, i + 2, k), row, s2)
                s3 = multiply_add(broadcast(a, i + 3, k), row, s3)
            store(out, i, j, activate(kind, s0))
            store(out, i + 1, j, activate(kind, s1))
            store(out, i + 2, j, activate(kind, s2))
            store(out, i + 3, j, activate(kind, s3))
    for i in range(rows - rows % 4, rows):  # a leftover row takes two vectors at a time, which the CPU can overlap
        for j in range(0, out.shape[1], 2 * LANES):
            next_j = min(j + LANES, out.shape[1] - LANES)  # an odd last vector is done twice
            s0, s1 = load(start, i * start_step, j), load(start, i * start_step, next_j)
            for k in range(inner):
                s0 = multiply_add(broadcast(a, i, k), load(b, k, j), s0)
                s1 = multiply_add(broadcast(a, i, k), load(b, k, next_j), s1)
            store(out, i, j, activate(kind, s0))
            store(out, i, next_j, activate(kind, s1))


@inlined
def dot(a: np.ndarray, a_row: int, b: np.ndarray, b_row: int) -> np.float32:
    partial = load(a, a_row, 0) * load(b, b_row, 0)
    for j in range(LANES, a.shape[1], LANES):
        partial = multiply_add(load(a, a_row, j), load(b, b_row, j), partial)
    return total(partial)


@inlined
def _forward_tile(layers: np.ndarray, weights: np.ndarray, x: np.ndarray, scratch: np.ndarray) -> None:
    """Passes up to TILE rows through these layers of one run. Each layer's values stay in `scratch`."""
    rows = x.shape[0]
    for index in range(len(layers)):
        layer = layers[index]
        matrix = view(weights, layer.weights_at, layer.rows, layer.columns)
        bias = view(weights, layer.biases_at, 1, layer.width)
        values = view(scratch, layer.values_at, rows, layer.width)
        if layer.narrow:
            for i in range(rows):
                for j in range(layer.outputs):
                    values[i, j] = dot(x, i, matrix, j) + bias[0, j]
        else:
            _accumulate(x, matrix, values, bias, 0, layer.activation)
        x = values


@inlined
def forward_rows(layers: np.ndarray, weights: np.ndarray, x: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
    """One run's outputs for up to TILE rows."""
    _forward_tile(layers, weights, x, scratch)
    head = layers[len(layers) - 1]
    values = view(scratch, head.values_at, len(x), head.width)
    for i in range(len(x)):
        for j in range(out.shape[1]):
            out[i, j] = values[i, j]


@kernel
def forward(
    layers: np.ndarray, weights: np.ndarray, x: np.ndarray, offsets: np.ndarray, out: np.ndarray, scratch: np.ndarray
) -> None:
    """Rows offsets[r] to offsets[r + 1] of x pass through run r's network."""
    for run in range(len(weights)):
        for first in range(offsets[run], offsets[run + 1], TILE):
            end = min(first + TILE, offsets[run + 1])
            forward_rows(layers, weights[run], x[first:end], out[first:end], scratch)


@subroutine
def _add_product(a_transposed: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    _accumulate(a_transposed.T, b, out, out, 1, IDENTITY)


@inlined
def _backward_tile(
    layers: np.ndarray, weights: np.ndarray, x: np.ndarray, gradient: np.ndarray, scratch: np.ndarray
) -> None:
    """Carries the errors of the last layer down to the first, adding to one run's gradient on the way."""
    rows = x.shape[0]
    zeros = view(scratch, 0, 1, LANES)
    for index in range(len(layers) - 1, -1, -1):
        layer, below = layers[index], layers[max(index - 1, 0)]
        errors = view(scratch, layer.errors_at, rows, layer.width)
        inputs = view(scratch, below.values_at, rows, below.width) if index else x
        matrix_gradient = view(gradient, layer.weights_at, layer.rows, layer.columns)
        bias_gradient = view(gradient, layer.biases_at, 1, layer.width)
        if layer.narrow:
            _add_product(errors, inputs, matrix_gradient)
        else:
            _add_product(inputs, errors, matrix_gradient)
        for j in range(0, layer.width, LANES):
            column_sums = splat(0.0)
            for i in range(rows):
                column_sums = column_sums + load(errors, i, j)
            store(bias_gradient, 0, j, load(bias_gradient, 0, j) + column_sums)
        if index:
            source, at = (weights, layer.weights_at) if layer.narrow else (scratch, layer.transposed_at)
            errors_below = view(scratch, below.errors_at, rows, below.width)
            _accumulate(errors, view(source, at, layer.outputs, layer.stride), errors_below, zeros, 0, IDENTITY)
            multiply_by_derivative(below.activation, inputs, errors_below)


@inlined
def _transpose_layers(layers: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
    for index in range(1, len(layers)):
        layer = layers[index]
        if not layer.narrow:
            matrix = view(weights, layer.weights_at, layer.rows, layer.columns)
            transposed = view(scratch, layer.transposed_at, layer.outputs, layer.stride)
            for first in range(0, layer.inputs, 16):  # one cache line of each row that is written
                for j in range(layer.outputs):
                    for i in range(first, min(first + 16, layer.inputs)):
                        transposed[j, np.uint64(i)] = matrix[np.uint64(i), j]


@kernel
def backward(
    layers: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    offsets: np.ndarray,
    output_gradient: np.ndarray,
    gradient: np.ndarray,
    input_gradient: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Writes each run's gradient and, unless `input_gradient` is empty, that of x.

    Hidden values are computed again tile by tile: that costs less than fetching them from memory.
    """
    head, entry = layers[len(layers) - 1], layers[0]
    for run in range(len(weights)):
        if offsets[run] == offsets[run + 1]:
            continue
        for j in range(0, gradient.shape[1], LANES):
            store(gradient, run, j, splat(0.0))
        _transpose_layers(layers, weights[run], scratch)
        for first in range(offsets[run], offsets[run + 1], TILE):
            rows = min(TILE, offsets[run + 1] - first)
            tile = view(x, first * x.shape[1], rows, x.shape[1])
            _forward_tile(layers[: len(layers) - 1], weights[run], tile, scratch)
            errors = view(scratch, head.errors_at, rows, head.width)
            for i in range(rows):
                for j in range(head.outputs):
                    errors[i, j] = output_gradient[first + i, j]
            _backward_tile(layers, weights[run], tile, gradient[run], scratch)
            if len(input_gradient):
                errors = view(scratch, entry.errors_at, rows, entry.width)
                matrix = view(weights[run], entry.weights_at, entry.rows, entry.columns)
                for i in range(rows):
                    for j in range(entry.inputs):
                        input_gradient[first + i, j] = dot(errors, i, matrix, j)
