"""Mistakes in the user's code that would otherwise give a wrong result in silence."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
import torch
from running import train

from reinforce.envs.dynamics import CompiledEnv, _advance, specialised
from reinforce.errors import InputError, ReinforceError


class Sloppy(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (3,)), gym.spaces.Discrete(2)

    def __init__(self, mistake):
        self.mistake = mistake

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.ones(3, np.float32), {}

    def step(self, action):
        self.steps += 1
        info = {"action_mask": np.array([1, 0])} if self.mistake == "mask" and self.steps < 3 else {}
        return 0.5 if self.mistake == "scalar" else np.ones(3, np.float32), 1.0, self.steps == 3, False, info


class Turns(NamedTuple):
    """Forbids one action in turn, and writes only that entry of the mask. It pays for the last action."""

    length: int

    def new_state(self):
        return np.zeros(1, np.int64)

    def reset(self, state, stream):
        state[0] = 0

    def observe(self, state, observation, mask):
        observation[state[0] % 3], mask[state[0] % 2] = 1, 0
        return 0

    def step(self, state, action, terms, stream):
        state[0] += 1
        return 1.0 * (action[0] == 2), state[0] == self.length


class Recurrent(torch.nn.LSTM):
    def forward(self, rows):
        return super().forward(rows)[0]


def lazy(inputs, outputs):
    return torch.nn.LazyLinear(outputs)


gym.register("Sloppy-v0", Sloppy)
gym.register("SelfNormalising-v0", lambda: gym.wrappers.NormalizeObservation(Sloppy(None)))
gym.register("Turns-v0", lambda: CompiledEnv(Turns(6), Sloppy.observation_space, gym.spaces.Discrete(3), masked=True))


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("env=Sloppy-v0 env.kwargs.mistake=mask", "none from `reset`"),
        ("env=Sloppy-v0 env.kwargs.mistake=scalar", "returned 1 numbers"),
        ("env=SelfNormalising-v0", "normalize_observations=true"),
        ("env=poker env.wrappers=[gymnasium.wrappers.TimeAwareObservation]", "its own spaces"),
        ("env=pendulum env.kwargs.g=abc", "cannot use env.kwargs"),
        ("env.wrappers=[builtins.id]", "no Gymnasium environment"),
        ("policy=module policy.module=test_guards.Recurrent", "each row must stand alone"),
        ("policy=module policy.module=test_guards.lazy", "lazy layers"),
    ],
)
def test_it_is_named(typed, said):
    with pytest.raises(ReinforceError, match=said):
        train(*typed.split(), "episodes=2")


def test_what_dynamics_leave_unwritten_does_not_carry_over():
    results = train("env=Turns-v0", "episodes=2")
    assert results.manifest.compiled
    assert results.verdict.random_score == pytest.approx(3, abs=0.2)  # six even choices; a stale mask leaves one


def test_a_users_dynamics_are_never_read_from_the_disk_cache():
    assert specialised(_advance, Turns(1)).stats.cache_path is None


def test_a_policy_refuses_observations_and_masks_of_another_size():
    policy = train("episodes=1").policy()
    for observations, masks in ((np.zeros(4), None), ([np.zeros(9)], None), ([np.zeros(4)], [[1]])):
        with pytest.raises(InputError, match=r"A policy takes|The mask needs 2 entries"):
            policy.distribution(observations, masks)


def test_the_registered_threshold_holds_only_for_the_registered_task():
    changed = train("env=CartPole-v1", "env.kwargs.sutton_barto_reward=true", "episodes=1")
    assert (train("env=CartPole-v1", "episodes=1").verdict.solved_above, changed.verdict.solved_above) == (
        475,
        None,
    )


def test_another_policy_drops_a_presets_starting_weights():
    assert train("experiment=corridor", "policy=mlp", "episodes=1", "seeds=1").records[0].settings["policy.bias"] == []
