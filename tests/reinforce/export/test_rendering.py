import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence
from report_envs import Doors
from running import command, train

from reinforce.errors import InputError, UserCodeError
from reinforce.export.rendering import MOST_FRAMES, record_gif, show_window
from reinforce.isolation.supervision import Supervisor, supervised_by

GIF = Path("played.gif")


@pytest.fixture
def in_this_process():
    """So that `Doors.taken` can be read."""
    with supervised_by(Supervisor(in_process=True)):
        yield


def doors(*overrides):
    Doors.taken.clear()
    return train("env=report_envs:Doors-v0", "policy=linear", "episodes=2", *overrides).policy()


def frames():
    with Image.open(GIF) as gif:
        return [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]


@pytest.mark.usefixtures("in_this_process")
def test_the_gif_shows_every_step_of_the_episode_that_evaluation_plays_first():
    saved = doors("env.kwargs.length=40")
    record_gif(saved, GIF)
    assert [frame[:, :, 0].argmax() for frame, _ in frames()] == list(range(41))
    assert frames()[0][1] == 100
    assert set(Doors.taken) == {0, 1}  # and never the masked door
    assert sum(Doors.taken) == saved.returns(1)[0]


@pytest.mark.usefixtures("in_this_process")
def test_a_greedy_gif_takes_the_likeliest_door():
    saved = doors("env.kwargs.length=40")
    record_gif(saved, GIF, greedy=True)
    assert set(Doors.taken) == {saved.distribution([0], [[1, 1, 0]]).argmax()}


@pytest.mark.usefixtures("in_this_process")
def test_the_gif_carries_the_memory():
    saved = doors("env.kwargs.length=8", "policy=gru", "policy.memory=1", "policy.hidden=[]")
    # n = -tanh(9 h - 1) and z = 0, so h changes its sign at each step, though every observation is the same.
    flipping = {"weight_ih": [0, 0, 0], "bias_ih": [30, -30, 1], "weight_hh": [0, 0, -9], "bias_hh": [0, 0, 0]}
    for name, values in flipping.items():
        saved.arrays[f"policy.network.gru.{name}"].flat = values
    saved.arrays["policy.network.head.0.weight"].flat = [0, 9, 0]
    record_gif(saved, GIF, greedy=True)
    assert Doors.taken == [1, 0] * 4


@pytest.mark.usefixtures("in_this_process")
def test_a_long_episode_is_cut_short_and_not_played_on():
    record_gif(doors("env.kwargs.length=3000", "episodes=1"), GIF)
    assert len(frames()) == MOST_FRAMES == len(Doors.taken) + 1


def test_cartpole_is_drawn_by_gymnasium_at_its_natural_speed():
    saved = train("episodes=5").policy()
    record_gif(saved, GIF)
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    env.reset(seed=0)
    assert frames()[0][0].mean() == pytest.approx(env.render().mean(), abs=1)
    assert sum(ms for _, ms in frames()[:-1]) == pytest.approx(20 * saved.returns(1)[0], abs=60)


def test_recording_leaves_the_environment_variables_as_they_were(monkeypatch):
    monkeypatch.delenv("SDL_VIDEODRIVER")
    saved, before = doors(), dict(os.environ)
    record_gif(saved, GIF)
    assert os.environ == before


@pytest.mark.parametrize(
    ("override", "error", "words"),
    [
        ("env.kwargs.broken=package", InputError, "pip install paint"),
        ("env.kwargs.broken=render", UserCodeError, "the paint ran out"),
    ],
)
def test_a_failure_to_draw_says_why_and_leaves_no_file(override, error, words):
    with pytest.raises(error, match=words):
        record_gif(doors(override), GIF)
    assert not GIF.exists()


def test_an_environment_without_a_render_mode_is_refused():
    with pytest.raises(InputError, match="rgb_array"):
        record_gif(train("env=report_envs:UnseenDoors-v0", "episodes=2").policy(), GIF)


@pytest.mark.filterwarnings("ignore:.*HumanRendering")
@pytest.mark.usefixtures("in_this_process")
def test_the_window_plays_the_episodes_asked_for_until_it_is_closed(monkeypatch):
    import pygame

    monkeypatch.setitem(Doors.metadata, "render_fps", 1000)
    saved = doors()
    show_window(saved, episodes=3)
    assert np.reshape(Doors.taken, (3, 4)).sum(axis=1).tolist() == saved.returns(3).tolist()

    Doors.taken.clear()
    pygame.display.init()
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    show_window(saved, episodes=3)
    assert not Doors.taken


@pytest.fixture
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("driver", ["offscreen", "x11"])  # what SDL falls back on, and one that fails
def test_without_a_display_a_window_is_refused(driver, no_display, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", driver)
    with pytest.raises(InputError, match=r"no display.*gif=FILE"):
        show_window(train("episodes=2").policy())


@pytest.mark.parametrize(("asked", "fix"), [("window=true", "gif=FILE"), ("gif=a.gif", "MUJOCO_GL=egl")])
def test_mujoco_without_a_display_does_not_abort(asked, fix, no_display):
    train("env=InvertedPendulum-v5", "episodes=2")
    done = command("evaluate", "episodes=1", asked)
    assert done.returncode == 2
    assert "There is no display" in done.stderr and fix in done.stderr
