"""Matrix products for the kernels of networks. Each number is summed in the order of k, however the work is cut up.

A product keeps a block of its sums in registers, so that one load serves many multiply-adds.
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

# The shapes of blocks, as offsets from their first row or column.
_ROWS, _FEW_ROWS = tuple(range(BLOCK)), tuple(range(BLOCK // 2))
_COLUMNS, _FEW_COLUMNS = tuple(range(0, BLOCK * LANES, LANES)), (0, LANES)
_SQUARE_ROWS = tuple(range(SQUARE))

Indexes = tuple[int, ...]


@inlined
def dot(a: np.ndarray, a_row: int, b: np.ndarray, b_row: int) -> np.float32:
    partial = load(a, a_row, 0) * load(b, b_row, 0)
    for j in range(LANES, a.shape[1], LANES):
        partial = multiply_add(load(a, a_row, j), load(b, b_row, j), partial)
    return total(partial)


@subroutine
def apply_layer(x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, activation: int, out: np.ndarray) -> None:
    """out = activation(x @ matrix + bias)"""
    _by_blocks(_layer_block, out, x, matrix, bias, activation)


@inlined
def _layer_block(
    out: np.ndarray, rows: Indexes, column: int, x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, activation: int
) -> None:
    sums = _add_product(repeated(load(bias, 0, column), rows), x, rows, matrix, column)
    store(out, rows, column, activate(activation, sums))


@subroutine
def carry_back(errors: np.ndarray, matrix: np.ndarray, values: np.ndarray, activation: int, out: np.ndarray) -> None:
    """out = errors @ matrix, times the derivative of the activation that gave `values`."""
    _by_blocks(_error_block, out, errors, matrix, values, activation)


@inlined
def _error_block(
    out: np.ndarray,
    rows: Indexes,
    column: int,
    errors: np.ndarray,
    matrix: np.ndarray,
    values: np.ndarray,
    activation: int,
) -> None:
    sums = _add_product(repeated(0.0, rows), errors, rows, matrix, column)
    store(out, rows, column, times_derivative(activation, load(values, rows, column), sums))


@subroutine
def add_outer_products(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out += a.T @ b, without the padding of `a`."""
    _by_blocks(_outer_block, out, a, b)


@inlined
def _outer_block(out: np.ndarray, rows: Indexes, column: int, a: np.ndarray, b: np.ndarray) -> None:
    store(out, rows, column, _add_product(load(out, rows, column), a.T, rows, b, column))


@inlined
def _by_blocks(write_block: Callable[..., None], out: np.ndarray, *operands: Any) -> None:
    """A block that would reach past the last row does that row again."""
    whole = len(out) - len(out) % BLOCK
    for column in range(0, out.shape[1], LANES):
        for first in range(0, whole, BLOCK):
            write_block(out, indexes(first, _ROWS, None), column, *operands)
        for first in range(whole, len(out), len(_FEW_ROWS)):
            write_block(out, indexes(first, _FEW_ROWS, len(out) - 1), column, *operands)


@inlined
def _add_product(sums: Vector, a: np.ndarray, rows: Indexes, b: np.ndarray, column: int) -> Vector:
    """sums + a[rows] @ b[:, column : column + LANES]"""
    for k in range(len(b)):
        sums = multiply_add(broadcast(a, rows, k), load(b, k, column), sums)
    return sums


@inlined
def apply_layer_to_row(
    x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, activation: int, sparse: bool, out: np.ndarray
) -> None:
    """As `apply_layer`, for the one row of a step that is being played.

    One row uses each weight once, so reading them takes longer than the sums. If `x` is `sparse`, as ReLU leaves it,
    the weights of its zeros are not read. It must then be padded.
    """
    width = out.shape[1]
    whole = width - width % (BLOCK * LANES)
    for first in range(0, whole, BLOCK * LANES):
        _row_block(out, indexes(first, _COLUMNS, None), x, matrix, bias, activation, sparse)
    for first in range(whole, width, len(_FEW_COLUMNS) * LANES):  # an odd last vector is done twice
        _row_block(out, indexes(first, _FEW_COLUMNS, width - LANES), x, matrix, bias, activation, sparse)


@inlined
def _row_block(
    out: np.ndarray,
    columns: Indexes,
    x: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
    activation: int,
    sparse: bool,
) -> None:
    sums = load(bias, 0, columns)
    if sparse:
        for first in range(0, len(matrix), LANES):
            lanes = nonzero_lanes(load(x, 0, first))
            while lanes:
                k = first + trailing_zeros(lanes)
                sums = multiply_add(broadcast(x, 0, k), load(matrix, k, columns), sums)
                lanes &= lanes - 1  # clears the lowest bit
    else:
        for k in range(len(matrix)):
            sums = multiply_add(broadcast(x, 0, k), load(matrix, k, columns), sums)
    store(out, 0, columns, activate(activation, sums))


@inlined
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """out[:, : len(matrix)] = matrix.T, for a matrix whose rows are padded."""
    whole = len(matrix) - len(matrix) % SQUARE
    for j in range(0, matrix.shape[1], SQUARE):
        for i in range(0, whole, SQUARE):
            transpose_square(matrix, indexes(i, _SQUARE_ROWS, None), j, out, indexes(j, _SQUARE_ROWS, None), i)
    for i in range(whole, len(matrix)):
        for j in range(matrix.shape[1]):
            out[j, i] = matrix[i, j]
