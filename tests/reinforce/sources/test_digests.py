"""A digest changes with what the code does, and with nothing else."""

import dataclasses
import importlib
import sys
from importlib.metadata import version
from pathlib import Path

import gymnasium as gym
import pytest
from own_code import FILES, edit, write

from reinforce.config.settings import Settings
from reinforce.sources.digests import STALE, changed, source_digests
from reinforce.sources.naming import name_of

LEVERS = {"env.id": "levers:OwnLevers-v0"}


def digests(flat=LEVERS):
    return source_digests([Settings.of(flat)])


def test_stock_code_has_no_digest():
    assert digests({"env.wrappers": ["gymnasium.wrappers.TimeAwareObservation"]}) == {}
    assert digests({"env.id": "reinforce/Tetris-v0"}) == {}


def test_a_scripts_arguments_to_a_stock_class_count(monkeypatch):
    def with_map(rows):
        spec = dataclasses.replace(gym.spec("FrozenLake-v1"), id="OwnLake-v0", kwargs={"desc": rows})
        monkeypatch.setitem(gym.registry, spec.id, spec)
        return digests({"env.id": spec.id})

    assert changed(with_map(["SG"]), with_map(["SFG"])) == ["OwnLake-v0 (in a script or notebook)"]


def test_every_imported_file_counts_wherever_the_project_lies(own_project, monkeypatch):
    write({"unrelated.py": "", "wrap.py": "def same(env): return __import__('late') and env", "late.py": ""})
    write({"nets/small.py": "import beside\nNet = None", "nets/beside.py": ""})
    flat = LEVERS | {"env.wrappers": ["wrap.same"], "policy": "module", "policy.module": "nets/small.py:Net"}
    assert set(digests(flat)) == {*FILES, "wrap.py", "late.py", "small.py", "beside.py"}

    here = digests()
    own_project()
    write(FILES, "moved")
    sys.path.remove(str(Path.cwd()))
    monkeypatch.chdir("moved")
    assert digests() == here


def test_only_an_edit_of_the_code_counts(own_project):
    before = digests()
    edit("levers.py", '"""Two levers."""', '"""Levers."""\n# a comment\n\n')
    edit("parts/rates.py", "\n", "\nif __name__ == '__main__':\n    print(RATE)\n")
    Path("levers.py").write_bytes(Path("levers.py").read_bytes().replace(b"\n", b"\r\n"))
    assert digests() == before
    edit("parts/rates.py", "1.0", "2.0")
    assert changed(before, digests()) == ["parts/rates.py"]


def test_an_installed_provider_counts_by_its_version():
    found = digests({"env.wrappers": ["yaml.safe_load"]})
    assert found == {"package PyYAML": version("PyYAML")}


@pytest.mark.parametrize("was_digested", [False, True])
@pytest.mark.parametrize(("old", "new"), [("SIZE = 2", "SIZE = 3"), ("pay(action)", "-pay(action)")])
def test_a_module_older_than_its_file_is_stale_until_it_is_reloaded(old, new, was_digested, own_project):
    sys.path.append(str(Path.cwd()))
    module = importlib.import_module("levers")
    if was_digested:
        digests()
    edit("levers.py", old, new)
    assert digests()["levers.py"] == STALE
    with pytest.warns(UserWarning, match="Overriding"):
        importlib.reload(module)
    assert STALE not in digests().values()


CELLS = """
import gymnasium as gym
from parts.pay import pay
SCALES, UNRELATED, seen = [1, 2], 5, []
def scaled(reward):
    return SCALES[0] * reward
class Wrapper(gym.RewardWrapper):
    bonus = 0
    def reward(self, reward):
        seen.append(reward)
        return scaled(pay(reward)) + self.bonus
"""


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("5, []", "6, [1]", False),
        ("    bonus = 0", '    """Pays."""\n\n    # none\n    bonus = 0', False),
        ("[1, 2]", "[3, 2]", True),
        ("] * reward", "] + reward", True),
        ("bonus = 0", "bonus = 1", True),
    ],
)
def test_a_notebooks_class_counts_with_what_it_uses(old, new, counts, own_project):
    def run(cells):
        namespace = {"__name__": "__main__"}
        exec(cells, namespace)
        return digests({"env.wrappers": [name_of(namespace["Wrapper"])]})

    sys.path.append(str(Path.cwd()))
    before = run(CELLS)
    assert "parts/rates.py" in before and old in CELLS
    assert changed(before, run(CELLS.replace(old, new))) == ["Wrapper (in a script or notebook)"] * counts


