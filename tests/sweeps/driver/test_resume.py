"""Interruptions and failures lose nothing, and change no answer."""

import errno
import os
import signal

import numpy as np
import pytest
from running import NO_VIEWS, SMALL_SWEEP, answer, interrupt_after, start_command, sweep, train, wait_until

import sweeps
from reinforce.errors import InputError, ReinforceError
from sweeps.cli import main
from sweeps.execution.checkpoint import load_checkpoint
from sweeps.store.folder import Store

TEXTBOOK = ("experiment=textbook", *SMALL_SWEEP)
SLOW = ("env=faulty_envs:Levers-v0", *SMALL_SWEEP, "env.kwargs.delay=0.0003")


@pytest.mark.parametrize("slices", [3, 20, 27, 35, 70, 110])
def test_a_sweep_stopped_in_any_stage_resumes_to_the_same_answer(slices, monkeypatch):
    whole = sweep(*TEXTBOOK, "sweep.prune=true")
    interrupt_after(slices, monkeypatch)
    with pytest.raises(KeyboardInterrupt, match="reinforce resume cut"):
        sweep(*TEXTBOOK, "sweep.prune=true", "name=cut")
    resumed = sweeps.resume()
    assert resumed.name == "cut" and answer(resumed) == answer(whole)
    assert not (resumed.folder / "checkpoint.npz").exists()


def test_a_training_resumes_from_its_checkpoint_with_every_episode(monkeypatch, project):
    overrides = ("episodes=30", "seeds=3", "baseline=value", "normalize_observations=true")
    whole = train(*overrides, "episodes_per_update=1")
    interrupt_after(11, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        train(*overrides, "episodes_per_update=1", "name=cut")
    saved = load_checkpoint(project / "outputs/cut/checkpoint.npz")
    assert [record.state["played.episodes"][0] for record in saved.values()] == [11, 11, 11]
    assert train(*overrides, "episodes_per_update=1", "name=cut").episodes.equals(whole.episodes)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_signal_stops_the_command_and_the_same_command_finishes_it(sent, status, capsys):
    process = start_command("sweep", *SLOW, *NO_VIEWS, "workers=1", "name=cut")
    wait_until(Store("outputs/cut").keys, process)
    process.send_signal(signal.SIGSTOP)  # holds the lock, and gets no further
    assert main(["sweep", *SLOW, *NO_VIEWS, "name=cut"]) == 2
    assert "in use by another process" in capsys.readouterr().err
    process.send_signal(sent)
    process.send_signal(signal.SIGCONT)
    _, said = process.communicate()
    assert process.returncode == status and "Traceback" not in said
    assert ("reinforce resume cut" in said) == (status == 130)
    assert answer(sweep(*SLOW, "name=cut")) == answer(sweep(*SLOW))


@pytest.mark.parametrize("slices", [60, 230, 330])
def test_the_default_search_and_its_explanation_resume_to_the_same_answer_on_other_workers(slices, monkeypatch):
    words = ("experiment=textbook", "episodes=30", "sweep.runs=40", "sweep.explain_runs=160")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(slices, patch)
        sweep(*words, "name=cut")
    assert answer(sweeps.resume("cut", workers=2)) == answer(sweep(*words))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("episodes=21", "episodes: 20 then, 21 now"),
        ("sweep.trials=6", "budget of 12 trials"),
        ("gamma=0.9", "gamma: interval"),
    ],
)
def test_any_other_change_is_refused_with_the_difference(change, said):
    before = answer(sweep(*TEXTBOOK, "name=kept"))
    with pytest.raises(InputError, match=said):
        sweep(*TEXTBOOK, change, "name=kept")
    assert answer(sweeps.load("kept")) == before


def test_without_a_name_nothing_is_overwritten():
    assert len({train("episodes=2").folder for _ in range(3)}) == 3


def test_a_full_disk_gives_a_clear_error_and_corrupts_nothing(monkeypatch):
    writes, save = iter(range(4)), np.savez

    def fill_up(file, **arrays):
        save(file, **arrays)
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_up)
        with pytest.raises(ReinforceError, match="No space left on device"):
            sweep(*TEXTBOOK, "name=cut")
    assert len(Store("outputs/cut").keys()) == 4 and not list(Store("outputs/cut").folder.rglob("*.partial"))
    assert answer(sweeps.resume("cut")) == answer(sweep(*TEXTBOOK))


def test_an_outputs_folder_that_cannot_be_written_is_named(project, capsys):
    (project / "outputs").touch()
    assert main(["train", "episodes=1", *NO_VIEWS]) == 1
    assert f"Cannot write to {project / 'outputs'}" in capsys.readouterr().err


def test_neither_a_damaged_checkpoint_nor_another_tools_folder_blocks_resuming(monkeypatch, project):
    interrupt_after(3, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        sweep(*TEXTBOOK, "name=cut")
    (project / "outputs/cut/checkpoint.npz").write_text("junk")
    (project / "outputs/site").mkdir()
    (project / "outputs/site/manifest.json").write_text('{"name": "a web app"}')
    assert answer(sweeps.resume()) == answer(sweep(*TEXTBOOK))
