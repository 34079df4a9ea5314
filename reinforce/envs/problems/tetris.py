"""Tetris as the research literature plays it: choose a rotation and a column, and the piece drops straight down.

The observation has a row of FEATURES for each placement of the current piece, for `policy=scorer`. The reward is the
lines cleared. A placement that rests above the top is masked, and the game ends when a piece has no other.
"""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from reinforce.compiled.jit import inlined
from reinforce.compiled.streams import random_bits
from reinforce.config.schema import whole
from reinforce.envs.dynamics import CompiledEnv
from reinforce.envs.problems.tetris_board import (
    BITS,
    TALLEST,
    WIDTH,
    Board,
    board_features,
    count,
    eroded_cells,
    full_rows,
    skyline,
    surface_features,
    to_board,
    to_cells,
    without,
)
from reinforce.envs.problems.tetris_picture import picture
from reinforce.envs.task import PolicyFunction

# The weights of Thiery and Scherrer's BCTS player, which has the first eight features.
BCTS = {
    "landing height": -12.63,
    "eroded cells": 6.60,
    "row transitions": -9.22,
    "column transitions": -19.77,
    "holes": -13.08,
    "cumulative wells": -10.49,
    "hole depth": -1.61,
    "rows with holes": -24.04,
}
FEATURES = (*BCTS, "pattern diversity", "pieces that fit")
PIECES = {"I": "####", "O": "##/##", "T": ".#./###", "S": ".##/##.", "Z": "##./.##", "L": "..#/###", "J": "#../###"}

# The state: the board's halves, the piece to place, the lines so far, and three boards that spell each cell's piece in
# binary, for the picture.
LEFT, RIGHT, PIECE, LINES, _COLOURS = range(5)


def placements(drawing: str) -> list[tuple[np.ndarray, int]]:
    """A piece's actions in order: each distinct rotation, as [rows from the bottom, columns], in each column."""
    cells = np.array([[mark == "#" for mark in row] for row in reversed(drawing.split("/"))])
    rotations = {str(turned): turned for turned in (np.rot90(cells, turns) for turns in range(4))}
    return [(shape, column) for shape in rotations.values() for column in range(WIDTH - shape.shape[1] + 1)]


_PLACEMENTS = [placements(drawing) for drawing in PIECES.values()]
ACTIONS = max(map(len, _PLACEMENTS))
_HEIGHT, _COLUMN, _UNDERSIDE = range(2, 5)  # a placement's row of _TABLE, after the halves of its piece on the floor


def _table() -> np.ndarray:
    # With these values a placement that the piece lacks fits nowhere, and a column that it lacks rests on nothing.
    table = np.tile([0, 0, BITS, 0, BITS, BITS, BITS, BITS], (len(PIECES), ACTIONS, 1))
    for piece, listed in enumerate(_PLACEMENTS):
        for action, (shape, column) in enumerate(listed):
            row = (*to_board(np.pad(shape, ((0, 0), (column, 0)))), len(shape), column, *shape.argmax(axis=0))
            table[piece, action, : len(row)] = row
    return table


_TABLE = _table()


@inlined
def _drop(placement: np.ndarray, heights: int, height: int) -> tuple[bool, int, Board]:
    """Whether the piece fits, the row in which it lands, and its cells there."""
    row = 0
    for i in range(4):
        column = placement[_COLUMN] + i
        column_height = (heights >> (4 * column)) & 0b1111
        row = max(row, column_height - placement[_UNDERSIDE + i])
    fits = row + placement[_HEIGHT] <= height
    return fits, row, (placement[LEFT] << row, placement[RIGHT] << row)


