"""Environments whose past, whose neighbours or whose process matter. Most show a side, and pay for naming it."""

import ctypes
import functools
import itertools
import os
import random
import time

import gymnasium as gym
import numba
import numpy as np

SIMULATOR = {"side": 0}
MODULE_GENERATOR = np.random.default_rng()
NESTED_GENERATORS = {"legacy": np.random.RandomState()}
DRAWN_AT_IMPORT = np.random.random()


def registered(kind):
    gym.register(f"{kind.__name__}-v0", kind)
    return kind


@registered
class Sides(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, delay=0.0):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.draw()
        return self.side, {}

    def step(self, action):
        if self.delay:
            time.sleep(self.delay)
        return 0, self.pay(action), True, False, {}

    def draw(self):
        return int(self.np_random.integers(2))

    def pay(self, action):
        return float(action == self.side)


@registered
class Curriculum(Sides):
    """The level rises every 30 episodes, and is what the right side pays."""

    played = 0

    def pay(self, action):
        self.played += 1
        return super().pay(action) * (1 + self.played // 30)


@registered
class ClassCurriculum(Sides):
    played = 0

    def pay(self, action):
        ClassCurriculum.played += 1
        return super().pay(action) * (1 + self.played // 30)


@registered
class Shared(Sides):
    """One simulator for the whole process."""

    def draw(self):
        SIMULATOR["side"] = super().draw()
        return SIMULATOR["side"]

    def pay(self, action):
        return float(action == SIMULATOR["side"])


@registered
class SharedInC(Sides):
    """The same, in a C library, where Python cannot see it."""

    def draw(self):
        side = super().draw()
        ctypes.CDLL(None).srand(side + 1)
        return side

    def pay(self, action):
        return (ctypes.CDLL(None).rand() % 97) * super().pay(action)


@registered
class LateDraw(Curriculum):
    """It first touches a global generator later than any probe would look."""

    def pay(self, action):
        return super().pay(action) + (np.random.normal() if self.played > 230 else 0)


@numba.njit
def compiled_noise():
    return np.random.random()


@registered
class Noisy(Sides):
    def __init__(self, source):
        super().__init__()
        self.source, self.own = source, (np.random.default_rng(), random.Random())

    def pay(self, action):
        if self.source == "torch":
            import torch

            return torch.rand(1).item()
        return {
            "numpy": np.random.random,
            "random": random.random,
            "numba": compiled_noise,
            "unseeded": lambda: np.random.default_rng().random() + self.own[0].random() + self.own[1].random(),
            "module": lambda: MODULE_GENERATOR.random() + DRAWN_AT_IMPORT,
            "legacy": NESTED_GENERATORS["legacy"].random,
            "space": lambda: gym.spaces.Box(0, 1).sample().item(),
        }[self.source]()


@registered
class Everything(Curriculum):
    """A curriculum, global random numbers and a shared simulator."""

    def draw(self):
        SIMULATOR["side"] = np.random.randint(2)
        return SIMULATOR["side"]

    def pay(self, action):
        return super().pay(action) + random.random() * SIMULATOR["side"]


@registered
class Drawn(gym.Env):
    """Each instance draws its own problem."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(8)

    def __init__(self):
        self.goal = np.random.randint(8)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action == self.goal), True, False, {}


@registered
class Days(Sides):
    """Each episode is the next of 20 days, and day d pays d: the mean is 9.5."""

    def __init__(self):
        super().__init__()
        self.days = (day for day in itertools.cycle(range(20)))

    def pay(self, action):
        return float(next(self.days))


@functools.lru_cache
def world():
    return {"played": 0}


world()


@registered
class CachedCurriculum(Sides):
    def pay(self, action):
        world()["played"] += 1
        return super().pay(action) * (1 + world()["played"] // 500)  # later than any probe would look


@registered
class CurriculumInAVariable(Sides):
    def pay(self, action):
        os.environ["PLAYED"] = str(played := int(os.environ.get("PLAYED", 0)) + 1)
        return super().pay(action) * (1 + played // 30)


@registered
class Level(Sides):
    """Each instance draws what it pays, whatever the action."""

    def __init__(self, from_module=False):
        super().__init__()
        self.level = MODULE_GENERATOR.random() if from_module else np.random.random()

    def pay(self, action):
        return self.level


@registered
class Maze(Sides):
    """Making it fails for the seed 0, and for some others."""

    def __init__(self):
        super().__init__()
        if random.random() > 0.8:
            raise RuntimeError("the maze has no path")
