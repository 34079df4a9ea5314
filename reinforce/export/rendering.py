"""Shows a saved policy at play in the real Gymnasium environment: as a GIF, or in a window."""

import contextlib
import functools
import io
import math
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from reinforce.compiled.streams import Purpose
from reinforce.envs.instance import Instance
from reinforce.errors import InputError, RunFailure, UserCodeError
from reinforce.export.saved import SavedPolicy, diverged_error
from reinforce.files import replacing
from reinforce.rollouts.gymnasium_rollout import GymnasiumRollout
from reinforce.rollouts.quota import UNLIMITED, Quota, Quotas
from reinforce.state import DIVERGED, PLAYED_EPISODES
from reinforce.training.evaluation import acting_copies

MOST_FRAMES = 200
_MOST_FRAMES_A_SECOND = 20
_LONGEST_SIDE = 480
_FINAL_PAUSE_MS = 1000
_NO_GREETING = {"PYGAME_HIDE_SUPPORT_PROMPT": "1"}
_OFF_SCREEN = _NO_GREETING | {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


def record_gif(saved: SavedPolicy, path: Path, *, greedy: bool = False) -> None:
    """The first episode of `saved.returns`, at its natural speed, or as much of it as MOST_FRAMES hold."""
    _require_drawable(saved, "rgb_array")
    gif = saved.call_isolated(functools.partial(_gif, saved, greedy))
    with replacing(path) as file:
        file.write(gif)


def show_window(saved: SavedPolicy, *, episodes: int = 3, greedy: bool = False) -> None:
    _require_drawable(saved, "human")
    saved.call_isolated(functools.partial(_show, saved, episodes, greedy))


def _require_drawable(saved: SavedPolicy, mode: str) -> None:
    if not {mode, "rgb_array"} & set(saved.policy.task.render_modes):  # Gymnasium can show any array
        raise InputError(f"env={saved.settings.env.id} cannot be drawn: its metadata lists no render mode 'rgb_array'.")


def _gif(saved: SavedPolicy, greedy: bool) -> bytes:
    with _variables(_OFF_SCREEN), _rendering_instance(saved, "rgb_array") as instance:
        camera = _Camera(instance.env)
        instance.env = gym.wrappers.TimeLimit(camera, (MOST_FRAMES - 1) * camera.stride)
        _play(saved, instance, 1, greedy)
    first, *rest = camera.frames
    durations = [camera.frame_ms] * len(rest) + [_FINAL_PAUSE_MS]
    gif = io.BytesIO()
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False)
    return gif.getvalue()


def _show(saved: SavedPolicy, episodes: int, greedy: bool) -> None:
    with _variables(_NO_GREETING), _rendering_instance(saved, "human") as instance, contextlib.suppress(_WindowClosed):
        instance.env = _Window(instance.env)
        _play(saved, instance, episodes, greedy)


def _play(saved: SavedPolicy, instance: Instance, episodes: int, greedy: bool) -> None:
    rollout = GymnasiumRollout(saved.policy, Quota(episodes=1), Purpose.FINAL_EVALUATION, greedy=greedy)
    state = acting_copies(saved.policy, saved.state, run=0, count=1)
    for episode in range(episodes):
        state[PLAYED_EPISODES][0] = episode
        try:
            rollout.collect(state, Quotas(np.array([1]), np.array([UNLIMITED])), [instance])
        except RunFailure as failure:
            instance.failure = str(failure)
        if isinstance(instance.error, gym.error.DependencyNotInstalled):
            raise InputError(f"Drawing {saved.settings.env.id} needs another package: {instance.error}")
        if instance.failure:
            raise UserCodeError(instance.failure, saved.seed)
        if state[DIVERGED][0]:
            raise diverged_error(saved.seed)


class _Camera(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps the first frame, the last, and one in `stride` between them."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        steps_a_second = env.metadata.get("render_fps") or _MOST_FRAMES_A_SECOND
        self.stride = math.ceil(steps_a_second / _MOST_FRAMES_A_SECOND)
        self.frame_ms = round(1000 * self.stride / steps_a_second)
        self.frames: list[Image.Image] = []
        self._steps = 0

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._shoot()
        return result

    def step(self, action: Any) -> Any:
        _, _, terminated, truncated, _ = result = self.env.step(action)
        self._steps += 1
        if terminated or truncated or self._steps % self.stride == 0:
            self._shoot()
        return result

    def _shoot(self) -> None:
        frame = Image.fromarray(np.asarray(self.env.render(), np.uint8))
        frame = frame.reduce(math.ceil(max(frame.size) / _LONGEST_SIDE))
        self.frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))


# These derive from BaseException, since the rollout reports any Exception as a failure of the environment.
class _WindowClosed(BaseException): ...


class _NoDisplay(BaseException): ...


class _Window(gym.Wrapper[Any, Any, Any, Any]):
    """Gymnasium's pygame windows ignore their close button, and SDL draws to nowhere when it finds no display."""

    def reset(self, **arguments: Any) -> Any:
        try:
            return self.env.reset(**arguments)
        except RuntimeError as error:
            pygame = sys.modules.get("pygame")
            if pygame and isinstance(error, pygame.error) and not pygame.display.get_init():
                raise _NoDisplay from error
            raise

    def step(self, action: Any) -> Any:
        pygame = sys.modules.get("pygame")
        if pygame and pygame.display.get_init():
            if pygame.display.get_driver() == "offscreen":
                raise _NoDisplay
            if pygame.event.get(pygame.QUIT):
                raise _WindowClosed
        return self.env.step(action)


@contextlib.contextmanager
def _rendering_instance(saved: SavedPolicy, mode: str) -> Iterator[Instance]:
    name = saved.settings.env.id
    try:
        with contextlib.closing(Instance(saved.policy.task, saved.seed, render_mode=mode)) as instance:
            if hasattr(instance.env.unwrapped, "mujoco_renderer"):
                _check_opengl(mode)
            yield instance
    except _NoDisplay:
        fix = "Use gif=FILE instead." if mode == "human" else "Set MUJOCO_GL=egl or MUJOCO_GL=osmesa to do without."
        raise InputError(f"There is no display to draw {name} on. {fix}") from None


def _check_opengl(mode: str) -> None:
    """GLFW aborts the process when MuJoCo goes on without a display."""
    import glfw

    if mode == "human" or os.environ.get("MUJOCO_GL") not in ("egl", "osmesa"):
        with warnings.catch_warnings(action="ignore"):
            if not glfw.init():
                raise _NoDisplay


@contextlib.contextmanager
def _variables(defaults: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
