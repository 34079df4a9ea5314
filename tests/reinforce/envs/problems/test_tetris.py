import itertools

import gymnasium as gym
import numpy as np
import pytest
from running import population, train

from reinforce.compiled.jit import kernel
from reinforce.envs.problems.tetris import BCTS, FEATURES, LEFT, PIECE, PIECES, RIGHT, TetrisEnv, placements
from reinforce.envs.problems.tetris_board import to_board, to_cells
from reinforce.errors import InputError


@kernel
def observe(dynamics, state, observation, mask):
    dynamics.observe(state, observation, mask)


def grid(*rows, height=10):
    """Rows as they look, the top one first."""
    cells = np.array([[mark == "#" for mark in row] for row in reversed(rows)], bool).reshape(-1, 10)
    return np.pad(cells, ((0, height - len(rows)), (0, 0)))


def position(cells, piece):
    """The environment in this position, with its observation and mask."""
    env = TetrisEnv(height=len(cells))
    env.reset(seed=0)
    env.state[[LEFT, RIGHT]], env.state[PIECE] = to_board(cells), list(PIECES).index(piece)
    observation, mask = np.zeros(env.observation_space.shape, np.float32), np.zeros(34, np.int8)
    observe(env.dynamics, env.state, observation.ravel(), mask)
    return env, observation, mask


def action_of(piece, rows, column):
    listed = placements(PIECES[piece])
    return next(index for index, (shape, at) in enumerate(listed) if len(shape) == rows and at == column)


def tops(cells):
    return [max((row + 1 for row in np.flatnonzero(column)), default=0) for column in cells.T]


def run_length(cells):
    return len(list(itertools.takewhile(bool, cells)))


def place_slowly(cells, shape, column):
    """The board and the features after a placement, cell by cell from their definitions; None if it does not fit."""
    height, (rows, columns) = len(cells), shape.shape
    tall, row = np.pad(cells, ((0, 4), (0, 0))), height
    while row and not (tall[row - 1 : row - 1 + rows, column : column + columns] & shape).any():
        row -= 1
    if row + rows > height:
        return None
    piece = np.zeros_like(cells)
    piece[row : row + rows, column : column + columns] = shape
    full = (cells | piece).all(axis=1)
    after = np.pad((cells | piece)[~full], ((0, full.sum()), (0, 0)))
    walled = np.pad(after, ((0, 0), (1, 1)), constant_values=True)
    empty = np.argwhere(~after).tolist()
    holes = [(y, x) for y, x in empty if after[y:, x].any()]
    heights = np.array(tops(after))
    fitting = {
        name
        for name, listed in EVERY_PLACEMENT.items()
        for other, at in listed
        if np.ptp(heights[at : at + other.shape[1]] - other.argmax(axis=0)) == 0
    }
    return after, [
        row + (rows - 1) / 2,
        full.sum() * piece[full].sum(),
        np.diff(walled, axis=1).sum(),
        np.diff(after, axis=0, prepend=True, append=False).sum(),
        len(holes),
        sum(run_length(~after[y::-1, x]) for y, x in empty if walled[y, x] and walled[y, x + 2]),
        sum(run_length(after[y + 1 :, x]) for y, x in holes),
        len({y for y, _ in holes}),
        len({step for step in np.diff(heights) if abs(step) < 3}),
        len(fitting),
    ]


EVERY_PLACEMENT = {name: placements(drawing) for name, drawing in PIECES.items()}


def test_each_piece_has_its_known_number_of_placements():
    counts = {name: len(listed) for name, listed in EVERY_PLACEMENT.items()}
    assert counts == {"I": 17, "O": 9, "T": 34, "S": 17, "Z": 17, "L": 34, "J": 34}


def test_features_of_a_position_worked_on_paper():
    board = grid(
        "##........",
        "##.#######",
        "#.######.#",
    )
    env, observation, _ = position(board, "I")
    action = action_of("I", rows=4, column=2)
    assert dict(zip(FEATURES, observation[action], strict=True)) == {
        "landing height": 1 + 3 / 2,
        "eroded cells": 1,
        "row transitions": 4 + 2 + 4 + 4 + 6 * 2,
        "column transitions": 9 + 3,
        "holes": 1,
        "cumulative wells": 1 + 1,  # the hole, and the gap in the floor
        "hole depth": 1,
        "rows with holes": 1,
        "pattern diversity": 4,  # the heights are 2 2 4 1 1 1 1 1 0 1, so 0, 2, -1 and 1
        "pieces that fit": 7,
    }
    assert env.step(action)[1:3] == (1, False)
    assert (to_cells(env.state, 10) == grid("..#.......", "..#.......", "###.......", "#.######.#")).all()


