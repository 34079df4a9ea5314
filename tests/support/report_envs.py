"""Small environments that can be drawn, measured and described."""

from typing import ClassVar

import gymnasium as gym
import numpy as np

MARKUP = '<b>bold</b></script><img src=x onerror="document.title=1"> & %{x}'


class Doors(gym.Env):
    """Door 1 pays. Door 2 is masked, and taking it is an error. A frame shows the step as one lit pixel."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}
    measures: ClassVar = {"error": "min"}
    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Discrete(3)
    taken: ClassVar = []  # by every instance that draws

    def __init__(self, length=4, label="", broken="", render_mode=None):
        self.length, self.broken, self.render_mode = length, broken, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 0, {"action_mask": np.array([1, 1, 0], np.int8)}

    def step(self, action):
        if action == 2:
            raise ValueError("a masked door was taken")
        if self.render_mode:
            self.taken.append(int(action))
        self.steps += 1
        return 0, float(action), self.steps == self.length, False, {"action_mask": np.array([1, 1, 0], np.int8)}

    def render(self):
        if self.broken == "render":
            raise RuntimeError("the paint ran out")
        if self.broken == "package":
            raise gym.error.DependencyNotInstalled("run `pip install paint`")
        frame = np.zeros((32, 32, 3), np.uint8)
        frame[divmod(self.steps % 1024, 32)] = 255
        return frame

    def measure(self, policy):
        return {"error": policy([0], [[1, 1, 0]])[0, 0]}

    def describe(self, policy):
        if self.broken == "describe":
            raise RuntimeError("words fail")
        rows = [[f"door {door}", chance] for door, chance in enumerate(policy([0], [[1, 1, 0]])[0])]
        return [{"title": f"Doors {MARKUP}", "columns": [MARKUP, "chance"], "rows": rows}]


class UnseenDoors(Doors):
    metadata: ClassVar = {"render_modes": []}


gym.register("Doors-v0", Doors)
gym.register("UnseenDoors-v0", UnseenDoors)


class Contrary(Doors):
    measures: ClassVar = {"error": "max"}