class Tetris(NamedTuple):
    height: int
    features: int

    def new_state(self) -> np.ndarray:
        return np.zeros(_COLOURS + 6, np.int64)

    def reset(self, state: np.ndarray, stream: np.ndarray) -> None:
        for i in range(len(state)):
            state[i] = 0
        state[PIECE] = random_bits(stream) % len(_TABLE)

    def observe(self, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> int:
        heights = skyline((state[LEFT], state[RIGHT]))
        for action in range(ACTIONS):
            placement, at = _TABLE[state[PIECE], action], action * self.features
            mask[action], row, piece = _drop(placement, heights, self.height)
            if mask[action]:
                board = state[LEFT] | piece[0], state[RIGHT] | piece[1]
                cleared = full_rows(board)
                board = without(board, cleared)
                observation[at] = row + (placement[_HEIGHT] - 1) / 2
                observation[at + 1] = eroded_cells(piece, cleared)
                counts = board_features(board, self.height) + surface_features(board)
                for i in range(self.features - 2):
                    observation[at + 2 + i] = counts[i]
        return 0

    def step(self, state: np.ndarray, action: np.ndarray, terms: np.ndarray, stream: np.ndarray) -> tuple[float, bool]:
        heights = skyline((state[LEFT], state[RIGHT]))
        fits, _, piece = _drop(_TABLE[state[PIECE], int(action[0])], heights, self.height)
        if not fits:
            return 0.0, True
        board = state[LEFT] | piece[0], state[RIGHT] | piece[1]
        cleared = full_rows(board)
        state[LEFT], state[RIGHT] = without(board, cleared)
        for digit in range(3):
            at = _COLOURS + 2 * digit
            if (state[PIECE] >> digit) & 1:
                state[at] |= piece[0]
                state[at + 1] |= piece[1]
            state[at], state[at + 1] = without((state[at], state[at + 1]), cleared)
        state[LINES] += count(cleared)
        state[PIECE] = random_bits(stream) % len(_TABLE)
        heights = skyline((state[LEFT], state[RIGHT]))
        for placement in _TABLE[state[PIECE]]:
            if _drop(placement, heights, self.height)[0]:
                return float(count(cleared)), False
        return float(count(cleared)), True


class TetrisEnv(CompiledEnv):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, height: int = 10, features: int = len(FEATURES), render_mode: str | None = None) -> None:
        self.height = whole(4, TALLEST).check("height", height)
        self.features = FEATURES[: whole(len(BCTS), len(FEATURES)).check("features", features)]
        super().__init__(
            Tetris(self.height, len(self.features)),
            gym.spaces.Box(0, WIDTH * self.height**2, (ACTIONS, len(self.features))),
            gym.spaces.Discrete(ACTIONS),
            masked=True,
            render_mode=render_mode,
        )

    def render(self) -> Any:
        full, *digits = (to_cells(self.state[at:], self.height) for at in (LEFT, *range(_COLOURS, _COLOURS + 6, 2)))
        pieces = full + digits[0] + 2 * digits[1] + 4 * digits[2]
        coming = _PLACEMENTS[self.state[PIECE]][0][0] * (self.state[PIECE] + 1)
        return picture(pieces, coming, int(self.state[LINES]))

    def describe(self, policy: PolicyFunction) -> list[dict[str, Any]]:
        """The weights of a linear scorer: how far one unit of a feature moves a placement's log-odds."""
        ones = np.eye(len(self.features))
        probes = np.pad(np.vstack([ones, 2 * ones]), ((0, ACTIONS - 2 * len(ones)), (0, 0)))
        with np.errstate(all="ignore"):
            log_odds = np.log(policy([probes])[0])
            learned, doubled = (log_odds[: 2 * len(ones)] - log_odds[-1]).reshape(2, -1)
        if not np.allclose(doubled, 2 * learned, atol=1e-3):  # any other policy has no such weights
            return []
        published = np.array([BCTS.get(name, 0.0) for name in self.features])
        both = np.stack([learned, published * np.linalg.norm(learned) / np.linalg.norm(published)], axis=1)
        return [
            {
                "title": "The weight of each feature",
                "columns": ["Feature", "Learned", "BCTS, scaled to the same length"],
                "rows": [[name, *weights] for name, weights in zip(self.features, both.round(2).tolist(), strict=True)],
            }
        ]
