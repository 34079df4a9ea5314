"""Names of the user's code."""

import functools
import subprocess
import sys

import gymnasium as gym
import pytest

from reinforce.config.imports import import_named, in_process_objects
from reinforce.errors import InputError
from reinforce.sources.naming import name_of


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_file_is_imported_once_and_finds_the_files_beside_it(project):
    (project / "my games").mkdir()
    (project / "my games/maze_walls.py").write_text("SIZE = 7\n")
    (project / "my games/maze_game.py").write_text("import maze_walls\nclass Maze:\n    size = maze_walls.SIZE\n")
    maze = import_named("env", "my games/maze_game.py:Maze")
    assert maze.size == 7
    assert import_named("env", f"{project}/my games/maze_game.py").Maze is maze
    assert sys.modules[maze.__module__].Maze is maze


@pytest.mark.parametrize("stem", ["json", "my-env"])
def test_a_file_shadows_no_other_module(stem, project):
    (project / f"{stem}.py").write_text("class Mine: ...\n")
    mine = import_named("env", f"{stem}.py:Mine")
    assert import_named("env", f"./{stem}.py:Mine") is mine is import_named("env", name_of(mine))
    assert hasattr(sys.modules["json"], "dumps")


@pytest.mark.parametrize(
    ("name", "said"),
    [("absent.py:A", "no file .*absent.py"), ("there.py:B", "no attribute 'B'"), ("absent:A", "installed")],
)
def test_a_name_that_leads_nowhere_says_why(name, said, project):
    (project / "there.py").write_text("A = 1\n")
    with pytest.raises(InputError, match=said):
        import_named("env", name)


def test_an_importable_class_goes_by_its_import_path():
    assert name_of(gym.wrappers.TimeLimit) == "gymnasium.wrappers.common:TimeLimit"


def test_other_objects_are_found_in_this_process_only():
    class Local: ...

    objects = [Local, lambda: 1, functools.partial(int, 1), functools.partial(int, 1)]
    names = [name_of(each) for each in objects]
    assert [import_named("env", name) for name in names] == objects
    assert name_of(Local) == names[0]
    del in_process_objects[names[0].partition(":")[2]]
    with pytest.raises(InputError, match=r"another Python process.* Pass it to the API again"):
        import_named("env", names[0])


def test_a_script_that_runs_again_gives_the_same_name_to_the_same_definition(project):
    def name(size):
        script = "import functools, reinforce.sources.naming as i\ndef make(size): ...\n"
        script += f"print(i.name_of(functools.partial(make, size={size})))"
        return subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout

    assert name(3) == name(3) != name(4)
