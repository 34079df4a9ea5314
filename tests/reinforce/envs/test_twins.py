"""Each compiled twin against the Gymnasium environment that it stands for."""

import gymnasium as gym
import numpy as np
import pytest
import scipy.stats
from engine_support import collect
from running import population

from reinforce.config.settings import Settings
from reinforce.envs.actions import to_actions
from reinforce.envs.dynamics import CompiledEnv
from reinforce.envs.inspection import inspect
from reinforce.envs.twins import TWINS

LAKES = [
    ("FrozenLake-v1", {}),
    ("FrozenLake8x8-v1", {}),
    ("FrozenLake-v1", {"is_slippery": False, "map_name": "8x8"}),
    ("FrozenLake-v1", {"desc": ["SFH", "FSG"], "success_rate": 0.7, "reward_schedule": [5, -2, -0.1]}),
]
PHYSICAL = [
    ("CartPole-v0", {}),
    ("CartPole-v1", {}),
    ("Acrobot-v1", {}),
    ("Pendulum-v1", {}),
    ("Pendulum-v1", {"g": 3}),
    ("reinforce/CartPoleNoVel-v0", {}),
    ("reinforce/PendulumNoVel-v0", {"g": 3}),
]

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")


def pair(env_id, kwargs):
    real = gym.make(env_id, **kwargs).unwrapped
    dynamics = inspect(Settings.of({"env.id": env_id, "env.kwargs": kwargs}).env).dynamics
    twin = CompiledEnv(dynamics, real.observation_space, real.action_space)
    real.reset(seed=0), twin.reset(seed=0), real.action_space.seed(0)
    return real, twin


def test_every_twin_is_tested():
    assert {type(gym.make(env_id).unwrapped).__name__ for env_id, _ in LAKES + PHYSICAL} == set(TWINS)


@pytest.mark.parametrize(("env_id", "kwargs"), PHYSICAL)
def test_physics_match_step_for_step(env_id, kwargs):
    real, twin = pair(env_id, kwargs)
    random, endings, name = np.random.default_rng(0), 0, env_id.removeprefix("reinforce/")
    for step in range(1500):
        if step % 10 == 0:  # far from the start, so that speed limits, wrapped angles and every ending are met
            reach = {"Car": [2.4, 3, 0.2, 3], "Acr": [np.pi, np.pi, 12, 28], "Pen": [10, 8]}[name[:3]]
            real.state = random.uniform(-1, 1, len(reach)) * reach
        twin.state[:] = real.state
        action = real.action_space.sample()
        expected, got = real.step(action), twin.step(action)
        np.testing.assert_allclose(got[0], expected[0], atol=1e-5)
        assert got[1:3] == (pytest.approx(expected[1], abs=1e-6), expected[2])
        if expected[2]:
            endings += 1
            real.reset()
    assert endings > 10 or name.startswith("Pendulum")


@pytest.mark.parametrize(("name", "shown"), [("CartPole", [0, 2]), ("Pendulum", [0, 1])])
def test_hiding_velocities_changes_nothing_else(name, shown):
    full, hidden = gym.make(f"{name}-v1"), gym.make(f"reinforce/{name}NoVel-v0")
    assert hidden.spec.max_episode_steps == full.spec.max_episode_steps
    assert np.array_equal(hidden.reset(seed=1)[0], full.reset(seed=1)[0][shown])
    action = full.action_space.sample()
    (seen, *rest), (expected, *expected_rest) = hidden.step(action), full.step(action)
    assert np.array_equal(seen, expected[shown]) and rest == expected_rest and seen in hidden.observation_space


@pytest.mark.parametrize(("env_id", "kwargs"), LAKES)
def test_lakes_have_gymnasiums_outcomes_at_its_rates(env_id, kwargs):
    real, twin = pair(env_id, kwargs)
    for square, action in np.ndindex(len(real.P), 4):
        draws, chances = 600 if square == 1 else 4, {}
        for chance, *outcome in real.P[square][action]:
            chances[tuple(outcome)] = chances.get(tuple(outcome), 0) + chance
        counts = dict.fromkeys(chances, 0)
        for _ in range(draws):
            twin.state[0] = square
            counts[twin.step(action)[:3]] += 1
        for outcome, chance in chances.items():
            assert abs(counts[outcome] - draws * chance) < 4 * (draws * chance * (1 - chance) + 0.1) ** 0.5


@pytest.mark.parametrize(("env_id", "kwargs"), [*PHYSICAL[1:4], LAKES[0], LAKES[3]])
def test_resets_have_gymnasiums_distribution(env_id, kwargs):
    real, twin = (np.array([np.ravel(env.reset()[0]) for _ in range(1500)], float) for env in pair(env_id, kwargs))
    assert (scipy.stats.ks_2samp(real, twin, method="asymp").pvalue > 1e-4).all()


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1"])
def test_a_compiled_episode_replays_in_gymnasium(env_id):
    trainer, state = population({"env.id": env_id, "env.max_steps": 25, "episodes_per_update": 6}, [0])
    played, real = collect(trainer, state, 6), gym.make(env_id, max_episode_steps=25)
    factor = trainer.policy.factors
    commands = (factor["center"] + factor["scale"] * played.actions).clip(factor["low"], factor["high"])
    actions = to_actions(real.action_space, commands)
    assert trainer.compiled
    for episode, (first, end) in enumerate(zip(played.episode_steps, played.episode_steps[1:], strict=False)):
        real.reset()
        seen = played.observations[first].astype(float)
        real.unwrapped.state = seen if len(seen) == 4 else np.array([np.arctan2(seen[1], seen[0]), seen[2]])
        seen, rewards, terminated, truncated, _ = zip(*map(real.step, actions[first:end]), strict=True)
        following = [*played.observations[first + 1 : end], played.final_observations[episode]]
        np.testing.assert_allclose(following, seen, atol=1e-3)
        np.testing.assert_allclose(played.rewards[first:end], rewards, atol=1e-3)
        assert np.flatnonzero(np.logical_or(terminated, truncated)).tolist() == [end - first - 1]
        assert played.terminated[episode] == terminated[-1]


@pytest.mark.parametrize(
    "change",
    [
        {"env.compiled": False},
        {"env.kwargs": {"sutton_barto_reward": True}},
        {"env.wrappers": ["gymnasium.wrappers.TimeAwareObservation"]},
    ],
)
def test_anything_that_a_twin_does_not_know_goes_to_gymnasium(change):
    assert population({}, [0])[0].compiled
    assert not population(change, [0])[0].compiled
