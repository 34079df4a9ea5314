"""Matrix products for the kernels of networks. Each number is summed in the order of k, however the work is cut up.

A product keeps a block of its sums in registers, so that one load serves many multiply-adds.

A `sparse` product skips each k at which all the rows of a block are 0. ReLU leaves half of a row at 0, and much the
same half in an episode's next steps. Its left matrix must be padded.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from reinforce.compiled.jit import inlined, subroutine
from reinforce.compiled.simd import (
    BLOCK,
    LANES,
    SQUARE,
    Vector,
    broadcast,
    indexes,
    load,
    multiply_add,
    nonzero_lanes,
    repeated,
    store,
    total,
    transpose_square,
)
from reinforce.policies.activations import activate, times_derivative

# A block's vectors and rows. Four rows by two vectors need fewer loads than eight by one, and share more zeros.
_BREADTH = 2 if BLOCK > 2 else 1
_HEIGHT = BLOCK // _BREADTH

# The shapes of blocks, as offsets from their first row or column.
_ROWS = tuple(range(_HEIGHT))
_COLUMNS = tuple(range(0, BLOCK * LANES, LANES))
_BLOCK_ROWS, _BLOCK_COLUMNS = tuple(sorted(_ROWS * _BREADTH)), _COLUMNS[:_BREADTH]  # a row for each of its vectors
_SQUARE_ROWS = tuple(range(SQUARE))

Indexes = int | tuple[int, ...]


@inlined
def dot(a: np.ndarray, a_row: int, b: np.ndarray, b_row: int) -> np.float32:
    partial = load(a, a_row, 0) * load(b, b_row, 0)
    for j in range(LANES, a.shape[1], LANES):
        partial = multiply_add(load(a, a_row, j), load(b, b_row, j), partial)
    return total(partial)


@inlined
def apply_layer(
    x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, activation: int, sparse: bool, out: np.ndarray
) -> None:
    """out = activation(x @ matrix + bias)"""
    _by_blocks(_layer_block, out, x, matrix, bias, activation, sparse)


@inlined
def apply_layer_to_row(
    x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, activation: int, sparse: bool, out: np.ndarray
) -> None:
    """The same for the one row of a step that is being played."""
    if sparse:
        _apply_layer_to_sparse_row(x, matrix, bias, activation, out)
    else:
        _along_row(_layer_block, out, 0, x, matrix, bias, activation, False)


@subroutine
def _apply_layer_to_sparse_row(
    x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, activation: int, out: np.ndarray
) -> None:
    if out.shape[1] % (BLOCK * LANES):
        _along_row(_layer_block, out, 0, x, matrix, bias, activation, True)
    else:
        for first in range(0, out.shape[1], BLOCK * LANES):
            _layer_block(out, 0, indexes(first, _COLUMNS), x, matrix, bias, activation, True)


@inlined
def _layer_block(
    out: np.ndarray,
    rows: Indexes,
    columns: Indexes,
    x: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
    activation: int,
    sparse: bool,
) -> None:
    sums = _add_product(repeated(load(bias, 0, columns), rows, columns), x, rows, matrix, columns, sparse)
    store(out, rows, columns, activate(activation, sums))


@inlined
def carry_back(
    errors: np.ndarray, matrix: np.ndarray, values: np.ndarray, activation: int, sparse: bool, out: np.ndarray
) -> None:
    """out = errors @ matrix, times the derivative of the activation that gave `values`."""
    _by_blocks(_error_block, out, errors, matrix, values, activation, sparse)


@inlined
def _error_block(
    out: np.ndarray,
    rows: Indexes,
    columns: Indexes,
    errors: np.ndarray,
    matrix: np.ndarray,
    values: np.ndarray,
    activation: int,
    sparse: bool,
) -> None:
    sums = _add_product(repeated(0.0, rows, columns), errors, rows, matrix, columns, sparse)
    store(out, rows, columns, times_derivative(activation, load(values, rows, columns), sums))


@subroutine
def add_outer_products(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out += a.T @ b, without the padding of `a`."""
    _by_blocks(_outer_block, out, a, b)


@inlined
def _outer_block(out: np.ndarray, rows: Indexes, columns: Indexes, a: np.ndarray, b: np.ndarray) -> None:
    store(out, rows, columns, _add_product(load(out, rows, columns), a.T, rows, b, columns, False))


@inlined
def _by_blocks(write_block: Callable[..., None], out: np.ndarray, *operands: Any) -> None:
    """Covers `out` with the largest blocks that fit."""
    end = len(out) - len(out) % _HEIGHT
    if end:
        _by_full_height(write_block, out[:end], *operands)
    for row in range(end, len(out)):
        _along_row(write_block, out, row, *operands)


@subroutine
def _by_full_height(write_block: Callable[..., None], out: np.ndarray, *operands: Any) -> None:
    end = out.shape[1] - out.shape[1] % (_BREADTH * LANES)
    for column in range(0, end, _BREADTH * LANES):
        for first in range(0, len(out), _HEIGHT):
            write_block(out, indexes(first, _BLOCK_ROWS), indexes(column, _BLOCK_COLUMNS), *operands)
    if end < out.shape[1]:  # an odd last vector
        for first in range(0, len(out), _HEIGHT):
            write_block(out, indexes(first, _ROWS), end, *operands)


@inlined
def _along_row(write_block: Callable[..., None], out: np.ndarray, row: int, *operands: Any) -> None:
    """Two vectors at a time, which the CPU can overlap. An odd last vector is done twice."""
    for first in range(0, out.shape[1], 2 * LANES):
        write_block(out, row, (first, min(first + LANES, out.shape[1] - LANES)), *operands)


@inlined
def _add_product(sums: Vector, a: np.ndarray, rows: Indexes, b: np.ndarray, columns: Indexes, sparse: bool) -> Vector:
    """sums + a[rows] @ b, in the vectors that start at these columns."""
    if not sparse:
        for k in range(len(b)):
            sums = multiply_add(broadcast(a, rows, k), load(b, k, columns), sums)
        return sums
    for first in range(0, len(b), LANES):
        inside = (1 << min(len(b) - first, LANES)) - 1  # a diverged run has NaN in its padding
        lanes = nonzero_lanes(load(a, rows, first)) & inside
        while lanes:
            k = first + trailing_zeros(lanes)
            sums = multiply_add(broadcast(a, rows, k), load(b, k, columns), sums)
            lanes &= lanes - 1  # clears the lowest bit
    return sums


@inlined
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """out[:, : len(matrix)] = matrix.T, for a matrix whose rows are padded."""
    whole = len(matrix) - len(matrix) % SQUARE
    for j in range(0, matrix.shape[1], SQUARE):
        for i in range(0, whole, SQUARE):
            transpose_square(matrix, indexes(i, _SQUARE_ROWS), j, out, indexes(j, _SQUARE_ROWS), i)
    for i in range(whole, len(matrix)):
        for j in range(matrix.shape[1]):
            out[j, i] = matrix[i, j]
