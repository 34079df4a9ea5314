"""Draws a game of Tetris, in few enough colours for a GIF."""

import numpy as np

_CELL, _MARGIN, _PANEL = 24, 16, 128
_BACKGROUND, _EMPTY, _GRID, _DIM, _BRIGHT = (15, 17, 26), (26, 30, 44), (20, 23, 34), (125, 133, 160), (235, 238, 248)
_PIECES = [
    (64, 200, 224),
    (244, 204, 68),
    (170, 110, 230),
    (96, 204, 112),
    (236, 92, 100),
    (244, 150, 60),
    (80, 128, 240),
]

# Five rows of three dots, each row an octal digit.
_GLYPHS = dict(
    zip(
        "0123456789",
        (0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71111, 0o75757, 0o75717),
        strict=True,
    )
)
_GLYPHS |= {"L": 0o44447, "I": 0o72227, "N": 0o65555, "E": 0o74647, "S": 0o34216, "X": 0o55255, "T": 0o72222}


def _tiles() -> np.ndarray:
    """[1 + pieces, y, x, 3]: an empty cell, and a bevelled one of each colour."""
    tiles = np.full((1 + len(_PIECES), _CELL, _CELL, 3), _GRID, np.uint8)
    tiles[0, 1:-1, 1:-1] = _EMPTY
    colours = np.array(_PIECES)[:, None, None]
    tiles[1:, 1:-1, 1:-1] = 0.65 * colours
    tiles[1:, 1:-3, 1:-3] = colours + 0.4 * (255 - colours)
    tiles[1:, 3:-3, 3:-3] = colours
    return tiles


_TILES = _tiles()


def picture(board: np.ndarray, coming: np.ndarray, lines: int) -> np.ndarray:
    """`board` and `coming` are [rows from the floor, columns], with 0 where empty and otherwise 1 + the piece."""
    rows, columns = board.shape
    panel = 2 * _MARGIN + columns * _CELL
    image = np.full((2 * _MARGIN + max(rows, 7) * _CELL, panel + _PANEL, 3), _BACKGROUND, np.uint8)
    _draw_cells(image, board, _MARGIN, _MARGIN, with_empty=True)
    _write(image, "LINES", _MARGIN, panel, 3, _DIM)
    _write(image, str(lines), _MARGIN + _CELL, panel, 5 if lines < 10**6 else 3, _BRIGHT)
    _write(image, "NEXT", _MARGIN + 4 * _CELL, panel, 3, _DIM)
    _draw_cells(image, coming, _MARGIN + 5 * _CELL, panel, with_empty=False)
    return image


def _draw_cells(image: np.ndarray, cells: np.ndarray, top: int, left: int, *, with_empty: bool) -> None:
    for (row, column), tile in np.ndenumerate(cells[::-1]):
        if tile or with_empty:
            image[top + row * _CELL :, left + column * _CELL :][:_CELL, :_CELL] = _TILES[tile]


def _write(image: np.ndarray, text: str, top: int, left: int, dot: int, colour: tuple[int, int, int]) -> None:
    for place, letter in enumerate(text):
        dots = (_GLYPHS[letter] >> np.arange(14, -1, -1) & 1).reshape(5, 3).repeat(dot, axis=0).repeat(dot, axis=1)
        image[top:, left + 4 * dot * place :][: 5 * dot, : 3 * dot][dots > 0] = colour
