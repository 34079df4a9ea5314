"""Small environments, each made to expose one kind of fault. Name one as `env_id(Class)`."""

from typing import ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from reinforce.envs.dynamics import CompiledEnv

UNIT = spaces.Box(-1, 1, (2,))

SPACES = {
    "discrete_start": spaces.Discrete(3, start=-5),
    "discrete_int8": spaces.Discrete(4, start=2, dtype=np.int8),
    "one_choice": spaces.Discrete(1),
    "multi_discrete": spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[1, -1], [0, 7]], dtype=np.int16),
    "multi_binary": spaces.MultiBinary((2, 2)),
    "scalar_box": spaces.Box(0.1, 0.3, ()),
    "matrix_box": spaces.Box(-0.7, 3.3, (2, 3), np.float64),
    "half_box": spaces.Box(-0.1, 0.3, (2,), np.float16),
    "open_box": spaces.Box(np.float32([-np.inf, 5, -np.inf, 2]), np.float32([np.inf, np.inf, -3, 2])),
    "largest_box": spaces.Box(-np.finfo(np.float32).max, np.finfo(np.float32).max, (1,)),
    "small_integers": spaces.Box(-2, 2, (2,), np.int32),
    "bytes": spaces.Box(0, 255, (2, 2), np.uint8),
    "flags": spaces.Box(0, 1, (3,), np.bool_),
    "nested": spaces.Dict(
        [
            ("z", spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(-2, 5, (2,))])),
            ("a", spaces.Dict(bits=spaces.MultiBinary(2), dials=spaces.MultiDiscrete([2, 5]))),
        ]
    ),
}


def env_id(kind):
    return f"probe_envs:{kind.__name__}-v0"


def registered(kind):
    gym.register(f"{kind.__name__}-v0", f"probe_envs:{kind.__name__}")
    return kind


@registered
class Steady(gym.Env):
    """Pays 1 a step for `length` steps; for ever with a length of 0."""

    observation_space, action_space = UNIT, spaces.Discrete(2)

    def __init__(self, length=3):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), self.info()

    def step(self, action):
        assert self.action_space.contains(action), f"{action!r} is not in {self.action_space}"
        self.time += 1
        reward = self.reward(action)
        return self.observe(), reward, self.time == self.length, False, self.info()

    def observe(self):
        return self.np_random.uniform(-1, 1, self.observation_space.shape).astype(np.float32)

    def reward(self, action):
        return 1.0

    def info(self):
        return {}


@registered
class AnySpace(Steady):
    def __init__(self, observations="nested", actions="nested"):
        super().__init__(length=4)
        self.observation_space, self.action_space = SPACES[observations], SPACES[actions]
        self._seen = SPACES["open_box" if observations == "largest_box" else observations]

    def observe(self):
        self._seen.seed(int(self.np_random.integers(2**31)))
        return np.resize(self._seen.sample(), 1) if self._seen is not self.observation_space else self._seen.sample()

    def reward(self, action):
        return float(np.sin(spaces.flatten(self.action_space, action).astype(float).cumsum()).sum())


@registered
class Masked(Steady):
    """Each action has features, so that a scorer fits. With `dials` the actions are a MultiDiscrete."""

    observation_space = spaces.Box(-1, 1, (5, 3))

    def __init__(self, dials=False):
        super().__init__(length=6)
        self.sizes = (2, 3) if dials else (5,)
        self.action_space = spaces.MultiDiscrete(self.sizes) if dials else spaces.Discrete(5, start=10)

    def info(self):
        self.masks = tuple(self.np_random.permutation(np.arange(size) % 2).astype(np.int8) for size in self.sizes)
        return {"action_mask": self.masks if len(self.sizes) > 1 else self.masks[0]}

    def reward(self, action):
        choices = np.ravel(action - self.action_space.start)
        assert all(mask[choice] for mask, choice in zip(self.masks, choices, strict=True)), "a masked action"
        return float(choices.sum())


@registered
class Bandit(Steady):
    """One step, whose second action pays more."""

    def __init__(self):
        super().__init__(length=1)

    def reward(self, action):
        return 1.0 + action


