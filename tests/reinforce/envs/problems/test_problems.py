"""What the worked problems share, and the corridor."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from running import sweep, train

from reinforce.envs.problems.corridor import BEST_RIGHT, LEFT, RIGHT, CorridorEnv, exact_value

IDS = ["ShortCorridor-v0", "KuhnPoker-v0", "Tetris-v0", "SearchBandit-v0"]


@pytest.mark.filterwarnings("ignore:.*Box action space")  # the bandit's guesses have no bounds
@pytest.mark.parametrize("name", IDS)
def test_gymnasium_accepts_it(name):
    check_env(gym.make(f"reinforce.envs.registry:reinforce/{name}").unwrapped)


def test_registering_them_imports_no_compiler():
    code = "import sys, reinforce.envs.registry; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_corridors_second_square_swaps_the_actions():
    env = CorridorEnv()
    env.reset(seed=0)
    walk = [(LEFT, 0), (RIGHT, 1), (RIGHT, 0), (RIGHT, 1), (LEFT, 2), (LEFT, 1), (LEFT, 2), (RIGHT, 3)]
    for action, square in walk:
        observation, reward, terminated, _, _ = env.step(action)
        assert (env.state[0], observation.tolist(), reward, terminated) == (square, [0], -1, square == 3)


@pytest.mark.parametrize(("right", "published"), [(0.05, -82.1), (0.5, -12), (BEST_RIGHT, -11.7), (0.95, -44.2)])
def test_the_corridors_value_solves_its_bellman_equations(right, published):
    left = 1 - right
    moves = np.array([[left, right, 0], [right, 0, left], [0, left, 0]])
    assert exact_value(right) == pytest.approx(np.linalg.solve(np.eye(3) - moves, -np.ones(3))[0])
    assert exact_value(right) == pytest.approx(published, abs=0.05)


def test_the_corridors_runs_end_at_the_best_stochastic_policy():
    runs = train("experiment=corridor").runs
    assert len(runs) == 100
    assert runs["p_right"].mean() == pytest.approx(2 - 2**0.5, abs=0.02)
    assert runs["value"].mean() == pytest.approx(-11.66, abs=0.2)


def test_the_corridors_plain_curve_is_as_measured_elsewhere():
    curves = train("experiment=corridor", "baseline=none", f"lr={2**-13}", "episodes=150", "seeds=200").episodes
    assert curves.query("episode >= 100")["return"].mean() == pytest.approx(-29.8, abs=1.5)


def test_a_sweep_follows_a_measure_in_its_own_direction():
    small = "episodes=300", "sweep.seeds=2", "sweep.finalists=0", "sweep.confirm_seeds=2"
    assert sweep("experiment=corridor", "lr=1e-6,3e-4", *small).best["params"] == {"lr": 3e-4}
    assert sweep("experiment=factored", "env.kwargs.dimensions=5", "lr=1e-6,0.1", *small).best["params"] == {"lr": 0.1}