HOLDERS = """
import dataclasses, functools, logging, random, types
import gymnasium as gym, numpy as np, pandas as pd
class Config:
    def __init__(self, value): self.value = value
Config.__module__, Config.__qualname__ = "argparse", "Namespace"  # as if a file defined it
@dataclasses.dataclass(slots=True)
class Slotted:
    value: float
def frame(middle):
    return pd.DataFrame({"price": [1.0] * 50 + [middle] + [1.0] * 50, "name": "a"}, pd.date_range("2020", periods=101))
def chain(value):
    return functools.reduce(lambda inner, _: Config(inner), range(5000), value)
def wrap(env, held): ...
"""


def digests_with(held):
    namespace = {"__name__": "__main__"}
    exec(f"{HOLDERS}\nwrapper = functools.partial(wrap, held={held})", namespace)
    return digests({"env.wrappers": [name_of(namespace["wrapper"])]})


@pytest.mark.parametrize(
    "held",
    ["frame({})", "Config({})", "Slotted({})", "Config(lambda: {})", "chain({})", "np.random.default_rng({})"],
)
def test_an_object_counts_by_all_that_it_holds(held):
    assert digests_with(held.format(1)) == digests_with(held.format(1)) != digests_with(held.format(2))


def test_a_generator_without_a_seed_is_no_change():
    held = "Config([np.random.default_rng(), np.random.RandomState(), random.Random(), logging.getLogger()])"
    assert digests_with(held) == digests_with(held)


TUNABLE = """
REWARD, played = 1.0, 0
SIZE = 2
PRICES = {"a": 1}
visits = {"a": 0}
steps = 0
class Rules:
    bonus = 0
    def pay(self):
        global steps
        steps += 1
        visits["a"] += 1
def wrap(env): ...
"""


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("tunable.REWARD = {}", "REWARD"),
        ("tunable.SIZE = {}", "SIZE"),
        ("tunable.PRICES['a'] = {}", "PRICES"),
        ("tunable.Rules.bonus = {}", "Rules.bonus"),
        ("tunable.Rules.pay = lambda self: {}", "Rules.pay"),
        ("tunable.Rules().pay()", None),
    ],
)
def test_what_a_script_sets_in_a_module_counts(statement, name, own_project):
    def after(statement):
        exec(statement, {"__name__": "__main__", "tunable": sys.modules["tunable"]})
        return digests({"env.wrappers": ["tunable.wrap"]})

    write({"tunable.py": TUNABLE})
    assert list(digests({"env.wrappers": ["tunable.wrap"]})) == ["tunable.py"]
    expected = [f"tunable.{name} (set by a script or notebook)"] if name else []
    assert changed(after(statement.format(5)), after(statement.format(6))) == expected


@pytest.mark.parametrize(
    "folder", ["os.path.join(os.path.dirname(__file__), '..', 'lib')", "str(LIBRARY)", "'lib'", "f'{ROOT}/lib'"]
)
def test_relative_names_and_added_folders_are_followed(folder, own_project):
    source = f"""
import importlib, os, pathlib, sys
ROOT = pathlib.Path(__file__).parents[1]
LIBRARY = ROOT / "lib"
def wrap(env):
    importlib.import_module(".near", __package__)
    importlib.import_module(".rates", package="parts")
    sys.path.insert(0, {folder})
    import late
"""
    write({"pack/__init__.py": "", "pack/wraps.py": source, "pack/near.py": "", "lib/late.py": ""})
    assert {"pack/near.py", "parts/rates.py", "late.py"} <= set(digests({"env.wrappers": ["pack.wraps.wrap"]}))
