"""A Tetris board as two integers, so that one instruction looks at five columns.

Each half gives a column 12 bits, of which bit 0 lies on the floor. The spare bits on top stop carries and shifts.
"""

from typing import Any

import numpy as np
from numba import int64
from numba.extending import intrinsic

from reinforce.compiled.jit import inlined

WIDTH, TALLEST = 10, 11
BITS = 12
_COLUMN = (1 << BITS) - 1
_LAST = 4 * BITS  # where the last column of a half starts
_FLOOR = sum(1 << BITS * column for column in range(5))

Board = tuple[int, int]


def to_board(cells: np.ndarray) -> Board:
    """cells: [rows from the floor, columns]."""
    bits = sum(1 << BITS * column + row for row, column in np.argwhere(cells).tolist())
    right, left = divmod(bits, 1 << 5 * BITS)
    return left, right


def to_cells(board: np.ndarray, height: int) -> np.ndarray:
    columns = np.arange(WIDTH)
    places = BITS * (columns % 5) + np.arange(height)[:, None]  # of each cell's bit in its half
    cells: np.ndarray = (board[columns // 5] >> places) & 1
    return cells


@intrinsic
def count(context: Any, bits: Any) -> Any:
    """The bits that are set."""
    return int64(int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@inlined
def _rows_below(row: int) -> int:
    return ((1 << row) - 1) * _FLOOR


@inlined
def _lowered(half: int, rows: int) -> int:
    return (half >> rows) & _rows_below(BITS - rows)


@inlined
def _shadow(half: int) -> int:
    """The full cells and all that lie below one."""
    half |= _lowered(half, 1)
    half |= _lowered(half, 2)
    half |= _lowered(half, 4)
    return half | _lowered(half, 8)


@inlined
def _rows_touched(half: int) -> int:
    return (half | half >> BITS | half >> 2 * BITS | half >> 3 * BITS | half >> _LAST) & _COLUMN


@inlined
def _right_neighbours(board: Board, wall: int) -> Board:
    left, right = board
    return left >> BITS | (right & _COLUMN) << _LAST, right >> BITS | wall << _LAST


@inlined
def skyline(board: Board) -> int:
    """The height of each column, in four bits a column."""
    left, right = _shadow(board[0]), _shadow(board[1])
    heights = 0
    for column in range(5):
        heights |= count(left & _COLUMN << BITS * column) << 4 * column
        heights |= count(right & _COLUMN << BITS * column) << 4 * (column + 5)
    return heights


@inlined
def full_rows(board: Board) -> int:
    """One bit a row."""
    return _COLUMN & ~_rows_touched(~(board[0] & board[1]))


@inlined
def without(board: Board, rows: int) -> Board:
    """Takes these rows out, and lets the rest fall."""
    left, right = board
    while rows:
        below = (rows & -rows) - 1  # the rows under the lowest one to take out
        stays = below * _FLOOR  # those rows in every column
        left = (left & stays) | (_lowered(left, 1) & ~stays)
        right = (right & stays) | (_lowered(right, 1) & ~stays)
        rows = (rows >> 1) & ~below  # the others fall too
    return left, right


@inlined
def eroded_cells(piece: Board, rows: int) -> int:
    return count(rows) * (count(piece[0] & rows * _FLOOR) + count(piece[1] & rows * _FLOOR))


@inlined
def board_features(board: Board, height: int) -> tuple[int, int, int, int, int, int]:
    """Row transitions, column transitions, holes, cumulative wells, hole depth and rows with holes."""
    left, right = board
    inside, wall = _rows_below(height), (1 << height) - 1
    before = (left << BITS | wall) & inside, (right << BITS | left >> _LAST) & inside
    after = _right_neighbours(board, wall)
    row_transitions = count(left & _COLUMN ^ wall)
    column_transitions = holes = wells = hole_depth = holed = 0
    for side in range(2):
        full = board[side]
        row_transitions += count(full ^ after[side])
        column_transitions += count(full ^ (full << 1 | _FLOOR))
        covered = _shadow(full) & ~full
        holes += count(covered)
        hole_depth += count(full & ~(full + (covered << 1 & full)))  # the carry runs up through the cells on a hole
        holed |= covered
        sinking = before[side] & after[side] & ~full
        while sinking:
            wells += count(sinking)
            sinking = _lowered(sinking, 1) & ~full
    return row_transitions, column_transitions, holes, wells, hole_depth, count(_rows_touched(holed))


@inlined
def _occurs(tops: tuple[Board, Board, Board], shape: tuple[int, ...]) -> int:
    """1 if some neighbouring columns have the heights in `shape`, plus any constant."""
    left = right = -1
    for i in range(len(shape)):
        left, right = left & _lowered(tops[i][0], shape[i]), right & _lowered(tops[i][1], shape[i])
    return int((left | right) != 0)


@inlined
def surface_features(board: Board) -> tuple[int, int]:
    """Pattern diversity, and how many of the seven pieces could lie on the surface with no gap below."""
    top = _shadow(board[0]) + _FLOOR, _shadow(board[1]) + _FLOOR  # one bit a column, just above its highest cell
    second = _right_neighbours(top, 0)
    tops = top, second, _right_neighbours(second, 0)
    flat, up, down = _occurs(tops, (0, 0)), _occurs(tops, (0, 1)), _occurs(tops, (1, 0))
    up_two, down_two = _occurs(tops, (0, 2)), _occurs(tops, (2, 0))
    diversity = flat + up + down + up_two + down_two
    # Whether each piece fits. An upright I always does. The undersides that are not listed contain one that is.
    fits_o = flat
    fits_t = up | down | _occurs(tops, (0, 0, 0))
    fits_s = down | _occurs(tops, (0, 0, 1))
    fits_z = up | _occurs(tops, (1, 0, 0))
    fits_l = flat | down_two
    fits_j = flat | up_two
    return diversity, 1 + fits_o + fits_t + fits_s + fits_z + fits_l + fits_j
