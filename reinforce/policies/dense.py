"""Kernels of a fully connected network, for any depth and widths.

A run's weights are one row of a [runs, parameters] array, and a table of LAYER records says what lies where.
Widths are padded to whole vectors with zeros, which get zero gradients and so stay zero.
A layer is an [inputs + 1, padded outputs] matrix whose last row is the bias. A last layer with few outputs would be
mostly padding, so it is stored `narrow`: an [outputs, padded inputs] matrix, and then a vector of biases.
"""

from collections.abc import Callable

import numpy as np

from reinforce.compiled.jit import inlined, kernel, subroutine
from reinforce.compiled.simd import LANES, load, splat, store, view
from reinforce.policies.products import (
    add_outer_products,
    apply_layer,
    apply_layer_to_row,
    carry_back,
    dot,
    transpose,
)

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
            "sparse",  # it lies between two ReLUs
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
def _pass_forward(
    apply: Callable[..., None], layers: np.ndarray, weights: np.ndarray, x: np.ndarray, scratch: np.ndarray
) -> None:
    """Passes up to TILE rows through these layers of one run. Each layer's values stay in `scratch`."""
    rows = len(x)
    for index in range(len(layers)):
        layer = layers[index]
        matrix = view(weights, layer.weights_at, layer.rows, layer.columns)
        bias = view(weights, layer.biases_at, 1, layer.width)
        values = view(scratch, layer.values_at, rows, layer.width)
        if layer.narrow:
            for j in range(layer.outputs):
                for i in range(rows):
                    values[i, j] = dot(x, i, matrix, j) + bias[0, j]
        else:
            apply(x, matrix, bias, layer.activation, layer.sparse, values)
        x = values


@subroutine
def forward_rows(layers: np.ndarray, weights: np.ndarray, x: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
    """One run's outputs for up to TILE rows."""
    _pass_forward(apply_layer, layers, weights, x, scratch)
    _read_outputs(layers, len(x), out, scratch)


@inlined
def forward_row(layers: np.ndarray, weights: np.ndarray, x: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
    """The same for a matrix of one row, within a loop over steps."""
    _pass_forward(apply_layer_to_row, layers, weights, x, scratch)
    _read_outputs(layers, 1, out, scratch)


@inlined
def _read_outputs(layers: np.ndarray, rows: int, out: np.ndarray, scratch: np.ndarray) -> None:
    head = layers[len(layers) - 1]
    _copy_columns(view(scratch, head.values_at, rows, head.width), out, out.shape[1])


@inlined
def _copy_columns(source: np.ndarray, target: np.ndarray, columns: int) -> None:
    for j in range(columns):
        for i in range(len(source)):
            target[i, j] = source[i, j]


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
def start_backward(layers: np.ndarray, weights: np.ndarray, gradient: np.ndarray, scratch: np.ndarray) -> None:
    """Clears one run's gradient, and leaves in `scratch` the transposed matrices that `backward_rows` reads."""
    cleared = view(gradient, 0, 1, len(gradient))
    for j in range(0, len(gradient), LANES):
        store(cleared, 0, j, splat(0.0))
    for index in range(1, len(layers)):
        layer = layers[index]
        if not layer.narrow:
            matrix = view(weights, layer.weights_at, layer.rows, layer.columns)
            transpose(matrix, view(scratch, layer.transposed_at, layer.width, layer.stride))


@subroutine
def backward_rows(
    layers: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    output_gradient: np.ndarray,
    gradient: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Adds to one run's gradient, for the rows that have just passed forward."""
    rows, head = len(x), layers[len(layers) - 1]
    _copy_columns(output_gradient, view(scratch, head.errors_at, rows, head.width), head.outputs)
    for index in range(len(layers) - 1, -1, -1):
        layer, below = layers[index], layers[max(index - 1, 0)]
        errors = view(scratch, layer.errors_at, rows, layer.width)
        inputs = view(scratch, below.values_at, rows, below.width) if index else x
        matrix_gradient = view(gradient, layer.weights_at, layer.rows, layer.columns)
        bias_gradient = view(gradient, layer.biases_at, 1, layer.width)
        if layer.narrow:
            add_outer_products(errors, inputs, matrix_gradient)
        else:
            add_outer_products(inputs, errors, matrix_gradient)
        for j in range(0, layer.width, LANES):
            column_sums = splat(0.0)
            for i in range(rows):
                column_sums = column_sums + load(errors, i, j)
            store(bias_gradient, 0, j, load(bias_gradient, 0, j) + column_sums)
        if index:
            source, at = (weights, layer.weights_at) if layer.narrow else (scratch, layer.transposed_at)
            errors_below = view(scratch, below.errors_at, rows, below.width)
            transposed = view(source, at, layer.outputs, layer.stride)
            carry_back(errors, transposed, inputs, below.activation, layer.sparse, errors_below)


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
    entry = layers[0]
    for run in range(len(weights)):
        if offsets[run] == offsets[run + 1]:
            continue
        start_backward(layers, weights[run], gradient[run], scratch)
        for first in range(offsets[run], offsets[run + 1], TILE):
            rows = min(TILE, offsets[run + 1] - first)
            tile = view(x, first * x.shape[1], rows, x.shape[1])
            _pass_forward(apply_layer, layers[: len(layers) - 1], weights[run], tile, scratch)
            backward_rows(layers, weights[run], tile, output_gradient[first : first + rows], gradient[run], scratch)
            if len(input_gradient):
                errors = view(scratch, entry.errors_at, rows, entry.width)
                matrix = view(weights[run], entry.weights_at, entry.rows, entry.columns)
                for i in range(rows):
                    for j in range(entry.inputs):
                        input_gradient[first + i, j] = dot(errors, i, matrix, j)