@pytest.mark.parametrize("height", [6, 10, 11])
def test_bitboard_agrees_with_the_definitions_cell_by_cell(height):
    random, lines = np.random.default_rng(height), set()
    for _ in range(40):
        cells = random.random((height, 10)) < random.choice([0.7, 1.0], (height, 1))
        cells &= np.arange(height)[:, None] < random.integers(height + 1) + random.integers(-1, 3, 10)
        cells[:, random.integers(10)] = False
        piece = random.choice([*PIECES, "I"])
        env, observation, mask = position(cells, piece)
        start = env.state.copy()
        expected = [place_slowly(cells, *placement) for placement in EVERY_PLACEMENT[piece]]
        assert np.flatnonzero(mask).tolist() == [action for action, fits in enumerate(expected) if fits]
        assert not observation[mask == 0].any()
        for action in np.flatnonzero(mask):
            after, features = expected[action]
            assert observation[action].tolist() == features
            env.state[:] = start
            _, reward, terminated, _, info = env.step(action)
            assert (to_cells(env.state, height) == after).all()
            assert 10 * reward == cells.sum() + 4 - after.sum()
            assert terminated == (not info["action_mask"].any())
            lines.add(reward)
    assert {0, 1, 2} <= lines


def test_a_piece_above_the_top_ends_the_game_and_clears_nothing():
    env, _, mask = position(grid("#########.", "#########.", "#########.", ".#########", height=4), "I")
    action = action_of("I", rows=4, column=9)
    assert not mask[action]
    assert env.step(action)[1:3] == (0, True)


def test_pieces_are_drawn_uniformly():
    env, drawn = TetrisEnv(), []
    for seed in range(1400):
        env.reset(seed=seed)
        env.step(0)
        drawn.append(env.state[PIECE])
    assert np.abs(np.bincount(drawn, minlength=7) - 200).max() < 50


def test_published_weights_clear_lines_as_fast_as_pieces_bring_them():
    env = gym.make("reinforce.envs.registry:reinforce/Tetris-v0", features=8)
    observation, info = env.reset(seed=0)
    lines = 0
    for _ in range(500):
        action = np.where(info["action_mask"], observation @ list(BCTS.values()), -np.inf).argmax()
        observation, reward, terminated, _, info = env.step(action)
        lines += reward
        assert not terminated
    assert 194 <= lines <= 200


def test_the_picture_keeps_a_piece_its_colour_as_rows_fall():
    env, _, _ = position(grid("#########."), "I")
    empty = env.render()[244, 244]
    env.step(action_of("I", rows=4, column=9))
    picture = env.render()
    column = [tuple(picture[244 - 24 * row, 244]) for row in range(4)]
    assert column == [(64, 200, 224)] * 3 + [tuple(empty)]


@pytest.mark.parametrize("argument", ["height=20", "height=tall", "features=3"])
def test_boards_that_it_cannot_hold_are_refused(argument):
    with pytest.raises(InputError, match="must be a whole number"):
        train("env=tetris", f"env.kwargs.{argument}")


def test_every_seed_learns_from_zero_weights():
    results = train(
        "experiment=tetris", "env.kwargs.height=7", "steps=200000", "seeds=3", "sweep.evaluation_episodes=20"
    )
    assert results.runs["score"].min() > 50  # random play clears fewer than one line
    saved = results.policy()
    (table,) = saved.tables()
    assert [row[1] for row in table["rows"]] == pytest.approx(saved.arrays["policy.network.0.weight"].ravel(), abs=0.01)


def test_a_policy_that_is_no_linear_scorer_gets_no_table_of_weights():
    trainer, state = population({"env.id": "reinforce/Tetris-v0", "policy": "mlp", "policy.init": "uniform"}, [0])
    assert trainer.task.compiled_env.describe(trainer.policy.as_function(state)) == []
