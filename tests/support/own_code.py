"""A user's project, written into the test's folder. Its modules are forgotten again, as a new process would."""

import importlib
import sys
from pathlib import Path

import gymnasium as gym

LEVERS = '''\
"""Two levers."""
import gymnasium as gym

SIZE = 2


class Levers(gym.Env):
    metadata = {"render_modes": ["rgb_array"]}

    def __init__(self, render_mode=None):
        self.observation_space, self.action_space = gym.spaces.Discrete(SIZE), gym.spaces.Discrete(2)
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        from parts.pay import pay

        return 0, pay(action), True, False, {}

    def render(self):
        return [[[0, 0, 0]] * 8] * 8

    def describe(self, policy):
        return [{"title": "Chances", "columns": ["first"], "rows": [[policy([0])[0, 0]], [float("nan")]]}]


gym.register("OwnLevers-v0", Levers)
'''
FILES = {
    "levers.py": LEVERS,
    "parts/pay.py": "from . import rates\n\n\ndef pay(action):\n    return rates.RATE * action\n",
    "parts/rates.py": "RATE = 1.0\n",
}
ENV = "env=levers:OwnLevers-v0"


def write(files, folder="."):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    importlib.invalidate_caches()


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def forget(project):
    for name, module in list(sys.modules.items()):
        found = getattr(module, "__dict__", {})
        if str(project) in f"{found.get('__file__')} {getattr(found.get('__path__'), '_path', '')}":
            del sys.modules[name]
    gym.registry.pop("OwnLevers-v0", None)
    importlib.invalidate_caches()
