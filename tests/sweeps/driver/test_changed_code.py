"""Nothing is pooled across a change of the user's code, unless the user says that it is harmless."""

import json

import gymnasium as gym
import pytest
from own_code import ENV, edit, write
from running import SMALL_SWEEP, interrupt_after, sweep, train

import sweeps
from reinforce.errors import InputError, ReinforceError
from sweeps.execution.progress import Progress
from sweeps.report import write_comparison
from sweeps.store.folder import Store

TRAINING = (ENV, "episodes=20", "name=a")


def test_an_interrupted_training_continues_only_if_the_change_is_harmless(own_project, monkeypatch):
    with monkeypatch.context() as patch:
        interrupt_after(2, patch)
        with pytest.raises(KeyboardInterrupt):
            train(*TRAINING, "episodes_per_update=1")
    edit("parts/rates.py", "1.0", "2.0")
    own_project()
    with pytest.raises(InputError, match=r"changed: parts/rates.py\..*code_changed=harmless"):
        sweeps.resume("a")
    results = sweeps.resume("a", code_changed="harmless")
    assert results.manifest.code_changes[0].files == ["parts/rates.py"]
    assert "parts/rates.py" in dict(results.verdict.lines)["Changed code"]

    edit("parts/rates.py", "2.0", "3.0")
    own_project()
    with pytest.raises(InputError, match=r"parts/rates\.py"):  # the word held for one change
        sweeps.resume("a")


def test_finished_results_are_not_passed_off_as_current(own_project, caplog):
    small = (ENV, *SMALL_SWEEP, "sweep.trials=2", "name=a")
    before = sweep(*small).verdict
    edit("parts/rates.py", "1.0", "2.0")
    own_project()
    for more in ((), ("sweep.trials=3",)):
        with pytest.raises(InputError, match=r"parts/rates\.py"):
            sweep(*small, *more)
    assert sweeps.load("a").verdict == before
    assert sweeps.load("a").evaluate(2)["changed_code"] == ["parts/rates.py"]
    assert "parts/rates.py changed since a was trained" in caplog.text

    other = train(ENV, "episodes=20")
    assert "different versions of parts/rates.py" in str(write_comparison([Store.find("a"), other.store])["lines"])
    after = sweep(*small, "code_changed=harmless").verdict
    assert after.best == before.best and after.lines[-1][0] == "Changed code"


@pytest.mark.parametrize("is_format_1", [False, True])
def test_other_shapes_are_always_refused(is_format_1, own_project):
    manifest = train(*TRAINING).folder / "manifest.json"
    if is_format_1:
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 1, "code": None, "shapes": None}))
    edit("levers.py", "SIZE = 2", "SIZE = 1")
    own_project()
    with pytest.raises(InputError, match="0.weight was" if is_format_1 else "observation space has changed"):
        sweeps.resume("a", code_changed="harmless")
    with pytest.raises(InputError, match="observation space has changed"):
        sweeps.load("a").evaluate(1)


def test_a_folder_without_digests_says_so_and_is_not_rewritten(own_project, caplog):
    manifest = train(*TRAINING).folder / "manifest.json"
    old = json.dumps(json.loads(manifest.read_text()) | {"format": 1, "code": None, "shapes": None})
    manifest.write_text(old)
    sweeps.resume("a")
    assert "a change to levers.py" in caplog.text and manifest.read_text() == old


def test_a_file_that_was_edited_but_not_reloaded_trains_nothing(own_project):
    train(*TRAINING)
    edit("levers.py", "pay(action)", "-pay(action)")
    with pytest.raises(InputError, match=r"levers.py changed after this Python process imported it"):
        train(ENV, "episodes=2")


def test_a_scripts_class_keeps_its_results_until_it_is_edited(own_project):
    def run(reward, *more):
        source = f"class Paid(gym.RewardWrapper):\n    def reward(self, reward):\n        return {reward}"
        namespace = {"__name__": "__main__", "gym": gym}
        exec(source, namespace)
        wrappers = {"env.wrappers": [namespace["Paid"]]}
        return sweeps.train("episodes=2", "name=a", *more, track=False, report=False, workers=1, **wrappers)

    first = run("1")
    assert run("1  # the same").records == first.records
    with pytest.raises(InputError, match=r"changed: Paid \(in a script"):
        run("2")
    assert run("2", "code_changed=harmless").manifest.code_changes


def test_a_fix_needs_no_word_while_nothing_is_stored(own_project):
    results = train(*TRAINING)
    for path in (results.folder / "verdict.json", *results.folder.glob("trials/*")):
        path.unlink()
    write({"parts/rates.py": "RATE = 2.0"})
    own_project()
    assert sweeps.resume("a").manifest.code not in (None, results.manifest.code)


def test_an_edit_during_a_command_stops_it_only_where_workers_would_import_it(own_project, project, monkeypatch):
    (project / "late.py").write_text("PAY = 1.0")
    (project / "early.py").write_text(
        "import faulty_envs\n"
        "class Early(faulty_envs.Levers):\n"
        "    def step(self, action):\n"
        "        import late\n"
        "        return self.reset()[0], late.PAY, True, False, {}\n"
    )
    source = (project / "early.py").read_text()
    job = ("env=early:Early", "episodes=3", "seeds=3")

    def editing(name, text):
        monkeypatch.setattr(Progress, "advance", lambda *_: (project / name).write_text(text))

    editing("early.py", source.replace("late.PAY", "7.0"))
    assert train(*job).records[0].scores == [1.0] * 3
    (project / "early.py").write_text(source)
    editing("late.py", "PAY = 25.0")
    with pytest.raises(ReinforceError, match=r"late\.py was edited while"):
        train(*job)