@registered
class Aliasing(Steady):
    """With `reuse`, it hands out the same arrays every time, and spoils the action that it was given."""

    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, reuse=False):
        super().__init__(length=4)
        self.reuse, self.seen, self.paid = reuse, np.zeros(2, np.float32), np.zeros(1)

    def observe(self):
        self.seen[:] = super().observe()
        return self.seen if self.reuse else self.seen.copy()

    def reward(self, action):
        self.paid[:] = action @ self.seen
        if self.reuse:
            action[:] = np.nan
        return self.paid if self.reuse else float(self.paid[0])


@registered
class RewardForms(Steady):
    FORMS: ClassVar = {
        "float": float,
        "int": int,
        "bool": np.bool_,
        "float32": np.float32,
        "scalar_array": np.array,
        "array": lambda value: np.array([[value]]),
        "list": lambda value: [value],
        "pair": lambda value: np.array([value, value]),
        "none": lambda value: None,
    }

    def __init__(self, form="float"):
        super().__init__()
        self.form = self.FORMS[form]

    def reward(self, action):
        return self.form(action)


@registered
class Faulty(Steady):
    """Goes wrong at step `at` of about one episode in eight, but never in the one that inspects it."""

    def __init__(self, fault="raises", at=2):
        super().__init__()
        self.fault, self.at = fault, at

    def reset(self, *, seed=None, options=None):
        self.doomed = seed % 8 == 1
        return super().reset(seed=seed)

    def now(self, fault):
        return self.doomed and self.fault == fault and self.time == self.at

    def observe(self):
        if self.now("raises"):
            raise OSError("the simulator broke")
        if self.now("long"):
            return np.zeros(3, np.float32)
        return super().observe() * (np.nan if self.now("observation") else 1)

    def reward(self, action):
        return np.nan if self.now("reward") else 1.0

    def info(self):
        masks = self.fault == "mask" or self.now("late_mask")
        return {"action_mask": np.array([0, not self.now("mask")], np.int8)} if masks else {}


@registered
class Counted(Steady):
    made = unclosed = 0

    def __init__(self):
        super().__init__()
        Counted.made += 1
        Counted.unclosed += 1

    def close(self):
        Counted.unclosed -= 1


@registered
class Worded(Steady):
    observation_space = spaces.Dict(note=spaces.Text(5))


@registered
class Tiny(gym.Env):
    """Two states, and episodes of one to three steps. Everything in it can be listed."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)
    HORIZON = 3
    REWARDS = ((1.0, -0.5), (2.0, 3.0))  # [state][action]
    NEXT = (({0: 0.3, 1: 0.7}, {1: 0.6, None: 0.4}), ({0: 1.0}, {None: 1.0}))  # None ends the episode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.time = 0
        return 0, {}

    def step(self, action):
        reward, chances = self.REWARDS[self.state][action], self.NEXT[self.state][action]
        self.state = list(chances)[self.np_random.choice(len(chances), p=list(chances.values()))]
        self.time += 1
        return self.state or 0, reward, self.state is None, self.time == self.HORIZON, {}


class FaultyRules(NamedTuple):
    """Goes wrong at the second step: in the observation (0), the reward (1) or the mask (2)."""

    fault: int

    def new_state(self):
        return np.zeros(1)

    def reset(self, state, stream):
        state[0] = 0

    def observe(self, state, observation, mask):
        observation[0] = np.inf if state[0] == 1 and self.fault == 0 else 0.0
        mask[0] = mask[1] = not (state[0] == 1 and self.fault == 2)
        return 0

    def step(self, state, action, terms, stream):
        state[0] += 1
        return np.nan if state[0] == 2 and self.fault == 1 else 1.0, state[0] == 3


@registered
class CompiledFaulty(CompiledEnv):
    def __init__(self, fault=0):
        super().__init__(FaultyRules(fault), spaces.Box(-1, 1, (1,)), spaces.Discrete(2), masked=True)


@registered
class Overflowing(Steady):
    """Its reward overflows for a runaway action, as a simulator's would."""

    action_space = spaces.Box(-np.inf, np.inf, (1,))

    def reward(self, action):
        return -((action[0] - 3) ** 2)
