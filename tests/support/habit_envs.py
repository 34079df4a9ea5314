"""Environments with the habits of hand-written ones."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete


class Plain(gym.Env):
    """One step, in which action 1 pays 1. It is not registered."""

    observation_space, action_space = Box(0, 1, (3,)), Discrete(2)
    seen = np.zeros(3, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action), True, False, {}


class CartPole(Plain):
    """It merely has the name of one of Gymnasium's."""


class Seat(Plain):
    """A single agent, which reports the chair that it was dealt."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"seat": 1}


class Item(Plain):
    def step(self, action):
        assert isinstance(action, int)
        return super().step(action.item())


class Unrelated(Plain):
    def measure(self):
        return 0.0

    def describe(self):
        return "a room"


class NoSeed(Plain):
    def reset(self):
        return self.seen, {}


class BareReset(Plain):
    def reset(self, seed=None, options=None):
        return self.seen


class FourValues(Plain):
    def step(self, action):
        return self.seen, float(action), True, {}


class NoneInfo(Plain):
    def step(self, action):
        return self.seen, float(action), True, False, None


class NoneAtEnd(Plain):
    def step(self, action):
        return None, float(action), True, False, {}


class NeedsArgument(Plain):
    def __init__(self, size):
        pass


class NoGymnasiumEnv:
    observation_space = action_space = Discrete(2)


class Year(Plain):
    """A year in half hours, which ends by itself."""

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.time += 1
        return self.seen, 1.0, self.time == 17_520, False, {}


class Pictures(Plain):
    """Large observations."""

    observation_space, seen = Box(0, 255, (100, 1000), np.uint8), np.zeros((100, 1000), np.uint8)


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


def make_doubled():
    return Doubled(Plain())


class Shelves(gym.Env):
    """Each of five can be emptied once. A legal pick pays 1 and an illegal one -10, so any masked policy scores 5."""

    action_space = Discrete(5)

    def __init__(self, style):
        self.style, flags = style, MultiBinary(5)
        self.keys = {"observation": ("observation", "action_mask"), "tianshou": ("obs", "mask")}.get(style)
        self.observation_space = Dict(dict.fromkeys(self.keys, flags)) if self.keys else flags
        if style == "method":
            self.action_masks = lambda: self.full.astype(bool)

    def view(self):
        full = self.full.copy()
        return dict.fromkeys(self.keys, full) if self.keys else full, {
            "action_mask": full
        } if self.style == "info" else {}

    def reset(self, *, seed=None, options=None):
        self.full, self.picks = np.ones(5, np.int8), 0
        return self.view()

    def step(self, action):
        reward = 1.0 if self.full[action] else -10.0
        self.full[action] = 0
        self.picks += 1
        observation, info = self.view()
        return observation, reward, self.picks == 5, False, info


OFF_SPACE = {
    "flat_int": (Box(0, 1, (1,), np.int32), [np.array([0.2]), np.array([0.4])]),
    "grid_int": (Box(0, 1, (1, 1), np.int32), [np.array([[0.2]]), np.array([[0.4]])]),
    "dict_int": (Dict(x=Box(0, 1, (1,), np.int32)), [{"x": np.array([0.2])}, {"x": np.array([0.4])}]),
    "bounds": (Box(0, 1, (1,)), [np.array([-50.0]), np.array([900.0])]),
    "scalar": (Box(0, 100, (1,)), [20, 80]),
    "row": (Box(0, 1, (2,)), [np.array([[0, 1]]), np.array([[1, 0]])]),
    "column": (Box(0, 1, (2,)), [np.array([[0], [1]]), np.array([[1], [0]])]),
    "discrete_array": (Discrete(2), [np.array([0]), np.array([1])]),
    "discrete_float": (Discrete(2), [0.0, 1.0]),
    "multi_float": (MultiDiscrete([2, 2]), [np.zeros(2), np.ones(2)]),
    "minus_one": (Discrete(3), [-1, 2]),
    "too_big": (Discrete(2), [0, 2]),
    "half": (Discrete(2), [0.5, 1]),
}


class OffSpace(gym.Env):
    """Shows a side twice, in an observation that does not quite fit its space. Naming it the second time pays 1."""

    action_space = Discrete(2)

    def __init__(self, form):
        self.observation_space, self.shown = OFF_SPACE[form]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.time = int(self.np_random.integers(2)), 0
        return self.shown[self.side], {}

    def step(self, action):
        self.time += 1
        return self.shown[self.side], float(action == self.side and self.time == 2), self.time == 2, False, {}


class Guarded(Plain):
    """Action 1 would pay, but is illegal."""

    legal = np.int8([1, 0])


class MaskProperty(Guarded):
    @property
    def action_masks(self):
        return self.now

    def reset(self, *, seed=None, options=None):
        self.now = self.legal
        return self.seen, {}


class MaskMethod(Guarded):
    def action_mask(self):
        return self.legal


class MasksInInfo(Guarded):
    def reset(self, *, seed=None, options=None):
        return self.seen, {"action_masks": self.legal}


def flattened_shelves():
    return gym.wrappers.FlattenObservation(Shelves(style="observation"))


class AdditiveMask(Plain):
    def reset(self, *, seed=None, options=None):
        return self.seen, {"action_mask": np.array([0, -np.inf])}


class LateMaskAttribute(Guarded):
    def reset(self, *, seed=None, options=None):
        self.action_masks = self.legal
        return self.seen, {}


class OwnBounds(Plain):
    def __init__(self):
        self.observation_space = Box(0, 1 + np.random.random(), (3,))


class ShortObservation(Plain):
    steps = 0

    def step(self, action):
        self.steps += 1
        return self.seen[: 1 if self.steps == 4 else 3], 0.0, self.steps % 10 == 0, False, {}
